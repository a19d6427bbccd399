//! The embedded store of each room, and the data file that they share.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use crate::config::{Config, Error};
use crate::line::clock::Clock;
use crate::line::store::memory::{DataFile, Disk, MemoryStore, Unopened};

/// Sent for a write past the limit on a file's size. It has this number on Linux, macOS and the BSDs.
const SIGXFSZ: SignalKind = SignalKind::from_raw(25);
/// What a process that is stopping may take for its last writes.
const LAST_WRITES: Duration = Duration::from_secs(5);

pub struct Embedded {
    disk: Option<Arc<Disk>>,
    stores: Mutex<HashMap<String, Arc<MemoryStore>>>,
}

impl Embedded {
    pub async fn open(config: &Config) -> Result<Self, Error> {
        let Some(path) = &config.data_file else { return Ok(Self::on(None)) };
        // The handler stays for good. The write then fails, where the signal would have ended the process.
        drop(signal(SIGXFSZ).map_err(|error| Error(format!("cannot handle SIGXFSZ: {error}")))?);
        let patience = config.limits.shutdown_notice + config.limits.shutdown_timeout + LAST_WRITES;
        Ok(Self::on(Some(open_when_free(path, patience).await?)))
    }

    pub fn on(disk: Option<Disk>) -> Self {
        Self { disk: disk.map(Arc::new), stores: Mutex::default() }
    }

    pub fn has_disk(&self) -> bool {
        self.disk.is_some()
    }

    /// Why nothing is written, although a file was asked for.
    pub fn failure(&self) -> Option<String> {
        self.disk.as_ref()?.failure()
    }

    pub async fn store(&self, room: &str) -> Result<Arc<MemoryStore>, Error> {
        let mut stores = self.stores.lock().await;
        if let Some(store) = stores.get(room) {
            return Ok(store.clone());
        }
        let store = match self.disk.clone() {
            None => MemoryStore::new(Clock::system()),
            Some(disk) => {
                let loaded = MemoryStore::on_disk(Clock::system(), disk, room).await;
                loaded.map_err(|cause| Error(format!("room {room}: {cause}")))?
            }
        };
        store.forget_nodes();
        Ok(stores.entry(room.to_owned()).or_insert(store.into()).clone())
    }

    /// Frees the memory of all other rooms. One that may yet write waits for the next call, since a room that came
    /// back meanwhile would be read without those changes.
    pub async fn keep_only(&self, is_needed: impl Fn(&str) -> bool) {
        let may_write = |store: &Arc<MemoryStore>| {
            self.has_disk() && (Arc::strong_count(store) > 1 || !store.is_all_written())
        };
        self.stores.lock().await.retain(|room, store| is_needed(room) || may_write(store));
    }

    /// For a process that is about to end.
    pub async fn flush(&self) {
        if let Some(disk) = &self.disk {
            disk.flush().await;
        }
    }
}

/// The process that this one replaces may still be finishing its checkouts.
async fn open_when_free(path: &Path, patience: Duration) -> Result<Disk, Error> {
    let (name, give_up_at, mut has_waited) = (path.display(), Instant::now() + patience, false);
    loop {
        match Disk::open(DataFile(path.to_owned())).await {
            Ok(disk) => return Ok(disk),
            Err(Unopened::InUse) if Instant::now() < give_up_at => {
                if !std::mem::replace(&mut has_waited, true) {
                    tracing::warn!("waiting up to {patience:?} for another process to let go of {name}");
                }
                sleep(Duration::from_millis(100)).await;
            }
            Err(cause @ Unopened::InUse) => {
                let fix = "Stop that one, or set another `store.file`. Only Redis can be shared";
                return Err(Error(format!("cannot use {name}: {cause}. {fix}")));
            }
            Err(cause @ Unopened::Unreadable(_)) => {
                let fix = "Restore it, or move it away and so forget every line, sale and override";
                return Err(Error(format!("cannot read {name}: {cause}. {fix}")));
            }
        }
    }
}
