//! One room's data, and how every step begins. Mirrors `room.lua`.

use std::collections::{HashMap, HashSet, VecDeque};

use super::line::Line;
use super::record::Record;
use super::reports::Reports;
use super::sorted::SortedSet;
use crate::line::model::budget::Budget;
use crate::line::model::counts::Counts;
use crate::line::model::estimate::Totals;
use crate::line::model::recovery::Recovery;
use crate::line::model::retention::Retention;
use crate::line::model::{
    AttemptId, LineId, NetworkHash, Number, Rate, Receipt, ResponseHash, Rules, Score, Span, Timestamp,
    Uptime, VisitorId,
};
use crate::line::store::tuning::STALL;
use crate::line::store::{Adjusted, Call, ChangeMarker, Departure, Event, Sale, SaleId, Seen, Version};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// Its visitor has not reached the shop.
    Held,
    /// A newcomer's first request went through, but the pass has not come back.
    Entered,
    Taken {
        at: Timestamp,
        /// The number of the token that took it.
        ticket: Number,
        /// Tokens numbered up to this may be of this turn. It follows the expiry of the newest pass,
        /// and is not moved by an outage, as the turn's deadline is.
        tokens_up_to: Number,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TurnRecord {
    pub stage: Stage,
    pub number: Number,
    pub line: LineId,
    pub score: Option<Score>,
}

/// The place of someone who missed a turn, or has a lasting id and went silent.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeptPlace {
    pub line: LineId,
    pub score: Score,
    pub misses: u64,
}

/// The timeouts that the deadlines of turns were last fitted to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TurnTimeouts {
    pub pass_lease: Span,
    pub max_session: Option<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum CheckoutRecord {
    /// This attempt is with the shop.
    Locked(AttemptId),
    /// For tokens numbered up to `up_to`.
    Confirmed { up_to: Number, sealed: String },
}

/// The tickets that an address has had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tally {
    /// In seconds since the Unix epoch.
    pub lapses_at: i64,
    pub tickets: u64,
}

/// All that a reset empties.
#[derive(Clone, Debug, Default)]
pub(super) struct Visitors {
    pub lines: HashMap<LineId, Line>,
    /// Turns, by when they end.
    pub active: SortedSet<Uptime>,
    pub turns: HashMap<VisitorId, TurnRecord>,
    /// The turns that the cap does not count.
    pub staff: HashSet<VisitorId>,
    /// For each turn, when its pass was last used on each network.
    pub networks: HashMap<VisitorId, Vec<(NetworkHash, Timestamp)>>,
    pub addresses: SortedSet<Tally, NetworkHash>,
    /// The user whom each invitation belongs to, where there are logins.
    pub invited: HashMap<VisitorId, VisitorId>,
    /// Provisional turns, by when they may be displaced.
    pub provisional: SortedSet<Uptime>,
    /// The highest score of a firm ticket. Whoever stands further back is provisional.
    pub last_firm: Option<Score>,
    pub checkouts: HashMap<VisitorId, CheckoutRecord>,
    /// When each of `checkouts` lapses.
    pub checkout_ends: SortedSet<Uptime>,
    pub cooling: SortedSet<Uptime>,
    /// A visitor's tickets numbered up to this are spent.
    pub spent: SortedSet<Number>,
    /// When each of `places` was set aside.
    pub aside: SortedSet<Timestamp>,
    pub places: HashMap<VisitorId, KeptPlace>,
    pub retention: Retention,
    pub log: VecDeque<Event>,
    pub sales: Vec<(SaleId, Sale)>,
    pub sold: u64,
    /// With the claim's id, where there is one.
    pub buyers: HashMap<VisitorId, Option<String>>,
    pub receipts: HashSet<Receipt>,
    pub counts: Counts,
    pub departures: SortedSet<(Timestamp, Departure)>,
}

#[derive(Clone, Debug)]
pub struct RoomData {
    pub(super) visitors: Visitors,
    pub(super) revoked: SortedSet<Number>,
    /// Those of human checks, by when they promoted a ticket.
    pub(super) responses: SortedSet<Timestamp, ResponseHash>,
    pub(super) budget: Budget,
    pub(super) totals: Totals,
    pub(super) recovery: Recovery,
    pub(super) reports: Reports,
    pub(super) change_marker: ChangeMarker,
    pub(super) adjusted: Option<Adjusted>,
    pub(super) reset_at: Option<Number>,
    pub(super) reset_by: Option<AttemptId>,
    pub(super) turn_timeouts: Option<TurnTimeouts>,
    /// None if the lines are never searched for silence.
    pub(super) sweep_at: Option<Uptime>,
    /// The length of all outages so far.
    pub(super) stalled: Span,
    called_at: Timestamp,
    /// Turns that were taken up to then are in the journal's counts already.
    pub(super) counted_up_to: Timestamp,
    /// What has yet to be handed to the disk. None if there is no disk.
    pub(super) unsaved: Option<Vec<Record>>,
}

