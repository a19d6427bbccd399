//! How many are waiting with no ticket, because the room has not opened or their address has had too many.
//!
//! The store knows nothing of them. But each asks about once in a period, so a node can count its share.

use parking_lot::Mutex;

use crate::line::model::{Span, Timestamp};

#[derive(Default)]
pub struct CrowdCounter(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    period: i64,
    current: u64,
    previous: u64,
}

impl CrowdCounter {
    const PERIOD: Span = Span::secs(25);

    /// Counts one request, and returns about how many are asking this node.
    pub fn count(&self, now: Timestamp) -> u64 {
        let period = now.as_micros() / Self::PERIOD.as_micros();
        let mut counts = self.0.lock();
        if period > counts.period {
            let previous = if period == counts.period + 1 { counts.current } else { 0 };
            *counts = Counts { period, current: 0, previous };
        }
        counts.current += 1;
        counts.current.max(counts.previous)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::model::SECOND;

    #[test]
    fn a_crowd_is_counted_and_then_forgotten() {
        let (crowd, start) = (CrowdCounter::default(), Timestamp::from_micros(1_800_000_000_000_000));
        // Each of 2,100 asks every 21 s.
        let counted = (0..6000).map(|tick| crowd.count(start + Span::micros(tick * 10_000))).last();
        assert_eq!(counted, Some(2500));
        assert_eq!(crowd.count(start + 200 * SECOND), 1);
    }
}
