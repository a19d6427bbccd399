//! The admin API from a shell.

use clap::{Args, Subcommand};
use http::Method;
use serde_json::{Map, Value, json};

use super::api::{Api, Target, load, missing_secret, token};
use super::{ConfigFile, say};
use crate::admin::report::RoomReport;
use crate::queue::Span;
use crate::store::Checks;

#[derive(Subcommand)]
pub enum Command {
    /// Show each room's settings and live figures
    Status(Target),
    /// Stop admitting. Everyone keeps their place
    Pause(Target),
    /// Admit again
    Resume(Target),
    /// Override a room's settings on every node
    Set {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        settings: Settings,
    },
    /// Empty a room between sales: void its tickets, and forget its sales
    Reset {
        #[command(flatten)]
        target: Target,
        /// The room's name, to show that you mean it
        #[arg(long, value_name = "ROOM")]
        confirm: String,
    },
    /// Print the token for the dashboard and the admin API
    AdminToken {
        #[command(flatten)]
        file: ConfigFile,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Args)]
#[group(required = true)]
pub struct Settings {
    #[arg(long, value_name = "M", help = "Visitors to admit in each interval")]
    admit: Option<u64>,
    #[arg(long, value_name = "N", help = "The interval, such as 10s")]
    every: Option<String>,
    #[arg(long, value_name = "COUNT", help = "Turns at one time")]
    max_active: Option<u64>,
    #[arg(long, value_name = "COUNT", help = "Items in all, sold ones included")]
    stock: Option<u64>,
    #[arg(long, value_name = "TEXT", help = "A message to those waiting. \"\" removes it")]
    message: Option<String>,
    #[arg(long, conflicts_with_all = ["admit", "every", "max_active", "stock", "message"], help = "Drop every override, and go back to the file")]
    clear: bool,
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    let (target, method, route, body) = match command {
        Command::AdminToken { file, json } => {
            let config = load(&file)?;
            if let Some(path) = missing_secret(&config) {
                eprintln!(
                    "Making {}. If the gateway runs with ROPELINE_SECRET, set that here too.",
                    path.display()
                );
            }
            let token = token(&config)?;
            return say(&if json { json!({ "token": token }).to_string() } else { token });
        }
        Command::Status(target) => (target, Method::GET, "", Value::Null),
        Command::Pause(target) => (target, Method::PATCH, "", json!({ "paused": true })),
        Command::Resume(target) => (target, Method::PATCH, "", json!({ "paused": false })),
        Command::Reset { target, confirm } => (target, Method::POST, "/reset", json!({ "confirm": confirm })),
        Command::Set { target, settings: Settings { clear: true, .. } } => {
            (target, Method::DELETE, "/overrides", Value::Null)
        }
        Command::Set { target, settings: Settings { admit, every, max_active, stock, message, .. } } => {
            let all = [
                ("admit", json!(admit)),
                ("every", json!(every)),
                ("max_active", json!(max_active)),
                ("stock", json!(stock)),
                ("message", json!(message)),
            ];
            let given: Map<_, _> = all
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.into(), value))
                .collect();
            (target, Method::PATCH, "", given.into())
        }
    };
    let api = Api::find(&target)?;
    let is_for_all = target.room().is_none() && method == Method::GET;
    let path = if is_for_all { String::new() } else { api.room_path(&target).await? + route };
    let answer = api.call(method, &path, &body).await?;
    if target.json {
        return say(&format!("{answer:#}"));
    }
    let rooms: Vec<RoomReport> =
        serde_json::from_value(if answer.is_array() { answer } else { json!([answer]) })?;
    say(&rooms.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}

fn describe(report: &RoomReport) -> String {
    let (all, file, overrides) = (json!(report), json!(report.file), json!(report.overrides));
    let plain = |value: &Value| {
        value.as_str().map_or(if value.is_null() { "none".into() } else { value.to_string() }, str::to_owned)
    };
    let wait =
        report.eta_seconds.map_or("unknown".into(), |seconds| Span::from_seconds(seconds as f64).to_string());
    let mut lines = vec![
        format!(
            "{}: {} waiting, {} active, {} sold, on {} node(s)",
            report.room, report.waiting, report.active, report.sold, report.nodes
        ),
        format!("  {:<12}{}", "limited by", plain(&all["limited_by"]).replace('_', " ")),
        format!("  {:<12}{wait}", "wait"),
    ];
    for name in ["admit", "every", "max_active", "stock", "paused", "message"] {
        match (&all[name], &overrides[name]) {
            (Value::Null, _) => {}
            (value, Value::Null) => lines.push(format!("  {name:<12}{}", plain(value))),
            (value, _) => lines.push(format!(
                "  {name:<12}{} (override; the file has {})",
                plain(value),
                plain(&file[name])
            )),
        }
    }
    lines.extend(
        report
            .admit_now
            .filter(|_| report.admit_now != report.admit)
            .map(|admit| format!("  {:<12}{admit}", "adapted to")),
    );
    lines.extend(fairness(report).into_iter().map(|(name, text)| format!("  {name:<12}{text}")));
    lines.join("\n")
}

fn fairness(report: &RoomReport) -> Vec<(&'static str, String)> {
    let mut rows = Vec::new();
    if report.lanes.len() > 1 {
        let lanes: Vec<_> =
            report.lanes.iter().map(|lane| format!("{} {}", lane.name, lane.waiting)).collect();
        rows.push(("lanes", lanes.join(", ")));
    }
    if report.addresses.tickets > 0 {
        let (share, tickets) = (100.0 * report.addresses.busiest_share, report.addresses.tickets);
        rows.push(("addresses", format!("the ten busiest took {share:.0}% of {tickets} tickets")));
    }
    if let Some(Checks { passed, failed, unanswered }) = report.checks {
        rows.push(("checks", format!("{passed} passed, {failed} failed, {unanswered} with no verdict")));
    }
    rows
}
