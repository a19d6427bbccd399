//! Whether one of several servers takes connections.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A dead server gets one request this often, to see whether it is back.
const REST: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Health {
    is_dead: AtomicBool,
    next_trial: Mutex<Option<Instant>>,
}

impl Health {
    pub fn is_dead(&self) -> bool {
        self.is_dead.load(Relaxed)
    }

    /// Whether this request is the one to try a dead server.
    pub fn begin_trial(&self) -> bool {
        if !self.is_dead() {
            return false;
        }
        let (mut next_trial, now) = (self.next_trial.lock(), Instant::now());
        let is_due = next_trial.is_none_or(|at| at <= now);
        if is_due {
            *next_trial = Some(now + REST);
        }
        is_due
    }

    /// Returns whether that is news.
    pub fn note_failure(&self) -> bool {
        *self.next_trial.lock() = Some(Instant::now() + REST);
        !self.is_dead.swap(true, Relaxed)
    }

    /// Returns whether it was dead.
    pub fn note_answer(&self) -> bool {
        self.is_dead() && self.is_dead.swap(false, Relaxed)
    }
}
