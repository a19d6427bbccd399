//! How a room gets from a fault back to normal. `store/redis/lua/recovery.lua` makes the same moves.
//!
//! ```text
//!               a step fails
//!    Steady ───────────────────► Down ── the store was there for other nodes ──► Steady
//!     ▲ ▲ │                      │  │
//!     │ │ │  it was away for all │  │ it has lost data
//!     │ │ │                      ▼  │
//!     │ └─┼─────────────── Settling │
//!     │   │ every node has reported │
//!     │   │                         ▼
//!     │   └──────────────────► Rebuilding ── sales may be among it ──► Halted
//!     │  a token older than the data │                                   │
//!     ├───── the line has polled once┘                                   │
//!     └───── the operator resumes ───────────────────────────────────────┘
//! ```
//!
//! `Down` is one node's own state. The others are the store's, and so the same on every node. One
//! node's trouble is no reason to stop the rest, so only an outage for all leads to `Settling`.

use serde::{Deserialize, Serialize};

use super::{Span, Timestamp};

/// After an outage nobody is admitted for this long, while every node reports what it knows.
pub const SETTLE: Span = Span::secs(1);
/// The same after a loss of data: long enough for the front of the line to poll.
pub const SETTLE_AFTER_LOSS: Span = Span::secs(2);
/// Nodes with much to report can make it last this long.
pub const SETTLE_AT_MOST: Span = Span::secs(30);
/// A node that returns later than this after the store did had trouble of its own.
pub const RETURN_WITHIN: Span = Span::secs(3);
/// Where no node remembers the line, it is rebuilt until no old token has turned up for this long.
pub const REBUILD_QUIET: Span = Span::secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Steady,
    /// This node cannot reach the store, and `store.when_down` applies.
    Down,
    /// Nodes are reporting who entered and left meanwhile. Nobody is admitted.
    Settling,
    /// Tickets are putting the line back. After a moment to settle, only those from before the loss are
    /// admitted, and in a contested room nobody is.
    Rebuilding,
    /// The count of sales may be too low. Nobody is admitted.
    Halted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Halt {
    #[default]
    Never,
    Halted,
    /// The operator has checked the count, so the same loss does not halt the room again.
    Resumed,
}

/// What a node that returns finds missing from the store.
#[derive(Clone, Copy, Debug)]
pub struct Loss {
    /// How long the whole line takes to poll once.
    pub rebuild_for: Span,
    pub sales: SalesLost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SalesLost {
    None,
    Perhaps,
    Certainly,
}

/// The store's part of the state. Phases end by the clock, so it keeps the time at which each does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recovery {
    /// When the last outage ended, or the last loss was found.
    resumed_at: Option<Timestamp>,
    settle_until: Option<Timestamp>,
    rebuild_until: Option<Timestamp>,
    repaired_at: Option<Timestamp>,
    halt: Halt,
}

fn extend(deadline: &mut Option<Timestamp>, to: Timestamp) {
    *deadline = Some(deadline.map_or(to, |deadline| deadline.max(to)));
}

impl Recovery {
    pub fn phase(&self, now: Timestamp) -> Phase {
        if self.is_halted() {
            Phase::Halted
        } else if self.is_rebuilding(now) {
            Phase::Rebuilding
        } else if self.is_settling(now) {
            Phase::Settling
        } else {
            Phase::Steady
        }
    }

    pub fn is_halted(&self) -> bool {
        self.halt == Halt::Halted
    }

    /// The line has gaps. It goes on filling while the room is halted.
    pub fn is_rebuilding(&self, now: Timestamp) -> bool {
        self.rebuild_until.is_some_and(|until| now < until)
    }

    pub fn has_begun_rebuilding(&self) -> bool {
        self.rebuild_until.is_some()
    }

    pub fn is_settling(&self, now: Timestamp) -> bool {
        self.settle_until.is_some_and(|until| now < until)
    }

    /// The counts of turns and sales can be trusted.
    pub fn may_admit(&self, now: Timestamp) -> bool {
        !self.is_halted() && !self.is_settling(now)
    }

    /// While the line is rebuilt, nobody who arrived after this time is offered a turn.
    pub fn holds_back_after(&self, now: Timestamp) -> Option<Timestamp> {
        self.repaired_at.filter(|_| self.is_rebuilding(now))
    }

    /// Whether the store may have lost what it was told at `time`.
    pub fn may_have_lost(&self, time: Timestamp) -> bool {
        self.repaired_at.is_some_and(|repaired_at| time < repaired_at)
    }

    /// Whether the store has been out of every node's reach, or has lost data, since `time`.
    pub fn was_away_since(&self, time: Timestamp) -> bool {
        self.resumed_at.is_some_and(|resumed_at| resumed_at >= time)
    }

    /// The store is called again, after a gap in which no node could.
    pub fn outage_ended(&mut self, now: Timestamp) {
        self.resumed_at = Some(now);
    }

    /// A node is back from `Down`, and finds nothing missing.
    pub fn node_returned(&mut self, now: Timestamp) {
        if self.resumed_at.is_some_and(|resumed_at| now < resumed_at + RETURN_WITHIN) {
            extend(&mut self.settle_until, now + SETTLE);
            extend(&mut self.repaired_at, now);
        }
    }

    /// A node has yet to report all that it knows.
    pub fn node_is_reporting(&mut self, now: Timestamp) {
        let is_recent = self.resumed_at.is_some_and(|resumed_at| now < resumed_at + SETTLE_AT_MOST);
        if is_recent && self.is_settling(now) {
            extend(&mut self.settle_until, now + SETTLE);
        }
    }

    /// A node is back from `Down`, and remembers more than the store does. `newest` is the time of the newest ticket.
    pub fn loss_found(&mut self, now: Timestamp, newest: Timestamp, loss: Loss) {
        self.resumed_at = Some(now);
        self.repaired_at = Some(now.max(newest));
        extend(&mut self.settle_until, now + SETTLE_AFTER_LOSS);
        extend(&mut self.rebuild_until, now + loss.rebuild_for);
        self.doubt_sales(loss.sales);
    }

    /// No node remembers a line, but a token shows that there was one before the data was `born`.
    /// All of that line asks again within a `round`.
    pub fn old_token_seen(&mut self, now: Timestamp, born: Timestamp, round: Span) {
        if self.rebuild_until.is_none() {
            extend(&mut self.settle_until, now + SETTLE_AFTER_LOSS);
        }
        extend(&mut self.repaired_at, born);
        extend(&mut self.rebuild_until, (now + REBUILD_QUIET).max(born + round));
    }

    pub fn doubt_sales(&mut self, sales: SalesLost) {
        if sales == SalesLost::Certainly || (sales == SalesLost::Perhaps && self.halt == Halt::Never) {
            self.halt = Halt::Halted;
        }
    }

    pub fn operator_resumed(&mut self) {
        if self.is_halted() {
            self.halt = Halt::Resumed;
        }
    }

    /// The room has been emptied, so there is nothing left to rebuild or to doubt.
    pub fn room_reset(&mut self) {
        (self.rebuild_until, self.halt) = (None, Halt::Never);
    }
}
