//! Who enters while the store is down.
//!
//! Every node advances through its last rank index at the room's rate, so they agree without
//! talking. Newcomers are in no index: the node that gives one a ticket writes in it when it is due,
//! out of that node's share of the rate and of the free places.

use super::{Micros, NEVER, Rate};

#[derive(Clone, Copy, Debug)]
pub struct Trickle {
    /// When the index was sampled, or the room opened if that is later.
    pub since: Micros,
    pub waiting: u64,
    pub rate: Option<Rate>,
    /// How many positions of the index fit under the cap.
    pub free: Option<u64>,
    pub nodes: u64,
}

/// What one node has promised to newcomers in the current outage.
#[derive(Debug, Default)]
pub struct Promises {
    since: Micros,
    count: u64,
    last_due: Micros,
}

impl Trickle {
    /// How many positions of the index have been called by `now`.
    pub fn called(&self, now: Micros) -> u64 {
        let elapsed = (now - self.since).max(0);
        let by_rate = self.rate.map_or(u64::MAX, |rate| {
            rate.over(if rate.batch { elapsed - elapsed % rate.every } else { elapsed }) as u64
        });
        by_rate.min(self.free.unwrap_or(u64::MAX))
    }

    /// When a newcomer may enter, and the position that this stands for in the index.
    pub fn promise(&self, promises: &mut Promises, now: Micros) -> (Micros, u64) {
        if promises.since != self.since {
            *promises = Promises { since: self.since, ..Promises::default() };
        }
        promises.count += 1;
        let position = self.waiting + promises.count * self.nodes;
        if self.free.is_some_and(|free| position > free) {
            return (NEVER, position);
        }
        let Some(rate) = self.rate else { return (now, position) };
        let line_done = self.since.saturating_add(rate.time_for(self.waiting as f64));
        let share = rate.time_for(self.nodes as f64);
        let earliest = now - rate.time_for(rate.burst);
        promises.last_due = promises.last_due.max(line_done).max(earliest).saturating_add(share).min(NEVER);
        (promises.last_due, position)
    }
}
