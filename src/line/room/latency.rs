//! Whether this node's ticks keep up with the room. Each waits for the last, and does a bounded amount of work.

use crate::line::model::budget::TICK_ALLOWANCE;
use crate::line::model::{Rate, Span, Timestamp};
use crate::line::store::Ticked;
use crate::line::store::tuning::EVENTS_PER_TICK;

/// Up to here, news of a turn reaches every node within the 2 s that are promised. At worst it takes five
/// round trips: two for the news that is being sent, one and a half for its own, and as many for a tick.
pub const SUPPORTED_ROUND_TRIP: Span = Span::millis(350);
/// A burst of work that is cleared within this time is not worth telling of.
const BRIEFLY: Span = Span::millis(500);

#[derive(Clone, Copy, Debug, Default)]
pub struct Latency {
    /// Of a tick, smoothed. It includes the time that the store takes to run it.
    pub round_trip: Option<Span>,
    /// Since when ticks have left turns unoffered.
    outpaced_since: Option<Timestamp>,
    was_outpaced: bool,
    /// Since when every tick has left some of the log unread.
    behind_log_since: Option<Timestamp>,
}

impl Latency {
    pub(super) fn observe(&mut self, took: Span, ticked: &Ticked) {
        self.round_trip = Some(self.round_trip.map_or(took, |so_far| (so_far * 3 + took) / 4));
        let since =
            |holds: bool, start: Option<Timestamp>| holds.then(|| start.unwrap_or(ticked.figures.now));
        // A tick that comes just after another node's finds the budget spent, so one alone proves nothing.
        let was_outpaced = std::mem::replace(&mut self.was_outpaced, ticked.figures.outpaced);
        self.outpaced_since = since(ticked.figures.outpaced || was_outpaced, self.outpaced_since);
        self.behind_log_since = since(ticked.events.len() == EVENTS_PER_TICK, self.behind_log_since);
    }

    /// Whether a line that waits is given fewer turns than the room's limits allow.
    pub(super) fn limits(&self, rate: Option<Rate>, now: Timestamp) -> bool {
        let is_outpaced = self.outpaced_since.is_some_and(|since| now - since >= BRIEFLY);
        // Between slow ticks the budget fills no further than `burst`.
        let overflows = |(rate, gap): (Rate, Span)| gap > TICK_ALLOWANCE && rate.over(gap) > rate.burst;
        is_outpaced || rate.zip(self.round_trip).is_some_and(overflows)
    }

    pub(super) fn is_behind_log(&self, now: Timestamp) -> bool {
        self.behind_log_since.is_some_and(|since| now - since >= 2 * BRIEFLY)
    }
}
