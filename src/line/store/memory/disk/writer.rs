//! Writes what the rooms have changed. One commit takes all that has changed since the last.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use redb::ReadTransaction;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::database::Database;
use super::medium::{Medium, Unopened};
use crate::line::store::memory::contents::Contents;
use crate::line::store::memory::kill::WRITE_BEHIND;
use crate::line::store::memory::persist::Changes;

const RETRY_AFTER: Duration = Duration::from_secs(1);
/// A disk that takes longer has failed, until it answers.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const WHAT_A_FAILURE_MEANS: &str = "Rooms with stock, claims, logins, lanes or a draw hold until it can be \
    written, and others run from memory. Free space on its disk, or set `store.file` to a writable path";

/// Commits are numbered from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Commit(u64);

#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// Within [`WRITE_BEHIND`].
    Behind,
    /// A step waits for it.
    Through,
}

/// Dropping it writes what is left, which blocks.
pub struct Disk {
    shared: Arc<Shared>,
    kills: u64,
    _writing: AbortOnDropHandle<()>,
}

struct Shared {
    name: String,
    blocks: bool,
    backlog: Mutex<Backlog>,
    has_backlog: Notify,
    is_awaited: Notify,
    /// None once the disk has been dropped.
    output: Mutex<Option<Output>>,
    progress: watch::Sender<Progress>,
}

/// What the next commit takes.
#[derive(Default)]
struct Backlog {
    rooms: BTreeMap<Arc<str>, Arc<Mutex<Contents>>>,
    last_begun: Commit,
    /// The process may end at any moment, so nothing more is written behind.
    is_flushed: bool,
}

struct Output {
    database: Database,
    /// It is kept until it is written. Meanwhile further changes stay with their rooms.
    batch: Option<Batch>,
}

struct Batch {
    commit: Commit,
    rooms: Vec<(Arc<str>, Changes)>,
    is_complete: bool,
}

#[derive(Default)]
struct Progress {
    written: Commit,
    failure: Option<String>,
}

impl Disk {
    /// A medium that cannot be written is opened too, with a [`Disk::failure`] until it can.
    pub async fn open(medium: impl Medium) -> Result<Self, Unopened> {
        let (name, blocks) = (medium.to_string(), medium.blocks());
        let opened = offload(blocks, || Ok(Database::open(Box::new(medium)))).await;
        let (database, failure) = opened.map_err(|error| Unopened::Unreadable(error.to_string()))??;
        let kills = database.kills();
        let shared = Arc::new(Shared {
            name,
            blocks,
            backlog: Mutex::default(),
            has_backlog: Notify::new(),
            is_awaited: Notify::new(),
            output: Some(Output { database, batch: None }).into(),
            progress: watch::Sender::default(),
        });
        if let Some(error) = failure {
            shared.fail(&error);
            shared.has_backlog.notify_one();
        }
        let writing = AbortOnDropHandle::new(tokio::spawn(shared.clone().keep_writing()));
        Ok(Self { shared, kills, _writing: writing })
    }

    /// How many earlier processes have ended without writing all that they had.
    pub fn kills(&self) -> u64 {
        self.kills
    }

    /// Why nothing is being written, and what to do about it.
    pub fn failure(&self) -> Option<String> {
        self.shared.progress.borrow().failure.clone()
    }

    /// Returns the commit that will have the room's changes so far, and how urgent it turns out to be.
    pub fn schedule(
        &self,
        room: &Arc<str>,
        contents: &Arc<Mutex<Contents>>,
        urgency: Urgency,
    ) -> (Commit, Urgency) {
        let mut backlog = self.shared.backlog.lock();
        if !backlog.rooms.contains_key(room) {
            backlog.rooms.insert(room.clone(), contents.clone());
            self.shared.has_backlog.notify_one();
        }
        let urgency = if backlog.is_flushed { Urgency::Through } else { urgency };
        if urgency == Urgency::Through {
            self.shared.is_awaited.notify_one();
        }
        (Commit(backlog.last_begun.0 + 1), urgency)
    }

    pub fn has_written(&self, commit: Commit) -> bool {
        self.shared.progress.borrow().written >= commit
    }

