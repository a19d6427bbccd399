//! `ropeline room put` and `ropeline room delete`.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::Subcommand;
use http::Method;
use serde_json::Value;

use super::api::{Api, Gateway, escape};
use super::output::say;
use super::status;
use crate::admin::rooms::{MAX_BODY, PutRoom, Removed};

#[derive(Subcommand)]
pub enum Command {
    /// Make a room on every node, or replace its settings
    Put {
        room: String,
        /// The keys of [rooms.NAME], as JSON or TOML [default: standard input]
        #[arg(value_name = "FILE")]
        definition: Option<PathBuf>,
        #[command(flatten)]
        gateway: Gateway,
    },
    /// Remove a room that was made this way, with its line and its report
    Delete {
        room: String,
        /// Free its sales too, even if no worker has read them
        #[arg(long)]
        discard_sales: bool,
        /// Remove it although it has had visitors, and so has a report
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        gateway: Gateway,
    },
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Put { room, definition, gateway } => {
            let definition = parse(&read(definition.as_deref())?, &room)?;
            let answer =
                Api::find(&gateway)?.call(Method::PUT, &format!("/{}", escape(&room)), &definition).await?;
            if gateway.json {
                return say(&format!("{answer:#}"));
            }
            let PutRoom { room, warnings } = serde_json::from_value(answer)?;
            say(&status::describe(&room))?;
            warnings.iter().try_for_each(|warning| say(&format!("\nwarning: {warning}.")))
        }
        Command::Delete { room, discard_sales, force, gateway } => {
            let path = format!("/{}?discard_sales={discard_sales}&force={force}", escape(&room));
            let answer = Api::find(&gateway)?.call(Method::DELETE, &path, &Value::Null).await?;
            let Removed { sales_kept, .. } = serde_json::from_value(answer.clone())?;
            say(&match sales_kept {
                _ if gateway.json => format!("{answer:#}"),
                0 => format!("Removed {room}."),
                _ => format!(
                    "Removed {room}. Its {sales_kept} sale(s) are kept, since a worker may have yet to read them. \
                     --discard-sales frees them too."
                ),
            })
        }
    }
}

fn read(file: Option<&Path>) -> anyhow::Result<String> {
    let source: Box<dyn Read> = match file.filter(|file| *file != Path::new("-")) {
        Some(file) => {
            Box::new(std::fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?)
        }
        None => {
            ensure!(!std::io::stdin().is_terminal(), "name a file with the room's keys, or pipe them in");
            Box::new(std::io::stdin())
        }
    };
    let mut bytes = Vec::new();
    source.take(MAX_BODY as u64 + 1).read_to_end(&mut bytes).context("cannot read the room")?;
    ensure!(bytes.len() <= MAX_BODY, "the room is over the limit of {} KiB. Shorten it", MAX_BODY >> 10);
    String::from_utf8(bytes)
        .map_err(|_| anyhow!("the room is not UTF-8 text. Save it again with the encoding UTF-8"))
}

/// The errors never quote the text, which may hold a secret.
fn parse(text: &str, room: &str) -> anyhow::Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).context("the room is not valid JSON");
    }
    let mut table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let line = text
            .bytes()
            .take(error.span().map_or(0, |span| span.start))
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        anyhow!("the room is neither a JSON object nor TOML. Line {line}: {}", error.message().trim())
    })?;
    // As when the program before it in a pipe has failed. With [defaults], that would make a room of the whole site.
    ensure!(!table.is_empty(), "the room is empty. For one with only the defaults, write {{}}");
    // It may have been cut from a config file with its heading.
    let Some(rooms) = table.remove("rooms") else { return Ok(as_json(table.into())) };
    let own = rooms
        .get(room)
        .filter(|_| table.is_empty() && rooms.as_table().is_some_and(|rooms| rooms.len() == 1));
    Ok(as_json(
        own.with_context(|| format!("the file must hold a room's keys alone, or under [rooms.{room}]"))?
            .clone(),
    ))
}

fn as_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, as_json(value))).collect(),
        plain => serde_json::json!(plain),
    }
}
