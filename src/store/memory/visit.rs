//! The steps that visitors cause. Each mirrors the script of the same name.

use super::data::{Stage, Step, TurnRecord};
use crate::queue::{Early, LineId, Number, Score, Uptime, VisitorId, Window};
use crate::store::tuning::COOLING;
use crate::store::{Claim, Claimed, Ending, Entry, Finish, Happened, Join, Place, Standing, Stay, Turn};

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
        if self.waiting() == 0 {
            self.refill();
        }
        if self.is_quiet() {
            return self.walk_in(join);
        }
        let is_full = self.waiting() >= self.rules.line_limit(self.now, self.data.visitors.sold);
        if is_full || join.entry == Entry::Once {
            return Standing::Full;
        }
        let (line, number) = (self.line_for(join.line), self.stamp());
        let score = join.draw.filter(|_| self.rules.is_drawing(self.now)).unwrap_or(Score::timed(number));
        self.enqueue(line, join.id, score, self.rules.first_lease());
        self.data.totals.joined += 1;
        // A place in a draw is secret, so it is not looked up.
        Standing::Waiting { number, score, position: self.ahead_of(line) + self.line(line).len() }
    }

    fn walk_in(&mut self, join: &Join) -> Standing {
        if let Some(rate) = &self.rate {
            self.data.budget.spend_on_newcomer(rate, self.clock);
        }
        self.data.totals.joined += 1;
        self.begin_turn(join.id, if join.entry == Entry::Ask { Stage::Held } else { Stage::Entered }, None);
        self.turn(join.id).map_or(Standing::Full, Standing::Turn)
    }

    pub fn look(&mut self, Place { id, line, number, score }: Place) -> Standing {
        if self.is_spent(id, number) {
            return Standing::Done;
        }
        self.expire_turn_before(id, number);
        if let Some(turn) = self.turn(id) {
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
        let is_in_line = self.data.visitors.lines.values_mut().any(|line| line.renew(place.id, lease));
        if !is_in_line {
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
        self.log(Happened::Taken, id, stay.taken_at);
    }

    pub fn finish(&mut self, finish: &Finish) {
        let id = finish.id;
        let sale = finish.sale.as_ref().filter(|sale| self.data.visitors.receipts.insert(sale.receipt));
        if let Some(sale) = sale {
            self.record_sale(id, sale.items, sale.user.clone(), None);
            self.data.visitors.cooling.remove(id);
        }
        let ending = if sale.is_some() && self.rules.identity {
            // A user's purchase also ends whatever place they have taken since.
            let (number, graced) = (self.stamp(), finish.ending.is_some_and(|ending| ending.graced));
            Some(Ending { number, up_to: number, graced, restored: false })
        } else {
            finish.ending.filter(|ending| !self.is_spent(id, ending.number))
        };
        if let Some(ending) = ending {
            self.end_turn_or_place(id, ending, finish.sale.is_none());
        }
    }

    fn end_turn_or_place(&mut self, id: VisitorId, ending: Ending, cool: bool) {
        let record = self.data.visitors.turns.get(&id).copied();
        if let Some(record) = record.filter(|record| record.is_ended_by(ending)) {
            self.close_turn(id, cool);
            match record.stage {
                Stage::Held if ending.graced => self.data.totals.entered += 1,
                Stage::Held => self.refund(),
                _ => {}
            }
        } else if self.find(id).is_some_and(|(_, score)| score <= Score::timed(ending.up_to)) {
            self.dequeue(id);
            self.data.totals.dropped += 1;
        }
        self.spend(id, ending.up_to, if ending.graced { Happened::Done } else { Happened::Ended });
    }

    pub fn claim(&mut self, claim: &Claim) -> Claimed {
        let id = claim.id;
        if let Some(Some(claim_id)) = self.data.visitors.buyers.get(&id) {
            return Claimed::Item { claim_id: claim_id.clone(), sold: self.data.visitors.sold };
        }
        if !self.data.recovery.may_admit(self.now) {
            return Claimed::Retry;
        }
        if self.rules.unsold(self.data.visitors.sold) == Some(0) {
            return Claimed::SoldOut;
        }
        if claim.number.is_none_or(|number| self.is_spent(id, number)) || self.has_bought(id) {
            return Claimed::NoTurn;
        }
        let Some(record) = self.close_turn(id, false) else { return Claimed::NoTurn };
        self.data.totals.entered += u64::from(record.stage == Stage::Held);
        self.record_sale(id, 1, claim.user.clone(), Some(claim.claim_id.clone()));
        let up_to = self.stamp();
        self.spend(id, up_to, Happened::Done);
        Claimed::Item { claim_id: claim.claim_id.clone(), sold: self.data.visitors.sold }
    }

    pub fn reserve(&mut self, id: VisitorId) {
        if self.data.visitors.cooling.score(id).is_some() {
            self.data.visitors.cooling.insert(id, self.clock + COOLING);
        }
    }
}

impl TurnRecord {
    /// A user keeps one id, so news of an earlier turn's end can arrive during a later one.
    fn is_ended_by(&self, ending: Ending) -> bool {
        match (self.stage, self.score) {
            (Stage::Taken { ticket, .. }, _) => ticket <= ending.up_to,
            // The turn was offered to this ticket while the news was on its way.
            (_, Some(score)) if !ending.restored => score <= Score::timed(ending.up_to),
            _ => self.number <= ending.up_to,
        }
    }
}