/// The room during one atomic step.
pub struct Step<'a> {
    pub(super) data: &'a mut RoomData,
    pub(super) rules: &'a Rules,
    pub(super) rate: Option<Rate>,
    pub(super) seen: Seen,
    pub(super) now: Timestamp,
    pub(super) clock: Uptime,
    /// How many provisional turns this step has ended.
    pub(super) displaced: usize,
}

impl RoomData {
    pub fn new(now: Timestamp) -> Self {
        let version = Version { born: now, last: Number::at(now - Span::micros(1)) };
        Self {
            visitors: Visitors::default(),
            revoked: SortedSet::default(),
            responses: SortedSet::default(),
            budget: Budget::default(),
            totals: Totals::default(),
            recovery: Recovery::default(),
            reports: Reports::default(),
            change_marker: ChangeMarker { version, changes: 0 },
            adjusted: None,
            reset_at: None,
            reset_by: None,
            turn_timeouts: None,
            sweep_at: Some(Uptime::default()),
            stalled: Span::ZERO,
            called_at: now,
            counted_up_to: Timestamp::default(),
            unsaved: None,
        }
    }

    /// For a rehearsal, which knows who has gone silent and need not search the line for them.
    pub fn unswept(now: Timestamp) -> Self {
        Self { sweep_at: None, ..Self::new(now) }
    }

    /// The caller has heard of this data's last reset, so its count of sales is of the same sale.
    pub(super) fn is_same_sale(&self, seen: Seen) -> bool {
        self.reset_at.is_none_or(|ours| seen.reset_at.is_some_and(|theirs| theirs >= ours))
    }

    pub(super) fn is_other_data(&self, seen: Seen) -> bool {
        seen.data.is_some_and(|theirs| theirs.born != self.change_marker.version.born)
    }

    pub(super) fn lacks_sales(&self, seen: Seen) -> bool {
        self.is_same_sale(seen) && seen.sold > self.visitors.sold
    }

    pub(super) fn lacks_overrides(&self, seen: Seen) -> bool {
        seen.adjusted_at.is_some_and(|theirs| self.adjusted.as_ref().is_none_or(|ours| theirs > ours.at))
    }

    pub(super) fn is_behind(&self, seen: Seen) -> bool {
        let lacks_numbers = seen.data.is_some_and(|theirs| theirs.last > self.change_marker.version.last);
        self.is_other_data(seen) || lacks_numbers || self.lacks_sales(seen) || self.lacks_overrides(seen)
    }

    /// The overrides, if the caller has yet to hear of them.
    pub(super) fn newer_overrides(&self, seen: Seen) -> Option<&Adjusted> {
        self.adjusted.as_ref().filter(|ours| seen.adjusted_at.is_none_or(|theirs| theirs < ours.at))
    }

    pub fn begin<'a>(&'a mut self, call: Call<'a>, now: Timestamp) -> Step<'a> {
        let expected_at = call.slept_until.map_or(self.called_at, |slept| slept.min(now).max(self.called_at));
        let gap = now - expected_at;
        if gap > STALL {
            self.stalled += gap;
            self.recovery.outage_ended(now);
        } else if gap < Span::ZERO {
            // The machine's clock has been set back.
            self.stalled += gap;
        }
        self.called_at = now;
        let Call { rules, rate, seen, .. } = call;
        Step { clock: Uptime::at(now, self.stalled), data: self, rules, rate, seen, now, displaced: 0 }
    }
}

impl Step<'_> {
    /// A number that no earlier one equals or exceeds, even after a loss of data.
    pub(super) fn stamp(&mut self) -> Number {
        let last = &mut self.data.change_marker.version.last;
        *last = last.next(self.now);
        *last
    }

    pub(super) fn witness(&mut self, number: Number) {
        let last = &mut self.data.change_marker.version.last;
        *last = number.max(*last);
    }

    /// Wakes the nodes on which the room sleeps.
    pub(super) fn note_change(&mut self) {
        self.data.change_marker.changes += 1;
    }
}
