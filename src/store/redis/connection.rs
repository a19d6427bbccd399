//! One room's connection to the Redis primary that holds it.
//!
//! fred's own recovery is left off: it re-sends and buffers without bound, and may not notice a
//! frozen or demoted primary. Here any failure drops the client, and the room opens a new one.
//! A room lives in one hash slot, so in a cluster it needs only a plain connection to that slot's
//! owner, and the failure of another shard does not touch it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use fred::prelude::*;
use fred::types::config::{Server, TlsConnector};
use fred::types::{ConnectHandle, InfoKind};
use parking_lot::Mutex;
use tokio::time::timeout;

use super::scripts::Script;
use crate::store::{StoreError, Stored};

/// Under the second that a request may wait on Redis.
const COMMAND_TIMEOUT: Duration = Duration::from_millis(800);
/// For one server. A sentinel or cluster node that is slower is passed over.
const DIAL_TIMEOUT: Duration = Duration::from_secs(1);
const OPEN_TIMEOUT: Duration = Duration::from_secs(4);

/// Where Redis is, and how to log in. It has no `Debug`, since fred's would print the password.
#[derive(Clone)]
pub struct Address(Config);

impl Address {
    pub fn parse(
        url: &str,
        tls: impl FnOnce() -> Result<rustls::ClientConfig, String>,
    ) -> Result<Self, String> {
        let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
        let (family, topology) = scheme.split_once('-').unwrap_or((scheme, ""));
        if !["redis", "rediss", "valkey", "valkeys"].contains(&family)
            || !["", "cluster", "sentinel"].contains(&topology)
        {
            return Err(
                "it must start with redis://, rediss:// (TLS), redis-sentinel:// or redis-cluster://".into(),
            );
        }
        // fred would build its own TLS client, with no private CA.
        let plain = url.replacen(family, "redis", 1);
        let mut config = Config::from_url(&plain).map_err(|error| error.details().to_lowercase())?;
        if ["rediss", "valkeys"].contains(&family) {
            config.tls = Some(TlsConnector::from(tls()?).into());
        }
        Ok(Self(config))
    }
}

/// A Redis URL without its credentials, for messages.
pub fn describe_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("redis", url));
    let rest = rest.split_once("?sentinel").or(rest.split_once("?node")).map_or(rest, |(before, _)| before);
    let server = rest.rsplit('@').next().unwrap_or_default().split('?').next().unwrap_or_default();
    format!("{scheme}://{server}")
}

/// A client whose task ends with it.
struct Link {
    client: Client,
    task: ConnectHandle,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Connection {
    config: Config,
    room: String,
    records_sales: bool,
    link: ArcSwapOption<Link>,
    /// Sentinels, or every cluster node heard of. Each attempt starts from a different one.
    seeds: Mutex<Vec<Server>>,
    inspected: AtomicBool,
}

impl Connection {
    pub fn new(Address(config): Address, room: &str, records_sales: bool) -> Self {
        let seeds = Mutex::new(config.server.hosts());
        Self {
            config,
            room: room.to_owned(),
            records_sales,
            link: None.into(),
            seeds,
            inspected: false.into(),
        }
    }

    pub async fn open(&self) -> Stored<()> {
        if self.link.load().is_some() {
            return Ok(());
        }
        let link = within(OPEN_TIMEOUT, self.find_primary()).await?;
        if !self.inspected.swap(true, Ordering::Relaxed) {
            self.inspect(&link.client).await;
        }
        self.link.store(Some(Arc::new(link)));
        Ok(())
    }

    async fn find_primary(&self) -> Result<Link, Error> {
        let seeds = {
            let mut seeds = self.seeds.lock();
            let first = seeds.len().min(1);
            seeds.rotate_left(first);
            seeds.clone()
        };
        match self.config.server.clone() {
            ServerConfig::Clustered { .. } => {
                let owner = self.find_slot_owner(seeds).await?;
                self.dial(ServerConfig::Centralized { server: owner }).await
            }
            ServerConfig::Sentinel { service_name, username, password, .. } => {
                self.dial(ServerConfig::Sentinel { hosts: seeds, service_name, username, password }).await
            }
            single => self.dial(single).await,
        }
    }

