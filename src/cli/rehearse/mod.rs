//! `ropeline rehearse`: a sale, played through the embedded store on a virtual clock.

mod crowd;
mod plots;
mod sale;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;
use crowd::{Group, Kind};
use sale::{Outcome, Sale};

use crate::config::{Config, values};
use crate::line::model::Span;

const PERCENTILES: [usize; 5] = [10, 50, 90, 99, 100];

#[derive(Args)]
pub struct Options {
    /// Optional if there is one room
    #[arg(long)]
    room: Option<String>,
    /// How many come
    #[arg(long, value_name = "COUNT", default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..=20_000_000))]
    visitors: u32,
    /// They arrive evenly over this time, starting at the opening
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = span)]
    arrive_over: Span,
    /// Or starting this long before the opening
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = span)]
    head_start: Span,
    /// The average time in the shop. Each stays from half of it to one and a half times it
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = span)]
    stay: Span,
    /// The share who close the tab while they wait, as 0.1 or 10%
    #[arg(long, value_name = "SHARE", default_value = "10%", value_parser = share)]
    give_up: f64,
    /// The share of shoppers who buy, which ends the turn. The others keep it until `idle_timeout`
    #[arg(long, value_name = "SHARE", default_value = "50%", value_parser = share)]
    buy: f64,
    /// A scalper comes too, as early as anyone, and takes this many tickets
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=20_000_000))]
    scalper_tickets: Option<u32>,
    /// From this many addresses
    #[arg(long, value_name = "COUNT", default_value_t = 5, requires = "scalper_tickets", value_parser = clap::value_parser!(u32).range(1..))]
    scalper_addresses: u32,
    /// This many more come with invitations, around the opening of their lane
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..=20_000_000))]
    invited: Option<u32>,
    /// Their lane, if it is not the first
    #[arg(long, value_name = "NAME", requires = "invited")]
    lane: Option<String>,
    /// Another seed gives another crowd
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Also write a page of plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn span(text: &str) -> Result<Span, String> {
    values::span_from(text, Span::ZERO)
}

fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number
        .trim()
        .parse::<f64>()
        .map(|number| number / whole)
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "must be from 0 to 1, or from 0% to 100%".into())
}

/// Returns what to print.
pub fn run(config: &Config, options: &Options) -> anyhow::Result<String> {
    let names = config.rooms.iter().map(|room| room.name.as_str()).collect::<Vec<_>>().join(", ");
    let mut rooms =
        config.rooms.iter().filter(|room| options.room.as_ref().is_none_or(|name| *name == room.name));
    let room = rooms
        .next()
        .filter(|_| rooms.next().is_none())
        .with_context(|| format!("name the room with --room: one of {names}"))?;
    ensure!(
        options.head_start == Span::ZERO || room.settings.rules.opens_at.is_some(),
        "--head-start needs a room with `opens_at`"
    );

    let outcome = Sale::new(&room.settings.rules, options, crowd::groups(room, options)?).play();
    let mut summary = describe(&outcome);
    if room.settings.adapt.is_some() {
        summary.push_str("\nThis is at the full rate. `adapt` lowers it if the shop slows down.");
    }
    if let Some(path) = &options.html {
        std::fs::write(path, plots::page(room, options, &summary, &outcome)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(if options.json { format!("{:#}", json(&outcome)) } else { summary })
}

fn rounded(span: Span) -> String {
    span.whole_seconds().to_string()
}

fn describe(outcome: &Outcome) -> String {
    let Outcome { gave_up, turned_away, sold, peak_waiting, peak_shopping, peak_active, .. } = *outcome;
    let (entered, left_out) = (outcome.entered(), outcome.left_out());
    let mut lines = vec![format!(
        "Of {} visitors, {entered} get in, {gave_up} give up, {turned_away} are turned away, and {left_out} are still waiting at the end.",
        outcome.visitors()
    )];
    if !outcome.waits.is_empty() {
        lines.push("\nWaits of those who get in, from the opening or their arrival:".into());
        lines.extend(
            PERCENTILES.map(|percent| format!("  {percent:>3}% within {}", rounded(outcome.wait(percent)))),
        );
    }
    lines.push(format!("\nAt most {peak_waiting} are in line, and {peak_shopping} in the shop."));
    lines.push(format!("At most {peak_active} turns are active, counting those that are held or idle."));
    lines.push(match (outcome.sold_out_at, outcome.line_ended_at) {
        (Some(at), _) => format!("The stock runs out after {}, with {sold} sold.", rounded(at)),
        (_, Some(at)) => format!("The line ends after {}. {sold} buy.", rounded(at)),
        _ => format!(
            "The line has not ended after {}, when the sale or the rehearsal does. {sold} buy.",
            rounded(outcome.stopped_at)
        ),
    });
    if outcome.groups.len() > 1 {
        lines.push(format!(
            "\n  {:<10}{:>10}{:>10}{:>10}  share of the sales",
            "", "tickets", "get in", "buy"
        ));
        for group in outcome.groups.iter().rev() {
            let name = match group.kind {
                Kind::Fans => "fans",
                Kind::Invited => "invited",
                Kind::Scalper => "scalper",
            };
            let (Group { tickets, entered, bought, .. }, share) = (group, 100.0 * outcome.share_of(group));
            lines.push(format!("  {name:<10}{tickets:>10}{entered:>10}{bought:>10}  {share:.1}%"));
        }
    }
    lines.join("\n")
}

fn json(outcome: &Outcome) -> serde_json::Value {
    let waits = PERCENTILES.map(|percent| (format!("p{percent}"), outcome.wait(percent).seconds().into()));
    let groups = outcome.groups.iter().rev().map(|group| {
        let mut figures = serde_json::json!(group);
        figures["share"] = outcome.share_of(group).into();
        figures
    });
    serde_json::json!({
        "groups": groups.collect::<Vec<_>>(),
        "entered": outcome.entered(),
        "gave_up": outcome.gave_up,
        "turned_away": outcome.turned_away,
        "sold": outcome.sold,
        "wait_seconds": serde_json::Map::from_iter(waits),
        "peak_waiting": outcome.peak_waiting,
        "peak_shopping": outcome.peak_shopping,
        "peak_active": outcome.peak_active,
        "line_ends_seconds": outcome.line_ended_at.map(Span::seconds),
        "sold_out_seconds": outcome.sold_out_at.map(Span::seconds),
    })
}
