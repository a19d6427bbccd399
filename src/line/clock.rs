//! The time of day, kept on a monotonic clock so that it never jumps by itself.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tokio::time::Instant;

use crate::line::model::{Span, Timestamp};

/// Starts from this machine's time. A room then keeps it in step with its store, so that nodes
/// agree however their own clocks are set.
#[derive(Debug)]
pub struct Clock {
    /// None for a clock that only [`Clock::follow`] moves.
    started: Option<Instant>,
    micros_at_start: AtomicI64,
}

impl Clock {
    pub fn system() -> Self {
        Self::starting_at(Timestamp::of_system())
    }

    pub fn starting_at(now: Timestamp) -> Self {
        Self { started: Some(Instant::now()), micros_at_start: now.as_micros().into() }
    }

    #[cfg(test)]
    pub fn stopped() -> Self {
        Self { started: None, micros_at_start: 0.into() }
    }

    pub fn now(&self) -> Timestamp {
        let elapsed = self.started.map_or(Span::ZERO, |started| started.elapsed().into());
        Timestamp::from_micros(self.micros_at_start.load(Relaxed)) + elapsed
    }

    /// Moves as little as it can to agree with a store that read `theirs` at some moment since `asked`.
    pub fn follow(&self, asked: Timestamp, theirs: Timestamp) {
        let slow_by = (theirs - self.now()).max(Span::ZERO);
        let fast_by = (asked - theirs).max(Span::ZERO);
        self.micros_at_start.fetch_add((slow_by - fast_by).as_micros(), Relaxed);
    }
}
