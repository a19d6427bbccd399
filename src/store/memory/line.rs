//! One room's data, and the moves that several steps share. Mirrors `room.lua` and `turns.lua`.

use std::collections::{HashMap, HashSet, VecDeque};

use super::sorted::SortedSet;
use crate::queue::adapt::Adapted;
use crate::queue::budget::Budget;
use crate::queue::estimate::Totals;
use crate::queue::traffic::Traffic;
use crate::queue::{Micros, NEVER, Overrides, Rate, Rules, VisitorId, Window};
use crate::store::tuning::{COOLING, STALL};
use crate::store::{Event, Happened, Known, Sale, SaleId, Turn};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// Its visitor has not reached the shop.
    Held,
    /// A newcomer's first request went through, but the pass has not come back.
    Entered,
    Taken,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TurnRecord {
    pub stage: Stage,
    pub number: Micros,
    pub score: Option<Micros>,
    pub taken_at: Option<Micros>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Halt {
    #[default]
    Never,
    Halted,
    Resumed,
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    pub(super) waiting: SortedSet,
    /// When each of those waiting is set aside.
    pub(super) leases: HashMap<VisitorId, Micros>,
    /// Turns, by when they end.
    pub(super) active: SortedSet,
    pub(super) turns: HashMap<VisitorId, TurnRecord>,
    pub(super) cooling: SortedSet,
    /// A visitor's tickets numbered up to this score are spent.
    pub(super) spent: SortedSet,
    /// When each of `places` was set aside.
    pub(super) aside: SortedSet,
    /// The score and missed offers of those who missed a turn, or are users and went silent.
    pub(super) places: HashMap<VisitorId, (Micros, u64)>,
    pub(super) log: VecDeque<Event>,
    pub(super) sales: Vec<(SaleId, Sale)>,
    /// With the claim's id, where there is one.
    pub(super) buyers: HashMap<VisitorId, Option<String>>,
    pub(super) receipts: HashSet<VisitorId>,
    /// Each node's last sequence number, and when it came.
    pub(super) nodes: HashMap<VisitorId, (u64, Micros)>,
    pub(super) traffic: Traffic,
    pub(super) history: VecDeque<String>,

    pub(super) known: Known,
    pub(super) called_at: Micros,
    /// The length of all outages so far.
    pub(super) stalled: Micros,
    pub(super) budget: Budget,
    pub(super) totals: Totals,
    pub(super) sold: u64,
    pub(super) frontier: Micros,
    pub(super) swept_to: Micros,
    pub(super) sweep_at: Micros,
    pub(super) lifetime: Micros,
    pub(super) settle_until: Micros,
    pub(super) rebuild_until: Micros,
    pub(super) repaired_at: Micros,
    pub(super) halt: Halt,
    pub(super) reset_at: Micros,
    pub(super) reset_by: Option<VisitorId>,
    pub(super) overrides: Overrides,
    pub(super) adjusted_at: Micros,
    pub(super) adapted: Adapted,
    pub(super) charted_at: Micros,
}

/// The line during one atomic step.
pub struct Step<'a> {
    pub(super) line: &'a mut Line,
    pub(super) rules: Rules,
    pub(super) rate: Option<Rate>,
    pub(super) now: Micros,
    /// `now` less all outages. Deadlines and the budget run on it, so an outage costs nobody anything.
    pub(super) clock: Micros,
}

impl Line {
    /// For a rehearsal, which knows who has gone silent and need not search the line for them.
    pub fn unswept() -> Self {
        Self { sweep_at: NEVER, ..Self::default() }
    }

    pub(super) fn is_behind(&self, known: Known) -> bool {
        known.born != 0 && (known.born != self.known.born || known.last > self.known.last)
    }

    pub fn begin(&mut self, rules: &Rules, now: Micros) -> Step<'_> {
        if self.known.born == 0 {
            (self.known.born, self.called_at) = (now, now);
        }
        let gap = now - self.called_at;
        if !(0..=STALL).contains(&gap) {
            self.stalled += gap;
        }
        self.called_at = now;
        let rules = rules.overridden(&self.overrides);
        Step { rate: rules.rate(self.adapted.admit), clock: now - self.stalled, rules, now, line: self }
    }
}

