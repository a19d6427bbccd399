//! The steps that visitors cause. Each mirrors the script of the same name.

use super::line::{Halt, Stage, Step, TurnRecord, to_millisecond};
use crate::queue::{Early, Micros, VisitorId, Window};
use crate::store::{Claim, Claimed, Entry, Finish, Happened, Join, Place, Standing, Stay, Turn};

impl Step<'_> {
    pub fn join(&mut self, join: &Join) -> Standing {
        let id = join.id;
        if self.has_bought(id) {
            return Standing::Done;
        }
        if let Some(turn) = self.turn(id) {
            return Standing::Turn(turn);
        }
        let window = self.rules.window(self.now);
        if window == Window::Closed {
            return Standing::Closed;
        }
        if self.rules.unsold(self.line.sold) == Some(0) {
            return Standing::SoldOut;
        }
        if window == Window::Before && self.rules.early == Early::Refuse {
            return Standing::NotOpen;
        }
        // A repeat, or the same user on another device.
        let set_aside = self.line.places.get(&id).map(|(score, _)| *score);
        if let Some(score) = self.line.waiting.score(id).or(set_aside) {
            let number = self.stamp();
            if self.line.waiting.score(id).is_none() {
                self.enqueue(id, score, self.rules.first_lease());
            }
            return self.waiting(id, number, score);
        }
        if self.line.waiting.len() == 0 {
            self.refill();
        }
        if self.is_quiet() {
            return self.walk_in(join);
        }
        if join.entry == Entry::Once
            || self.line.waiting.len() >= self.rules.line_limit(self.now, self.line.sold)
        {
            return Standing::Full;
        }
        let number = self.stamp();
        let drawn = window == Window::Before && self.rules.early == Early::Lottery;
        let score = join.draw.filter(|_| drawn).unwrap_or(number);
        self.enqueue(id, score, self.rules.first_lease());
        self.line.totals.joined += 1;
        // A place in a draw is secret, so it is not looked up.
        Standing::Waiting(number, score, self.line.waiting.len())
    }

    fn walk_in(&mut self, join: &Join) -> Standing {
        if let Some(rate) = &self.rate {
            self.line.budget.spend_on_newcomer(rate, self.clock);
        }
        self.line.totals.joined += 1;
        self.begin_turn(join.id, if join.entry == Entry::Ask { Stage::Held } else { Stage::Entered }, None);
        self.turn(join.id).map_or(Standing::Full, Standing::Turn)
    }

    fn waiting(&self, id: VisitorId, number: Micros, score: Micros) -> Standing {
        Standing::Waiting(number, score, self.line.waiting.position(id, score))
    }

    pub fn look(&mut self, Place(id, number, score): Place) -> Standing {
        if self.is_spent(id, number) {
            return Standing::Done;
        }
        if let Some(turn) = self.turn(id) {
            return Standing::Turn(Turn { number, ..turn });
        }
        match score.filter(|_| !self.has_bought(id)) {
            Some(score) => {
                let score = self.put_back(id, number, score);
                self.waiting(id, number, score)
            }
            None => Standing::Done,
        }
    }

    /// A visitor with two tickets stands at the better of them.
    fn put_back(&mut self, id: VisitorId, number: Micros, score: Micros) -> Micros {
        let score = self.line.waiting.score(id).map_or(score, |current| current.min(score));
        self.witness(number);
        self.enqueue(id, score, self.rules.ticket_lease());
        score
    }

    pub fn beat(&mut self, Place(id, number, score): Place) {
        if let Some(lease) = self.line.leases.get_mut(&id) {
            *lease = to_millisecond(self.clock + self.rules.ticket_lease());
        } else if let Some(score) = score
            && !self.is_spent(id, number)
            && !self.line.turns.contains_key(&id)
            && !self.has_bought(id)
        {
            self.put_back(id, number, score);
        }
    }

    pub fn stay(&mut self, stay: &Stay) {
        let id = stay.id;
        if self.is_spent(id, stay.number) {
            // A node that missed the end has slid the pass, which could outlast every node's memory of it.
            if let Some(at) = self.line.spent.score(id).filter(|at| stay.number <= *at) {
                self.log(Happened::Ended, id, at);
            }
            return;
        }
        let mut record = self.line.turns.get(&id).copied().unwrap_or_else(|| {
            // Admitted while the store was away, or lost by it.
            self.dequeue(id);
            self.witness(stay.number);
            self.line.totals.offered += 1;
            TurnRecord { stage: Stage::Held, number: stay.number, score: None, taken_at: None }
        });
        let taken_at = record.taken_at.unwrap_or(stay.taken_at);
        let until = stay.until.min(self.rules.session_end(taken_at));
        let mut deadline = until + self.rules.slack() - self.line.stalled;
        if record.stage == Stage::Taken {
            deadline = deadline.max(self.line.active.score(id).unwrap_or(0));
        } else {
            self.line.totals.entered += u64::from(record.stage == Stage::Held);
            (record.stage, record.taken_at) = (Stage::Taken, Some(taken_at));
            self.line.turns.insert(id, record);
            self.log(Happened::Taken, id, taken_at);
        }
        self.line.active.insert(id, deadline);
    }

    pub fn finish(&mut self, finish: &Finish) {
        let id = finish.id;
        let mut bought = false;
        if let Some(sale) = &finish.sale
            && self.line.receipts.insert(sale.receipt)
        {
            self.record_sale(id, sale.items, sale.user.clone(), None);
            self.line.cooling.remove(id);
            bought = true;
        }
        // A user's purchase also ends whatever place they have taken since.
        let ends_all = bought && self.rules.identity;
        if self.is_spent(id, finish.number) && !ends_all {
            return;
        }
        let mut at = if ends_all { self.stamp() } else { finish.at.max(finish.number) };
        if let Some(record) = self.close_turn(id, finish.sale.is_none()) {
            at = at.max(record.number);
            match record.stage {
                Stage::Held if finish.graced => self.line.totals.entered += 1,
                Stage::Held => self.refund(),
                _ => {}
            }
        } else if self.line.waiting.score(id).is_some_and(|score| score <= at) {
            self.dequeue(id);
            self.line.totals.dropped += 1;
        }
        self.spend(id, at, if finish.graced { Happened::Done } else { Happened::Ended });
    }

    pub fn claim(&mut self, claim: &Claim) -> Claimed {
        let id = claim.id;
        if let Some(Some(claim_id)) = self.line.buyers.get(&id) {
            return Claimed::Item { claim_id: claim_id.clone(), sold: self.line.sold };
        }
        if self.line.halt == Halt::Halted || self.now < self.line.settle_until {
            return Claimed::Retry;
        }
        if self.rules.unsold(self.line.sold) == Some(0) {
            return Claimed::SoldOut;
        }
        if self.is_spent(id, claim.number) || self.has_bought(id) {
            return Claimed::NoTurn;
        }
        let Some(record) = self.close_turn(id, false) else { return Claimed::NoTurn };
        self.line.totals.entered += u64::from(record.stage == Stage::Held);
        self.record_sale(id, 1, claim.user.clone(), Some(claim.claim_id.clone()));
        let at = self.stamp();
        self.spend(id, at, Happened::Done);
        Claimed::Item { claim_id: claim.claim_id.clone(), sold: self.line.sold }
    }
}
