//! Joining, waiting and shopping. Each step mirrors the script of the same name.

use super::data::{Stage, Step, TurnRecord};
use crate::queue::{Early, LineId, Number, Score, Uptime, VisitorId, Window};
use crate::store::tuning::{COOLING, FULL_LINE_SEARCH, PROVISIONAL_FOR};
use crate::store::{Entry, Happened, Join, Place, Standing, Stay, Turn};

impl Step<'_> {
    pub fn join(&mut self, join: &Join) -> Standing {
        let id = join.id;
        if self.has_bought(id) {
            return Standing::Done;
        }
        match self.turn(id) {
            Some(turn) if self.now < turn.until => return Standing::Turn(turn),
            // The turn outlasts its pass by a moment, but is of no more use to its user.
            Some(_) => self.expire_turn(id),
            None => {}
        }
        self.refusal().or_else(|| self.rejoin(join)).unwrap_or_else(|| self.arrive(join))
    }

    fn refusal(&self) -> Option<Standing> {
        let window = self.rules.window(self.now);
        if window == Window::Closed {
            Some(Standing::Closed)
        } else if self.rules.unsold(self.data.visitors.sold) == Some(0) {
            Some(Standing::SoldOut)
        } else if window == Window::Before && self.rules.early == Early::Refuse {
            Some(Standing::NotOpen)
        } else {
            None
        }
    }

    /// A repeat, or the same user on another device.
    fn rejoin(&mut self, join: &Join) -> Option<Standing> {
        let (line, score) = match self.find(join.id) {
            Some(place) => place,
            None => {
                let (line, score) =
                    (self.line_for(join.line), self.data.visitors.places.get(&join.id)?.score);
                self.enqueue(line, join.id, score, self.rules.first_lease());
                (line, score)
            }
        };
        let number = self.stamp();
        Some(self.standing(line, join.id, number, score))
    }

    fn arrive(&mut self, join: &Join) -> Standing {
        let is_provisional = self.is_provisional(join.entry);
        if self.waiting() == 0 {
            self.refill();
            if !is_provisional && !self.data.recovery.is_rebuilding(self.now) {
                self.make_room();
            }
        }
        if self.is_quiet() {
            return self.walk_in(join);
        }
        let is_full = self.waiting() >= self.rules.line_limit(self.now, self.data.visitors.sold);
        if join.entry == Entry::Once || (is_full && (is_provisional || !self.free_a_place())) {
            return Standing::Full;
        }
        let (line, number) = (self.line_for(join.line), self.stamp());
        let score = join.draw.filter(|_| self.rules.is_drawing(self.now)).unwrap_or(Score::timed(number));
        if is_provisional {
            let lease = self.clock + self.rules.first_lease();
            self.line(line).join_provisionally(join.id, score, lease);
        } else {
            self.enqueue(line, join.id, score, self.rules.first_lease());
        }
        self.data.totals.joined += 1;
        // A place in a draw is secret, so it is not looked up.
        Standing::Waiting { number, score, position: self.ahead_of(line) + self.line(line).len() }
    }

    /// Takes a provisional ticket out of a full line, if there is one near the front.
    fn free_a_place(&mut self) -> bool {
        let front = self.line(LineId::ORDINARY).front(None, FULL_LINE_SEARCH);
        let Some((_, id)) = front.into_iter().find(|(_, id)| self.may_yield(LineId::ORDINARY, *id)) else {
            return false;
        };
        self.dequeue(id);
        self.data.totals.dropped += 1;
        true
    }

    fn walk_in(&mut self, join: &Join) -> Standing {
        if let Some(rate) = &self.rate {
            self.data.budget.spend_on_newcomer(rate, self.clock);
        }
        self.data.totals.joined += 1;
        self.begin_turn(join.id, if join.entry == Entry::Ask { Stage::Held } else { Stage::Entered }, None);
        if self.is_provisional(join.entry) {
            self.data.visitors.provisional.insert(join.id, self.clock + PROVISIONAL_FOR);
        }
        self.turn(join.id).map_or(Standing::Full, Standing::Turn)
    }

    pub fn look(&mut self, Place { id, line, number, score }: Place) -> Standing {
        if self.is_spent(id, number) {
            return Standing::Done;
        }
        self.expire_turn_before(id, number);
        if let Some(turn) = self.turn(id) {
            self.data.visitors.provisional.remove(id);
            return Standing::Turn(Turn { number, ..turn });
        }
        let Some(score) = score.filter(|_| !self.has_bought(id)) else { return Standing::Done };
        let (line, score) = self.put_back(id, line, score);
        self.witness(number);
        self.standing(line, id, number, score)
    }

    /// A visitor with two tickets stands at the better of them.
    fn put_back(&mut self, id: VisitorId, line: LineId, score: Score) -> (LineId, Score) {
        let (line, score) = match self.find(id) {
            Some((line, current)) => (line, current.min(score)),
            None => {
                self.stir();
                (self.line_for(line), score)
            }
        };
        self.enqueue(line, id, score, self.rules.ticket_lease());
        (line, score)
    }

    pub fn beat(&mut self, place: Place) {
        let lease = self.clock + self.rules.ticket_lease();
        let is_renewed = self.data.visitors.lines.values_mut().any(|line| line.renew(place.id, lease));
        if !is_renewed {
            self.look(place);
        }
    }

    pub fn stay(&mut self, stay: &Stay) {
        let spent_up_to = self.data.visitors.spent.score(stay.id).filter(|up_to| stay.number <= *up_to);
        if let Some(up_to) = spent_up_to {
            // A node missed the end of this turn, and renewed its pass. That pass could outlast
            // every node's memory of the end, so they are all told again.
            self.log(Happened::Ended, stay.id, up_to.time());
        } else if !self.is_spent(stay.id, stay.number) {
            self.extend_turn(stay);
        }
    }

    fn extend_turn(&mut self, stay: &Stay) {
        let id = stay.id;
        self.expire_turn_before(id, stay.number);
        let record = self.data.visitors.turns.get(&id).copied().unwrap_or_else(|| {
            // The visitor was admitted while the store was away, or the store has lost the turn.
            self.dequeue(id);
            self.witness(stay.number);
            self.data.totals.offered += 1;
            TurnRecord { stage: Stage::Held, number: stay.number, score: None }
        });
        let until = if stay.restored { self.now + self.rules.pass_lease() } else { stay.until };
        // Nodes' clocks differ a little, and one may find the pass expired before another would.
        let tokens_up_to = Number::at(stay.until - self.rules.slack());
        let deadline_from = |step: &Self, taken_at| {
            let until = step.rules.within_session(taken_at, until);
            Uptime::at(until + step.rules.slack(), step.data.stalled)
        };
        if let Stage::Taken { at, ticket, tokens_up_to: before } = record.stage {
            let stage = Stage::Taken { at, ticket, tokens_up_to: tokens_up_to.max(before) };
            self.data.visitors.turns.insert(id, TurnRecord { stage, ..record });
            let (deadline, current) = (deadline_from(self, at), self.data.visitors.active.score(id));
            self.data.visitors.active.insert(id, current.map_or(deadline, |current| current.max(deadline)));
            return;
        }
        self.data.totals.entered += u64::from(record.stage == Stage::Held);
        let stage = Stage::Taken { at: stay.taken_at, ticket: stay.number, tokens_up_to };
        let deadline = deadline_from(self, stay.taken_at);
        self.data.visitors.turns.insert(id, TurnRecord { stage, ..record });
        self.data.visitors.active.insert(id, deadline);
        self.data.visitors.provisional.remove(id);
        self.log(Happened::Taken, id, stay.taken_at);
    }

    pub fn reserve(&mut self, id: VisitorId) {
        if self.data.visitors.cooling.score(id).is_some() {
            self.data.visitors.cooling.insert(id, self.clock + COOLING);
        }
        if self.data.visitors.provisional.score(id).is_some() {
            self.data.visitors.provisional.insert(id, self.clock + PROVISIONAL_FOR);
        }
    }
}
