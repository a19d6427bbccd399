//! The embedded store of each room, and the data file that they share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use crate::config::{Config, Error};
use crate::line::clock::Clock;
use crate::line::store::memory::{Disk, MemoryStore, Unopened};

pub struct Embedded {
    disk: Option<Arc<Disk>>,
    /// Why nothing is written, although a file was asked for.
    failure: Option<String>,
    stores: Mutex<HashMap<String, Arc<MemoryStore>>>,
}

impl Embedded {
    pub async fn open(config: &Config) -> Result<Self, Error> {
        let mut embedded = Self { disk: None, failure: None, stores: Mutex::default() };
        let Some(path) = &config.data_file else { return Ok(embedded) };
        // The process that this one replaces may still be finishing its checkouts, and has the count of sales.
        let sells = config.expects_rooms_by_api() || config.rooms.iter().any(|room| room.sells());
        let patience =
            config.limits.shutdown_notice + config.limits.shutdown_timeout + Duration::from_secs(2);
        let give_up_at = Instant::now() + if sells { patience } else { Duration::ZERO };
        let (name, mut has_waited) = (path.display(), false);
        let unreadable = |cause: Unopened| {
            Error(format!(
                "cannot read {name}: {cause}. Restore it, or move it away and so forget every sale and override"
            ))
        };
        loop {
            match off_runtime(path, Disk::open).await {
                Ok(disk) => return Ok(Self { disk: Some(disk.into()), ..embedded }),
                Err(Unopened::InUse) if Instant::now() < give_up_at => {
                    if !std::mem::replace(&mut has_waited, true) {
                        tracing::warn!("waiting up to {patience:?} for another process to let go of {name}");
                    }
                    sleep(Duration::from_millis(100)).await;
                }
                Err(cause @ Unopened::Unreadable(_)) => return Err(unreadable(cause)),
                Err(cause) => {
                    // What it has sold so far must not be sold again.
                    if let Unopened::Unwritable(_) = cause {
                        embedded.disk =
                            off_runtime(path, Disk::copy_of).await.map_err(unreadable)?.map(Arc::new);
                    }
                    let failure = format!(
                        "cannot write {name}: {cause}. Sales, overrides and rooms made by API end with the process. \
                         Set `store.file` to a writable path of this gateway's own"
                    );
                    tracing::warn!("{}", embedded.failure.insert(failure));
                    return Ok(embedded);
                }
            }
        }
    }

    pub fn has_disk(&self) -> bool {
        self.disk.is_some() && self.failure.is_none()
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref().or_else(|| self.disk.as_ref()?.failure())
    }

    pub async fn store(&self, room: &str) -> Result<Arc<MemoryStore>, Error> {
        let mut stores = self.stores.lock().await;
        if let Some(store) = stores.get(room) {
            return Ok(store.clone());
        }
        let store = match (self.disk.clone(), room.to_owned()) {
            (None, _) => MemoryStore::new(Clock::system()),
            (Some(disk), name) => {
                let loaded = spawn_blocking(move || MemoryStore::on_disk(Clock::system(), disk, &name)).await;
                let loaded = loaded.unwrap_or_else(|error| Err(error.to_string()));
                loaded.map_err(|cause| {
                    Error(format!("room {room}: cannot read its part of the data file: {cause}"))
                })?
            }
        };
        Ok(stores.entry(room.to_owned()).or_insert(store.into()).clone())
    }

    /// Frees the memory of all other rooms.
    pub async fn keep_only(&self, is_needed: impl Fn(&str) -> bool) {
        self.stores.lock().await.retain(|room, _| is_needed(room));
    }
}

/// The database asserts on a file that has been cut short.
async fn off_runtime<T: Send + 'static>(
    path: &Path,
    open: fn(&Path) -> Result<T, Unopened>,
) -> Result<T, Unopened> {
    let path = path.to_owned();
    let opened = spawn_blocking(move || open(&path)).await;
    opened.unwrap_or_else(|_| Err(Unopened::Unreadable("it is damaged".into())))
}
