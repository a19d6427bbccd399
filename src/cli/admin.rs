//! The admin API from a shell.

use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Args, Subcommand};
use http::{Method, Request};
use serde_json::{Map, Value, json};

use super::{ConfigFile, DEFAULT_CONFIG, say};
use crate::admin::report::RoomReport;
use crate::config::{self, Config, Secret, values};
use crate::queue::Span;
use crate::token::Keys;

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
pub struct Target {
    /// Optional if there is one room
    room: Option<String>,
    /// The same as ROOM
    #[arg(long = "room", value_name = "ROOM", conflicts_with = "room")]
    room_flag: Option<String>,
    #[command(flatten)]
    file: ConfigFile,
    /// The admin listener, if not the config's. With ROPELINE_ADMIN_TOKEN, no config is needed
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Print the API's JSON
    #[arg(long)]
    json: bool,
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
    let path = match target.room.or(target.room_flag) {
        Some(room) => format!(
            "/{}{route}",
            percent_encoding::utf8_percent_encode(&room, percent_encoding::NON_ALPHANUMERIC)
        ),
        None if method == Method::GET => String::new(),
        None => format!("/{}{route}", api.only_room().await?),
    };
    let answer = api.call(method, &path, &body).await?;
    if target.json {
        return say(&format!("{answer:#}"));
    }
    let rooms: Vec<RoomReport> =
        serde_json::from_value(if answer.is_array() { answer } else { json!([answer]) })?;
    say(&rooms.iter().map(describe).collect::<Vec<_>>().join("\n\n"))
}

/// A gateway that runs from flags has no config file. Its admin token follows from the environment,
/// or from the secret file that it left in this directory.
fn load(file: &ConfigFile) -> anyhow::Result<Config> {
    if file.config.exists() || file.config.as_os_str() != DEFAULT_CONFIG {
        return Ok(Config::load(&file.config)?);
    }
    // Only the secret and the admin listener are used, but a config must have a room.
    let config = Config::read("[admin]\n[rooms.main]\nmax_active = 1", &config::Context::named("ropeline"))?;
    if let Some(path) = missing_secret(&config) {
        bail!(
            "there is no {DEFAULT_CONFIG} here, and no {}. Run this in the gateway's directory, \
             or name its config with --config",
            path.display()
        );
    }
    Ok(config)
}

/// The secret file, if the admin token would be derived from it and it is not there.
fn missing_secret(config: &Config) -> Option<&std::path::Path> {
    let Secret::Kept(path) = &config.secret else { return None };
    (config.admin.as_ref()?.token.is_none() && !path.exists()).then_some(path)
}

fn token(config: &Config) -> anyhow::Result<String> {
    ensure!(
        config.admin.is_some(),
        "the config has no [admin] table, so the gateway has no admin listener. Add one, and restart it"
    );
    let given = config.admin.as_ref().and_then(|admin| admin.token.clone());
    given.map_or_else(|| Ok(crate::admin::token(config, &Keys::new(&config.secret()?, &[]))), Ok)
}

struct Api {
    server: String,
    token: String,
}

impl Api {
    fn find(target: &Target) -> anyhow::Result<Self> {
        let server = target.url.as_ref().map(|url| match values::server_url(url) {
            Ok((false, host, port)) => Ok(format!("{host}:{port}")),
            _ => Err(anyhow!("--url must be like http://127.0.0.1:8081")),
        });
        let server = server.transpose()?;
        if let (Some(server), Ok(token)) = (server.clone(), std::env::var("ROPELINE_ADMIN_TOKEN")) {
            return Ok(Self { server, token: token.trim().to_owned() });
        }
        let config = load(&target.file)?;
        if let Some(path) = missing_secret(&config) {
            bail!(
                "there is no secret in {}. Start the gateway first, or set its ROPELINE_SECRET here too",
                path.display()
            );
        }
        let token = token(&config)?;
        let mut address = config.admin.context("the config has no [admin] table")?.listen;
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        Ok(Self { server: server.unwrap_or(address.to_string()), token })
    }

    async fn call(&self, method: Method, path: &str, body: &Value) -> anyhow::Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(format!("/api/rooms{path}"))
            .header("authorization", format!("Bearer {}", self.token));
        let response = crate::client::fetch(
            &self.server,
            request,
            if body.is_null() { String::new() } else { body.to_string() },
        )
        .await;
        let response = response.with_context(|| {
            format!(
                "cannot reach the admin listener at {}. Is `ropeline serve` running? \
                 It needs an [admin] table or --admin-listen, and --url names another address",
                self.server
            )
        })?;
        let answer: Value = serde_json::from_slice(response.body())
            .with_context(|| format!("{} is not a Ropeline admin listener", self.server))?;
        match response.status().as_u16() {
            200 => Ok(answer),
            401 => bail!(
                "the gateway refused the admin token. Use the config and the ROPELINE_ variables that it runs with"
            ),
            status => bail!(
                "{}",
                answer["error"].as_str().map_or(format!("the gateway answered {status}"), str::to_owned)
            ),
        }
    }

    async fn only_room(&self) -> anyhow::Result<String> {
        let rooms: Vec<RoomReport> = serde_json::from_value(self.call(Method::GET, "", &Value::Null).await?)?;
        let names: Vec<String> = rooms.into_iter().map(|report| report.room).collect();
        ensure!(names.len() == 1, "name the room: one of {}", names.join(", "));
        Ok(names.concat())
    }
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
    lines.join("\n")
}