    async fn find_slot_owner(&self, seeds: Vec<Server>) -> Result<Server, Error> {
        let mut outcome = Err(Error::new(ErrorKind::Cluster, "no cluster node is known"));
        for seed in seeds {
            outcome = self.ask_for_slot_owner(seed).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn ask_for_slot_owner(&self, seed: Server) -> Result<Server, Error> {
        let link = self.dial(ServerConfig::Centralized { server: seed.clone() }).await?;
        let slot = i64::from(fred::util::redis_keyslot(self.room.as_bytes()));
        let (mut owner, mut nodes) = (None, self.config.server.hosts());
        // Each range is its first slot, its last, its primary, and then its replicas.
        for range in link.client.cluster_slots::<Value>().await?.into_array() {
            let range = range.into_array();
            let [first, last, servers @ ..] = range.as_slice() else { continue };
            let servers: Vec<Server> =
                servers.iter().filter_map(|server| cluster_node(server, &seed)).collect();
            if first.as_i64() <= Some(slot) && Some(slot) <= last.as_i64() {
                owner = servers.first().cloned();
            }
            nodes.extend(servers);
        }
        nodes.sort();
        nodes.dedup();
        let mut seeds = self.seeds.lock();
        seeds.retain(|known| nodes.contains(known));
        nodes.retain(|node| !seeds.contains(node));
        seeds.extend(nodes);
        owner.ok_or_else(|| Error::new(ErrorKind::Cluster, "no cluster node holds the room's slot"))
    }

    async fn dial(&self, server: ServerConfig) -> Result<Link, Error> {
        let client = Builder::from_config(Config { server, fail_fast: true, ..self.config.clone() })
            .with_performance_config(|performance| performance.default_command_timeout = DIAL_TIMEOUT)
            .with_connection_config(|connection| {
                connection.connection_timeout = DIAL_TIMEOUT;
                connection.internal_command_timeout = DIAL_TIMEOUT;
                connection.max_command_attempts = 1;
                connection.reconnect_errors.clear();
                connection.tcp.nodelay = Some(true);
            })
            .build()?;
        // Waiting starts first, so that the outcome cannot be missed.
        let connected = client.wait_for_connect();
        let (outcome, link) = tokio::join!(biased; connected, async { Link { task: client.connect(), client: client.clone() } });
        outcome.map(|()| link)
    }

    /// Warns of settings that would lose data. A user who may not run INFO gets no warning.
    async fn inspect(&self, client: &Client) {
        let info = client.info::<String>(Some(InfoKind::Default)).await.unwrap_or_default();
        let field = |name| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        let room = &self.room;
        if let Some(policy) = field("maxmemory_policy").filter(|policy| *policy != "noeviction") {
            tracing::warn!(
                room,
                "Redis may evict a whole line under `{policy}`: set maxmemory-policy to noeviction"
            );
        }
        if self.records_sales && field("aof_enabled") == Some("0") {
            tracing::warn!(
                room,
                "Redis would forget sales in a restart: set appendonly yes and appendfsync always"
            );
        }
        if let Some(version) = field("redis_version").filter(|version| version.starts_with(['5', '6'])) {
            tracing::error!(
                room,
                "Redis {version} cannot run Ropeline's scripts: use Redis 7 or later, or Valkey"
            );
        }
    }

    pub async fn eval(&self, script: &Script, keys: &[String], arguments: [Bytes; 2]) -> Stored<Bytes> {
        let link = self.link.load_full().ok_or_else(|| StoreError::Unavailable("not connected".into()))?;
        let outcome = within(COMMAND_TIMEOUT, async {
            let client = &link.client;
            match client.evalsha(&script.sha, keys.to_vec(), arguments.to_vec()).await {
                Err(error) if error.details().starts_with("NOSCRIPT") => {
                    client.eval(&script.source, keys.to_vec(), arguments.to_vec()).await
                }
                outcome => outcome,
            }
        })
        .await;
        if matches!(outcome, Err(StoreError::Unavailable(_) | StoreError::Denied(_))) {
            self.link.compare_and_swap(&link, None);
        }
        outcome
    }
}

/// A node that does not know its own address gives an empty one.
fn cluster_node(entry: &Value, asked: &Server) -> Option<Server> {
    let Value::Array(fields) = entry else { return None };
    let host = fields.first()?.as_string().filter(|host| !host.is_empty()).unwrap_or(asked.host.to_string());
    Some(Server::new(host, fields.get(1)?.as_i64()?.try_into().ok()?))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Error>>) -> Stored<T> {
    match timeout(limit, work).await {
        Ok(outcome) => outcome.map_err(classify),
        Err(_) => Err(StoreError::Unavailable(format!("no answer within {limit:?}"))),
    }
}

fn classify(error: Error) -> StoreError {
    let details = error.details();
    match details.split_once(' ').unwrap_or((details, "")) {
        ("ROPELINE_LOST", _) => StoreError::Lost,
        ("ROPELINE_NEWER", format) => StoreError::Newer(format.to_owned()),
        ("OOM", _) => StoreError::OutOfMemory,
        ("NOAUTH" | "WRONGPASS" | "NOPERM", _) | ("ERR", "invalid password") => {
            StoreError::Denied(details.to_owned())
        }
        ("ERR", rest) if rest.starts_with("AUTH") => StoreError::Denied(details.to_owned()),
        _ => StoreError::Unavailable(details.to_owned()),
    }
}
