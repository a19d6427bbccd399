//! Checkouts, sales and the ends of turns. Mirrors `checkout.lua`, `finish.lua` and `claim.lua`.

use super::data::{CheckoutRecord, Stage, Step, TurnRecord};
use crate::queue::{Score, Uptime, VisitorId};
use crate::store::tuning::CHECKOUT_LEASE;
use crate::store::{
    Bar, Checkout, CheckoutStanding, Claim, Claimed, Ending, Finish, Happened, Intent, Order, Purchase,
};

impl Step<'_> {
    fn read_checkout(&self, id: VisitorId) -> Option<&CheckoutRecord> {
        let is_in_date = self.data.visitors.checkout_ends.score(id)? > self.clock;
        self.data.visitors.checkouts.get(&id).filter(|_| is_in_date)
    }

    fn write_checkout(&mut self, id: VisitorId, record: CheckoutRecord, until: Uptime) {
        self.data.visitors.checkouts.insert(id, record);
        self.data.visitors.checkout_ends.insert(id, until);
    }

    pub(super) fn forget_checkout(&mut self, id: VisitorId) {
        self.data.visitors.checkouts.remove(&id);
        self.data.visitors.checkout_ends.remove(id);
    }

    pub fn checkout(&mut self, &Checkout { id, number, attempt, intent }: &Checkout) -> CheckoutStanding {
        let is_held = match self.read_checkout(id) {
            Some(CheckoutRecord::Confirmed { up_to, sealed }) if number <= *up_to => {
                return CheckoutStanding::Over { confirmation: Some(sealed.clone()) };
            }
            Some(CheckoutRecord::Locked(holder)) if *holder != attempt => return CheckoutStanding::Busy,
            Some(CheckoutRecord::Locked(_)) => true,
            _ => false,
        };
        let may_begin = intent == Intent::Begin && !self.is_spent(id, number) && !self.has_bought(id);
        if !is_held && !may_begin {
            return CheckoutStanding::Over { confirmation: None };
        }
        self.write_checkout(id, CheckoutRecord::Locked(attempt), self.clock + CHECKOUT_LEASE);
        CheckoutStanding::Granted
    }

    pub fn finish(&mut self, finish: &Finish) {
        let id = finish.id;
        match finish.bar {
            Some(Bar::Revoked) => self.revoke(id),
            Some(Bar::Bought) => drop(self.data.visitors.buyers.entry(id).or_default()),
            None => {}
        }
        if finish
            .unlocks
            .is_some_and(|attempt| self.read_checkout(id) == Some(&CheckoutRecord::Locked(attempt)))
        {
            self.forget_checkout(id);
        }
        let is_new_sale = finish.sale.as_ref().is_some_and(|sale| self.count_sale(finish, sale));
        if !self.may_end_turn(finish) && !is_new_sale {
            return;
        }
        let ending = if is_new_sale && self.rules.is_lasting(id) {
            // The purchase also ends whatever place they have taken since.
            let (number, graced) = (self.stamp(), finish.ending.is_some_and(|ending| ending.graced));
            Some(Ending { number, up_to: number, graced, restored: false })
        } else {
            finish.ending.filter(|ending| !self.is_spent(id, ending.number))
        };
        if let Some(ending) = ending {
            if finish.sale.is_some() {
                // A webhook may have reported the order first, and it knew of no buyer.
                self.data.visitors.buyers.entry(id).or_default();
            }
            self.end_turn_or_place(id, ending, finish.sale.is_none());
        }
        if let Some(confirmed) = &finish.confirmation {
            let record =
                CheckoutRecord::Confirmed { up_to: confirmed.up_to, sealed: confirmed.sealed.clone() };
            self.write_checkout(id, record, Uptime::at(confirmed.until, self.data.stalled));
        }
    }

    fn revoke(&mut self, invitation: VisitorId) {
        if self.data.revoked.score(invitation).is_some() {
            return;
        }
        let number = self.stamp();
        self.data.revoked.insert(invitation, number);
        // Nodes refuse a token by the invitation's own id, but know nothing of the user whose it is.
        let holder = self.data.visitors.invited.get(&invitation).copied().unwrap_or(invitation);
        if holder != invitation || self.turn(holder).is_some() || self.find(holder).is_some() {
            let number = self.stamp();
            self.end_turn_or_place(
                holder,
                Ending { number, up_to: number, graced: false, restored: false },
                true,
            );
        }
    }

    /// Returns whether the sale is new.
    fn count_sale(&mut self, finish: &Finish, sale: &Purchase) -> bool {
        let receipts = &mut self.data.visitors.receipts;
        let is_turn_used = sale.turn_receipt.is_some_and(|receipt| receipts.contains(&receipt));
        if is_turn_used || !receipts.insert(sale.receipt) {
            return false;
        }
        receipts.extend(sale.turn_receipt);
        let order = finish.order.as_ref().map(|order| order.name.clone());
        self.record_sale(finish.id, sale.items, sale.user.clone(), None, order);
        self.data.visitors.cooling.remove(finish.id);
        true
    }

    /// An order frees one turn. Whoever looks at it afterwards keeps theirs.
    fn may_end_turn(&mut self, finish: &Finish) -> bool {
        let Some(Order { turn_freed: Some(receipt), is_view, .. }) = finish.order else { return true };
        self.data.visitors.receipts.insert(receipt) || !is_view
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
        self.record_sale(id, 1, claim.user.clone(), Some(claim.claim_id.clone()), None);
        let up_to = self.stamp();
        self.spend(id, up_to, Happened::Done);
        Claimed::Item { claim_id: claim.claim_id.clone(), sold: self.data.visitors.sold }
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
