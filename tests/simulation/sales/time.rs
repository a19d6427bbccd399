//! Times in a sale, in seconds from its start.

use std::fmt;
use std::time::Duration;

use crate::line::model::{Span, Timestamp};
use crate::simulation::START;

pub type Seconds = f64;

pub const NEVER: Seconds = f64::INFINITY;

#[derive(Clone, Copy, PartialEq)]
pub struct Period {
    pub from: Seconds,
    pub until: Seconds,
}

impl Period {
    pub fn new(from: Seconds, until: Seconds) -> Self {
        Self { from, until }
    }

    pub fn at(moment: Seconds) -> Self {
        Self::new(moment, moment)
    }

    pub fn widened(self, before: Seconds, after: Seconds) -> Self {
        Self::new(self.from - before, self.until + after)
    }

    pub fn contains(self, moment: Seconds) -> bool {
        self.from <= moment && moment <= self.until
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.from <= other.until && other.from <= self.until
    }

    pub fn length(self) -> Seconds {
        self.until - self.from
    }

    pub fn shared_with(self, other: Self) -> Seconds {
        (self.until.min(other.until) - self.from.max(other.from)).max(0.0)
    }
}

impl fmt::Debug for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}..{:.2}", self.from, self.until)
    }
}

pub fn now() -> Seconds {
    (Timestamp::of_system() - START).seconds()
}

pub async fn sleep(seconds: Seconds) {
    tokio::time::sleep(Duration::from_secs_f64(seconds.max(0.0))).await;
}

pub async fn sleep_until(moment: Seconds) {
    sleep(moment - now()).await;
}

/// As a config has it.
pub fn date(moment: Seconds) -> String {
    (START + Span::from_seconds(moment)).calendar().unwrap().to_string()
}

/// As a config has it.
pub fn duration(seconds: Seconds) -> String {
    format!("{}ms", (seconds * 1000.0).round())
}
