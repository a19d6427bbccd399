//! Warnings of a server's settings that would lose data. Each is given once for a server, however many rooms it has.

use std::sync::Once;

use tokio::sync::OnceCell;

use super::connection::Connection;

pub struct Inspection {
    /// What `INFO` said. It is empty for a user who may not run that, and who then gets no warning.
    info: OnceCell<String>,
    persistence_warning: Once,
}

impl Default for Inspection {
    fn default() -> Self {
        Self { info: OnceCell::new(), persistence_warning: Once::new() }
    }
}

impl Inspection {
    pub async fn warn(&self, connection: &Connection, records_sales: bool) {
        let info = self.info.get_or_init(|| inspect(connection)).await;
        if records_sales && field(info, "aof_enabled") == Some("0") {
            self.persistence_warning.call_once(|| {
                tracing::warn!(
                    "Redis would forget sales in a restart: set appendonly yes and appendfsync always"
                );
            });
        }
    }
}

async fn inspect(connection: &Connection) -> String {
    let info = connection.send("INFO", Vec::new()).await.ok().and_then(|info| info.into_string());
    let info = info.unwrap_or_default();
    if let Some(policy) = field(&info, "maxmemory_policy").filter(|policy| *policy != "noeviction") {
        tracing::warn!("Redis may evict a whole line under `{policy}`: set maxmemory-policy to noeviction");
    }
    if let Some(version) = field(&info, "redis_version").filter(|version| version.starts_with(['5', '6'])) {
        tracing::error!("Redis {version} cannot run Ropeline's scripts: use Redis 7 or later, or Valkey");
    }
    info
}

fn field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}
