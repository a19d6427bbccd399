//! Some warnings could be caused by every request. Each is logged once a minute.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Throttle {
    logged_at: Mutex<Option<Instant>>,
}

impl Throttle {
    /// Whether to log now. A yes starts the next minute.
    pub fn is_due(&self) -> bool {
        let mut logged_at = self.logged_at.lock();
        let is_due = logged_at.is_none_or(|at| at.elapsed() >= PERIOD);
        if is_due {
            *logged_at = Some(Instant::now());
        }
        is_due
    }
}
