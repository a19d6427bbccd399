//! The steps that nodes and operators cause. Each mirrors the script of the same name.

use super::line::{Halt, Line, Step};
use crate::queue::index::{RankIndex, sampled_positions};
use crate::queue::{Overrides, VisitorId};
use crate::store::tuning::*;
use crate::store::{Call, Change, Memory, Recovered, Report, Survey};

impl Step<'_> {
    pub fn survey(&mut self, report: &Report) -> Survey {
        let (line, now) = (&mut *self.line, self.now);
        if line.nodes.get(&report.node).is_none_or(|(sequence, _)| *sequence < report.sequence) {
            line.traffic = line.traffic.plus(&report.traffic);
            line.nodes.insert(report.node, (report.sequence, self.clock));
        }
        line.nodes.retain(|_, (_, heard_at)| *heard_at > self.clock - NODE_TIMEOUT);
        if let Some(adapted) = report.adapted.filter(|_| report.follows == line.adapted.at) {
            line.adapted = adapted;
        }
        if let Some(point) = report.point.as_ref().filter(|_| self.clock >= line.charted_at + HISTORY_STEP) {
            line.charted_at = self.clock;
            line.history.push_back(point.clone());
            if line.history.len() > HISTORY_LENGTH {
                line.history.pop_front();
            }
        }
        let samples = line.waiting.sample(sampled_positions(line.waiting.len()));
        let index = RankIndex { at: now, last: line.known.last, active: line.active.len(), samples };
        Survey { index, nodes: line.nodes.len() as u64, traffic: line.traffic }
    }

    pub(super) fn recover(&mut self, call: Call<'_>, memory: &Memory, behind: bool) -> Recovered {
        let (line, now) = (&mut *self.line, self.now);
        let wiped = call.known.born != 0 && call.known.born != line.known.born;
        let current = memory.reset_at >= line.reset_at;
        let sales_lost = current && memory.sold > line.sold;
        let lost = behind || sales_lost;

        line.known.last = line.known.last.max(call.known.last);
        line.reset_at = line.reset_at.max(memory.reset_at);
        if memory.adjusted_at > line.adjusted_at {
            (line.overrides, line.adjusted_at) = (memory.overrides.clone(), memory.adjusted_at);
        }
        let rules = call.rules.overridden(&line.overrides);
        line.repaired_at = now.max(line.known.last);
        line.settle_until = line.settle_until.max(now + if lost { SETTLE_AFTER_LOSS } else { SETTLE });
        if lost && current {
            line.sold = line.sold.max(memory.sold);
            line.frontier = line.frontier.max(memory.frontier);
            line.rebuild_until = line.rebuild_until.max(now + memory.rebuild_for);
            if rules.stock.is_some() && (sales_lost || (line.halt == Halt::Never && (wiped || memory.halted)))
            {
                line.halt = Halt::Halted;
            }
            if let Some(rate) = rules.rate(line.adapted.admit) {
                line.budget.empty(&rate, self.clock);
            }
        }
        Recovered { known: line.known, lost }
    }

    pub(super) fn adjust(&mut self, change: &Change) -> Overrides {
        fn merge<T: Clone>(change: &Change, name: &str, new: &Option<T>, old: &Option<T>) -> Option<T> {
            new.clone().or(old.clone().filter(|_| !change.unset.contains(&name)))
        }
        let (new, old) = (&change.set, &self.line.overrides);
        self.line.overrides = Overrides {
            admit: merge(change, "admit", &new.admit, &old.admit),
            every: merge(change, "every", &new.every, &old.every),
            max_active: merge(change, "max_active", &new.max_active, &old.max_active),
            stock: merge(change, "stock", &new.stock, &old.stock),
            paused: merge(change, "paused", &new.paused, &old.paused),
            message: merge(change, "message", &new.message, &old.message),
        };
        if new.paused == Some(false) && self.line.halt == Halt::Halted {
            self.line.halt = Halt::Resumed;
        }
        self.line.adjusted_at = self.stamp();
        self.line.overrides.clone()
    }

    pub(super) fn reset(&mut self, request: VisitorId) {
        if self.line.reset_by == Some(request) {
            return;
        }
        let reset_at = self.stamp();
        *self.line = Line {
            waiting: Default::default(),
            leases: Default::default(),
            active: Default::default(),
            turns: Default::default(),
            cooling: Default::default(),
            spent: Default::default(),
            aside: Default::default(),
            places: Default::default(),
            log: Default::default(),
            sales: Default::default(),
            buyers: Default::default(),
            receipts: Default::default(),
            sold: 0,
            frontier: 0,
            lifetime: 0,
            rebuild_until: 0,
            halt: Halt::Never,
            reset_at,
            reset_by: Some(request),
            ..std::mem::take(self.line)
        };
    }
}
