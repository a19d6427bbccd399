//! The time of day, kept on a monotonic clock so that it never jumps by itself.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tokio::time::Instant;

use crate::queue::Micros;

/// Starts from this machine's time. A room then keeps it in step with its store, so that nodes
/// agree however their own clocks are set.
#[derive(Debug)]
pub struct Clock {
    /// None for a clock that only [`Clock::follow`] moves.
    started: Option<Instant>,
    time_at_start: AtomicI64,
}

impl Clock {
    pub fn system() -> Self {
        Self::starting_at(jiff::Timestamp::now().as_microsecond())
    }

    pub fn starting_at(now: Micros) -> Self {
        Self { started: Some(Instant::now()), time_at_start: now.into() }
    }

    #[cfg(test)]
    pub fn stopped() -> Self {
        Self { started: None, time_at_start: 0.into() }
    }

    pub fn now(&self) -> Micros {
        self.time_at_start.load(Relaxed)
            + self.started.map_or(0, |started| started.elapsed().as_micros() as Micros)
    }

    /// Moves as little as it can to agree with a store that read `theirs` at some moment since `asked`.
    pub fn follow(&self, asked: Micros, theirs: Micros) {
        let answered = self.now();
        let error = (theirs - answered).max(0) + (theirs - asked).min(0);
        self.time_at_start.fetch_add(error, Relaxed);
    }
}