    /// The error is the disk's [`Disk::failure`].
    pub async fn until_written(&self, commit: Commit) -> Result<(), String> {
        let mut progress = self.shared.progress.subscribe();
        let is_decided = |progress: &Progress| progress.written >= commit || progress.failure.is_some();
        if timeout(LONGEST_WAIT, progress.wait_for(is_decided)).await.is_err() {
            self.shared.fail(&anyhow!("a write is taking over {LONGEST_WAIT:?}"));
            // That write may have ended just now, and only another would clear the failure.
            self.shared.has_backlog.notify_one();
        }
        let progress = progress.borrow();
        if progress.written >= commit { Ok(()) } else { Err(progress.failure.clone().unwrap_or_default()) }
    }

    /// Reads what has been committed.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&ReadTransaction) -> Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let shared = self.shared.clone();
        let begin_and_read = move || {
            let transaction = shared.output.lock().as_mut().context("it is closed")?.database.begin_read()?;
            read(&transaction)
        };
        let outcome = offload(self.shared.blocks, begin_and_read).await;
        outcome.map_err(|error| format!("cannot read {}: {error}", self.shared.name))
    }

    /// For a process that is about to end. From now on every step is written through, so the next start finds no loss.
    pub async fn flush(&self) {
        self.shared.backlog.lock().is_flushed = true;
        let shared = self.shared.clone();
        let written =
            timeout(2 * LONGEST_WAIT, offload(shared.blocks, move || shared.write_everything())).await;
        if let Err(error) = written.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            tracing::error!(
                "cannot write {}: {error}. The next start takes this for a kill",
                self.shared.name
            );
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let was_flushed = std::mem::replace(&mut self.shared.backlog.lock().is_flushed, true);
        if !was_flushed {
            // The next start takes a failure for a kill.
            let _ = self.shared.write_everything();
        }
        *self.shared.output.lock() = None;
    }
}

impl Shared {
    async fn keep_writing(self: Arc<Self>) {
        loop {
            self.has_backlog.notified().await;
            let _ = timeout(WRITE_BEHIND.duration(), self.is_awaited.notified()).await;
            loop {
                let shared = self.clone();
                let Err(error) = offload(self.blocks, move || shared.write_batch()).await else { break };
                self.fail(&error);
                sleep(RETRY_AFTER).await;
            }
        }
    }

    /// The first batch may be one that failed earlier.
    fn write_everything(&self) -> Result<()> {
        self.write_batch().and_then(|()| self.write_batch())
    }

    fn write_batch(&self) -> Result<()> {
        let mut output = self.output.lock();
        let Some(Output { database, batch }) = &mut *output else { return Ok(()) };
        let Batch { commit, rooms, is_complete } = batch.get_or_insert_with(|| self.take_backlog());
        database.commit(rooms, *is_complete)?;
        let earlier = self.progress.send_replace(Progress { written: *commit, failure: None });
        if earlier.failure.is_some() {
            tracing::info!("{} can be written again", self.name);
        }
        *batch = None;
        Ok(())
    }

    fn take_backlog(&self) -> Batch {
        let (rooms, commit, is_complete) = {
            let mut backlog = self.backlog.lock();
            backlog.last_begun.0 += 1;
            (std::mem::take(&mut backlog.rooms), backlog.last_begun, backlog.is_flushed)
        };
        let rooms =
            rooms.into_iter().map(|(room, contents)| (room, contents.lock().take_changes())).collect();
        Batch { commit, rooms, is_complete }
    }

    /// Logs once, until the disk has worked again.
    fn fail(&self, cause: &anyhow::Error) {
        let failure = format!("cannot write {}: {cause}. {WHAT_A_FAILURE_MEANS}", self.name);
        self.progress.send_modify(|progress| {
            if progress.failure.is_none() {
                tracing::error!("{failure}");
            }
            progress.failure = Some(failure);
        });
    }
}

async fn offload<T: Send + 'static>(
    blocks: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if !blocks {
        return work();
    }
    // The database asserts on a file that has been cut short.
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(anyhow!("it is damaged")))
}
