//! When one room's steps wait for the disk, and when they fail for lack of it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::contents::Contents;
use super::disk::{Commit, Disk, Urgency};
use crate::line::model::Rules;
use crate::line::store::{StoreError, Stored};

/// What a step does if the disk cannot be written.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutDisk {
    Hold,
    GoOn,
}

impl WithoutDisk {
    pub fn in_room(rules: &Rules) -> Self {
        if rules.is_contested() { Self::Hold } else { Self::GoOn }
    }
}

pub struct Saving {
    pub disk: Arc<Disk>,
    pub room: Arc<str>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The commit that has all of the room's changes.
    last: Commit,
    /// The commit that has all that is written through. Any step could reveal that, so every step waits for it.
    awaited: Commit,
    /// A step has failed for lack of the disk. So do all others until it is back, or the room would seem to be too.
    is_holding: bool,
}

impl Saving {
    pub fn new(disk: Arc<Disk>, room: &str) -> Self {
        Self { disk, room: room.into(), state: Mutex::default() }
    }

    /// Fails if the step should not begin.
    pub fn check(&self, without_disk: WithoutDisk) -> Stored<()> {
        match self.disk.failure() {
            Some(failure) => self.hold(failure, without_disk),
            None => {
                self.state.lock().is_holding = false;
                Ok(())
            }
        }
    }

    /// Call it before `contents` are unlocked, so that no other step sees a change that it would not wait for.
    pub fn note_change(&self, contents: &Arc<Mutex<Contents>>, urgency: Urgency) {
        let (commit, urgency) = self.disk.schedule(&self.room, contents, urgency);
        let mut state = self.state.lock();
        state.last = commit;
        if urgency == Urgency::Through {
            state.awaited = commit;
        }
    }

    /// Returns once the step may answer.
    pub async fn until_written(&self, without_disk: WithoutDisk) -> Stored<()> {
        let awaited = self.state.lock().awaited;
        if self.disk.has_written(awaited) {
            return Ok(());
        }
        self.disk.until_written(awaited).await.or_else(|failure| self.hold(failure, without_disk))
    }

    pub fn is_all_written(&self) -> bool {
        self.disk.has_written(self.state.lock().last)
    }

    fn hold(&self, failure: String, without_disk: WithoutDisk) -> Stored<()> {
        let mut state = self.state.lock();
        state.is_holding |= without_disk == WithoutDisk::Hold;
        if state.is_holding { Err(StoreError::Unwritable(failure)) } else { Ok(()) }
    }
}
