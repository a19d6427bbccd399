//! The step that moves the line. Mirrors `tick.lua`.

use super::line::{Halt, Stage, Step};
use crate::queue::{Micros, NEVER, VisitorId, Window};
use crate::store::tuning::*;
use crate::store::{EVENTS_PER_TICK, Figures, Happened, OldToken, Tick, Ticked};

impl Step<'_> {
    pub fn tick(&mut self, tick: &Tick) -> Ticked {
        self.line.lifetime = self.line.lifetime.max(tick.lifetime);
        if let Some(old_token) = tick.old_token {
            self.heed(old_token);
        }
        if self.rules.window(self.now) == Window::Before {
            self.line.frontier = 0;
        }
        self.cool(&tick.busy);
        let more = self.end_overdue_turns() | self.offer_turns() | self.sweep() | self.trim();

        let start = self.line.log.partition_point(|event| event.0 <= tick.cursor);
        let events: Vec<_> = self.line.log.range(start..).take(EVENTS_PER_TICK).copied().collect();
        Ticked { figures: self.figures(), more: more || events.len() == EVENTS_PER_TICK, events }
    }

    /// Learns from a token that there was a line before this data, where no node remembers it.
    fn heed(&mut self, old_token: OldToken) {
        let line = &mut *self.line;
        if old_token.proves_loss && self.rules.stock.is_some() && line.halt == Halt::Never {
            line.halt = Halt::Halted;
        }
        if self.now < line.known.born + self.rules.absent_after {
            if line.rebuild_until == 0 {
                line.settle_until = line.settle_until.max(self.now + SETTLE_AFTER_LOSS);
            }
            line.repaired_at = line.repaired_at.max(line.known.born);
            line.rebuild_until = line.rebuild_until.max(self.now + REBUILD_QUIET);
        }
    }

    fn cool(&mut self, busy: &[VisitorId]) {
        for &id in busy {
            if self.line.cooling.score(id).is_some() {
                self.line.cooling.insert(id, self.clock + COOLING);
            }
        }
        for (_, id) in self.line.cooling.up_to(self.clock, TRIM) {
            self.line.cooling.remove(id);
        }
    }

    fn end_overdue_turns(&mut self) -> bool {
        let overdue = self.line.active.up_to(self.clock, TURNS_PER_TICK);
        for &(_, id) in &overdue {
            let used = self.line.turns.get(&id).is_some_and(|record| record.stage != Stage::Held);
            let Some(record) = self.close_turn(id, used) else { continue };
            if !used {
                self.refund();
            }
            let misses = self.line.places.get(&id).map_or(0, |(_, misses)| *misses) + 1;
            if record.stage == Stage::Taken || (record.score.is_some() && misses >= MAX_OFFERS) {
                let at = self.stamp();
                self.spend(id, at, Happened::Ended);
            } else if let Some(score) = record.score {
                self.keep_place(id, score, misses);
                self.log(Happened::Missed, id, self.now);
            }
        }
        overdue.len() == TURNS_PER_TICK
    }

    fn keep_place(&mut self, id: VisitorId, score: Micros, misses: u64) {
        self.line.places.insert(id, (score, misses));
        self.line.aside.insert(id, self.now);
    }

    fn is_absent(&self, id: VisitorId) -> bool {
        self.line.leases.get(&id).is_none_or(|lease| *lease <= self.clock)
    }

    /// A ticket brings its place back by itself. A user may return on another device, without it.
    fn set_aside(&mut self, id: VisitorId, score: Micros) {
        self.dequeue(id);
        self.line.totals.dropped += 1;
        if self.rules.identity {
            self.keep_place(id, score, self.line.places.get(&id).map_or(0, |(_, misses)| *misses));
        }
    }

    fn offer_turns(&mut self) -> bool {
        if !self.is_moving() {
            self.line.budget.forgive();
        }
        self.refill();
        let mut allowed = self.allowance();
        let highest = if self.now < self.line.rebuild_until { self.line.repaired_at } else { NEVER };
        let mut examined = 0;
        while allowed > 0 && examined < TURNS_PER_TICK {
            let front =
                self.line.waiting.up_to(highest, allowed.min((TURNS_PER_TICK - examined) as u64) as usize);
            if front.is_empty() {
                break;
            }
            examined += front.len();
            for (score, id) in front {
                if self.is_absent(id) {
                    self.set_aside(id, score);
                    continue;
                }
                self.dequeue(id);
                self.begin_turn(id, Stage::Held, Some(score));
                self.log(Happened::Offered, id, self.now);
                self.line.frontier = self.line.frontier.max(score);
                if self.rate.is_some() {
                    self.line.budget.spend_on_line();
                }
                allowed -= 1;
            }
        }
        allowed > 0 && examined == TURNS_PER_TICK
    }

    /// Walks a stretch of the line, starting over at its end. A second sorted set, by lease, would
    /// need no walk, but would take a million visitors past 200 bytes each.
    fn sweep(&mut self) -> bool {
        if self.clock < self.line.sweep_at {
            return false;
        }
        let stretch: Vec<_> = self.line.waiting.above(self.line.swept_to).take(SWEEP).collect();
        let absent: Vec<_> =
            stretch.iter().copied().filter(|(_, id)| self.is_absent(*id)).take(SWEEP_DROPS).collect();
        let more = absent.len() == SWEEP_DROPS;
        let reached = if more { absent.last() } else { stretch.get(SWEEP - 1) };
        self.line.swept_to = reached.map_or(0, |(score, _)| *score);
        self.line.sweep_at = if more { 0 } else { self.clock + SWEEP_PAUSE };
        absent.into_iter().for_each(|(score, id)| self.set_aside(id, score));
        more
    }

    fn trim(&mut self) -> bool {
        let line = &mut *self.line;
        let memory = self.rules.turn_memory();
        while line.log.front().is_some_and(|event| event.0 < self.now - memory) {
            line.log.pop_front();
        }
        // Early tickets last until the opening and beyond.
        if self.rules.window(self.now) == Window::Before {
            return false;
        }
        let before = self.now - line.lifetime.max(self.rules.keep_place) - memory;
        let (spent, aside) = (line.spent.up_to(before, TRIM), line.aside.up_to(before, TRIM));
        for (_, id) in &spent {
            line.spent.remove(*id);
        }
        for (_, id) in &aside {
            line.aside.remove(*id);
            line.places.remove(id);
        }
        spent.len() == TRIM || aside.len() == TRIM
    }

    fn figures(&self) -> Figures {
        let line = &self.line;
        Figures {
            now: self.now,
            known: line.known,
            reset_at: line.reset_at,
            repaired_at: line.repaired_at,
            frontier: line.frontier,
            waiting: line.waiting.len(),
            active: line.active.len(),
            cooling: line.cooling.len(),
            sold: line.sold,
            totals: line.totals,
            quiet: self.is_quiet(),
            rebuilding: self.now < line.rebuild_until,
            halted: line.halt == Halt::Halted,
            next_batch_in: line.budget.next_batch_in(self.clock),
            adapted: line.adapted,
            overrides: line.overrides.clone(),
            adjusted_at: line.adjusted_at,
        }
    }
}
