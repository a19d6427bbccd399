//! Warnings of a server's settings that would lose data. Each is given once for a server, however many rooms it has.

use std::sync::Once;

use fred::prelude::Value;
use tokio::sync::OnceCell;

use super::connection::Connection;
use super::failure::IS_CLUSTER_NODE;

pub struct Inspection {
    expects_cluster: bool,
    info: OnceCell<Info>,
    persistence_warning: Once,
}

impl Inspection {
    pub fn new(expects_cluster: bool) -> Self {
        Self { expects_cluster, info: OnceCell::new(), persistence_warning: Once::new() }
    }

    pub async fn warn(&self, connection: &Connection, records_sales: bool) {
        let info = self.info.get_or_init(|| inspect(connection, self.expects_cluster)).await;
        if records_sales && info.field("aof_enabled") == Some("0") {
            self.persistence_warning.call_once(|| {
                tracing::warn!(
                    "Redis would forget sales in a restart: set appendonly yes and appendfsync always"
                );
            });
        }
    }
}

async fn inspect(connection: &Connection, expects_cluster: bool) -> Info {
    let info = Info::from(connection.send("INFO", Vec::new()).await.ok());
    if let Some(policy) = info.field("maxmemory_policy").filter(|policy| evicts_rooms(policy)) {
        tracing::warn!("Redis may evict a whole line under `{policy}`: set maxmemory-policy to noeviction");
    }
    if let Some(version) = info.field("redis_version").filter(|version| is_too_old(version)) {
        tracing::error!("Redis {version} cannot run Ropeline's scripts: use Redis 7 or later, or Valkey");
    }
    if info.is_cluster_node() && !expects_cluster {
        tracing::warn!("{IS_CLUSTER_NODE}");
    }
    info
}

/// The `volatile-*` policies evict only keys with a TTL, and none of ours has one.
pub fn evicts_rooms(policy: &str) -> bool {
    policy != "noeviction" && !policy.starts_with("volatile-")
}

pub fn is_too_old(version: &str) -> bool {
    version.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major < 7)
}

/// What `INFO` said. It is empty for a user who may not run that, and who then gets no warning.
pub struct Info(String);

impl From<Option<Value>> for Info {
    fn from(reply: Option<Value>) -> Self {
        Self(reply.and_then(Value::into_string).unwrap_or_default())
    }
}

impl Info {
    pub fn is_cluster_node(&self) -> bool {
        self.field("cluster_enabled") == Some("1")
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }
}