impl Step<'_> {
    /// A number that no earlier one equals or exceeds, even after a loss of data.
    pub(super) fn stamp(&mut self) -> Micros {
        self.line.known.last = self.now.max(self.line.known.last + 1);
        self.line.known.last
    }

    pub(super) fn witness(&mut self, number: Micros) {
        self.line.known.last = self.line.known.last.max(number);
    }

    pub(super) fn log(&mut self, happened: Happened, id: VisitorId, at: Micros) {
        let number = self.stamp();
        self.line.log.push_back(Event(number, happened, id, at));
    }

    pub(super) fn is_spent(&self, id: VisitorId, number: Micros) -> bool {
        number <= self.line.reset_at || self.line.spent.score(id).is_some_and(|spent| number <= spent)
    }

    pub(super) fn has_bought(&self, id: VisitorId) -> bool {
        self.rules.identity && self.line.buyers.contains_key(&id)
    }

    pub(super) fn is_moving(&self) -> bool {
        !self.rules.paused
            && self.line.halt != Halt::Halted
            && self.now >= self.line.settle_until
            && self.rules.window(self.now) == Window::Open
    }

    /// How many turns may begin now.
    pub(super) fn allowance(&self) -> u64 {
        if !self.is_moving() {
            return 0;
        }
        let line = &self.line;
        let reserved = line.active.len() + line.cooling.len();
        let by_rate = self.rate.map(|_| line.budget.available());
        let by_cap = self.rules.max_active.map(|cap| cap.saturating_sub(line.active.len()));
        let by_stock = self.rules.unsold(line.sold).map(|unsold| unsold.saturating_sub(reserved));
        [by_rate, by_cap, by_stock].into_iter().flatten().min().unwrap_or(u64::MAX)
    }

    pub(super) fn refill(&mut self) {
        if let Some(rate) = &self.rate {
            self.line.budget.refill(rate, self.clock, self.line.waiting.len() > 0);
        }
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.line.waiting.len() == 0 && self.now >= self.line.rebuild_until && self.allowance() > 0
    }

    pub(super) fn enqueue(&mut self, id: VisitorId, score: Micros, lease: Micros) {
        self.line.waiting.insert(id, score);
        self.line.leases.insert(id, to_millisecond(self.clock + lease));
    }

    pub(super) fn dequeue(&mut self, id: VisitorId) -> Option<Micros> {
        self.line.leases.remove(&id);
        self.line.waiting.remove(id)
    }

    pub(super) fn begin_turn(&mut self, id: VisitorId, stage: Stage, score: Option<Micros>) {
        let number = self.stamp();
        self.line.turns.insert(id, TurnRecord { stage, number, score, taken_at: None });
        self.line.active.insert(id, self.clock + self.rules.hold_turn);
        self.line.totals.offered += 1;
        self.line.totals.entered += u64::from(stage == Stage::Entered);
    }

    pub(super) fn turn(&self, id: VisitorId) -> Option<Turn> {
        let (record, deadline) = (self.line.turns.get(&id)?, self.line.active.score(id)?);
        let until = deadline + self.line.stalled - self.rules.slack();
        Some(Turn { number: record.number, score: record.score, taken_at: record.taken_at, until })
    }

    /// Frees a turn's place. With `cool`, its item stays reserved a little longer.
    pub(super) fn close_turn(&mut self, id: VisitorId, cool: bool) -> Option<TurnRecord> {
        self.line.active.remove(id);
        let record = self.line.turns.remove(&id)?;
        self.line.totals.ended += 1;
        if cool && self.rules.stock.is_some() {
            self.line.cooling.insert(id, self.clock + COOLING);
        }
        Some(record)
    }

    pub(super) fn refund(&mut self) {
        self.line.totals.missed += 1;
        if let Some(rate) = &self.rate {
            self.line.budget.refund(rate, self.rules.hold_turn);
        }
    }

    /// Voids the visitor's tokens numbered up to `at`.
    pub(super) fn spend(&mut self, id: VisitorId, at: Micros, happened: Happened) {
        self.witness(at);
        self.line.spent.insert(id, at);
        self.line.aside.remove(id);
        self.line.places.remove(&id);
        self.log(happened, id, at);
    }

    pub(super) fn record_sale(
        &mut self,
        id: VisitorId,
        items: u64,
        user: Option<String>,
        claim_id: Option<String>,
    ) {
        let line = &mut *self.line;
        let last = line.sales.last().map_or(SaleId::default(), |(id, _)| *id);
        let sale_id = SaleId(self.now / 1000, 0).max(SaleId(last.0, last.1 + 1));
        line.sold += items;
        line.buyers.entry(id).or_insert(claim_id.clone());
        let sale = Sale { id: sale_id.to_string(), visitor: id.as_str().to_owned(), items, user, claim_id };
        line.sales.push((sale_id, sale));
    }
}

/// As Redis keeps leases, to save memory.
pub(super) fn to_millisecond(time: Micros) -> Micros {
    time - time % 1000
}
