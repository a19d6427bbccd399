//! Telling a link that flaps from one that broke once, as in a restart or a failover.

use std::time::Duration;

use tokio::time::Instant;

const BREAKS: usize = 3;
const WITHIN: Duration = Duration::from_secs(3);

/// When a link that worked has last broken, oldest first.
#[derive(Default)]
pub struct Breaks([Option<Instant>; BREAKS]);

impl Breaks {
    pub fn note(&mut self) {
        self.0[0] = Some(Instant::now());
        self.0.rotate_left(1);
    }

    pub fn are_frequent(&self) -> bool {
        self.0[0].is_some_and(|oldest| oldest.elapsed() < WITHIN)
    }
}
