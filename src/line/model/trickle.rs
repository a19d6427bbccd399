//! Who enters while the store is down.
//!
//! Every node advances through its last rank index at the room's rate, so they agree without
//! talking. Newcomers are in no index: the node that gives one a ticket writes in it when it is due,
//! out of that node's share of the rate and of the free places.
//!
//! A node cannot hear that a turn has been taken or ended on another. So a ticket is called only for
//! less time than a turn takes: whoever brings it later may have had their turn already.

use super::{Rate, Span, Timestamp};

/// The front of the line polls every second, so this covers a lost poll or a slow link.
const SHORTEST_CALL: Span = Span::secs(3);

#[derive(Clone, Copy, Debug)]
pub struct Trickle {
    /// When the index was sampled, or the room opened if that is later.
    pub since: Timestamp,
    pub waiting: u64,
    pub rate: Option<Rate>,
    /// How many positions of the index fit under the cap.
    pub free: Option<u64>,
    pub nodes: u64,
}

/// When a ticket that was issued without the store may enter, if the store stays away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    At(Timestamp),
    /// The cap has no place for it, or the room holds.
    Never,
}

impl Due {
    pub fn time(self) -> Option<Timestamp> {
        match self {
            Self::At(time) => Some(time),
            Self::Never => None,
        }
    }
}

/// What one node has promised to newcomers since one survey.
#[derive(Debug, Default)]
pub struct Promises {
    count: u64,
    last_due: Timestamp,
}

/// How long a ticket stays called. `quick_turn` is how long the quicker buyers have lately taken.
pub fn call_lasts(quick_turn: Option<Span>, hold_turn: Span) -> Span {
    quick_turn.map_or(hold_turn, |quick_turn| quick_turn.min(hold_turn)).max(SHORTEST_CALL)
}

impl Trickle {
    /// How many positions of the index have been called by `now`.
    pub fn called(&self, now: Timestamp) -> u64 {
        let elapsed = (now - self.since).max(Span::ZERO);
        let by_rate = match self.rate {
            None => u64::MAX,
            Some(rate) if rate.batch => (elapsed.ratio(rate.every).floor() * rate.admit) as u64,
            Some(rate) => rate.over(elapsed) as u64,
        };
        by_rate.min(self.free.unwrap_or(u64::MAX))
    }

    /// When a position of the index is called.
    pub fn due(&self, position: u64) -> Due {
        if self.free.is_some_and(|free| position > free) {
            return Due::Never;
        }
        let wait = match self.rate {
            None => Span::ZERO,
            Some(rate) if rate.batch => rate.every * (position as f64 / rate.admit).ceil() as i64,
            Some(rate) => rate.time_for(position as f64),
        };
        Due::At(self.since + wait)
    }

    /// When a newcomer may enter, and the position that this stands for in the index.
    pub fn promise(&self, promises: &mut Promises, now: Timestamp) -> (Due, u64) {
        promises.count += 1;
        let position = self.waiting + promises.count * self.nodes;
        if self.free.is_some_and(|free| position > free) {
            return (Due::Never, position);
        }
        let Some(rate) = self.rate else { return (Due::At(now), position) };
        let line_done = self.since + rate.time_for(self.waiting as f64);
        let earliest = now - rate.time_for(rate.burst);
        let share = rate.time_for(self.nodes as f64);
        promises.last_due = promises.last_due.max(line_done).max(earliest) + share;
        (Due::At(promises.last_due), position)
    }
}
