//! Checkouts, sales and the ends of turns. Mirrors `checkout.lua`, `finish.lua`, `ending.lua` and `claim.lua`.

use super::data::{CheckoutRecord, Stage, Step, TurnRecord};
use crate::line::model::{Score, Uptime, VisitorId};
use crate::line::store::tuning::CHECKOUT_LEASE;
use crate::line::store::{
    Checkout, CheckoutStanding, Claim, Claimed, Departure, Ending, Fact, Finish, Intent, Order, Purchase,
    Sale, UnnamedSale,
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
        if finish.fact.is_some() || finish.sale.is_some() || finish.order.is_some() {
            self.write_through();
        }
        if let Some(fact) = &finish.fact {
            self.note_fact(id, fact);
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
        if is_new_sale && self.rules.is_lasting(id) {
            // The purchase also ends whatever place they have taken since.
            let ending = Ending {
                graced: finish.ending.is_some_and(|ending| ending.graced),
                ..Ending::at(self.stamp())
            };
            self.end_turn_or_place(id, ending, false, None);
        } else if let Some(ending) = finish.ending.filter(|ending| !self.is_spent(id, ending.number)) {
            if finish.sale.is_some() {
                // A webhook may have reported the order first, and it knew of no buyer.
                self.data.keep_buyer(id, None);
            }
            // Of an end that is only being restored, nodes do not remember the cause.
            self.end_turn_or_place(
                id,
                ending,
                finish.sale.is_none(),
                (!ending.restored).then_some(Departure::Left),
            );
        }
        if let Some(confirmed) = &finish.confirmation {
            let record =
                CheckoutRecord::Confirmed { up_to: confirmed.up_to, sealed: confirmed.sealed.clone() };
            self.write_checkout(id, record, Uptime::at(confirmed.until, self.data.stalled));
        }
    }

    fn note_fact(&mut self, id: VisitorId, fact: &Fact) {
        match fact {
            Fact::Revoked => self.revoke(id),
            Fact::Buyer { claim_id } => {
                let had_bought = self.has_bought(id);
                self.data.keep_buyer(id, None);
                if let Some(claim_id) = claim_id {
                    self.data.visitors.claims.insert(id, claim_id.as_str().into());
                }
                if self.has_bought(id) && !had_bought && (self.turn(id).is_some() || self.find(id).is_some())
                {
                    let ending = Ending::at(self.stamp());
                    self.end_turn_or_place(id, ending, true, None);
                }
            }
            Fact::Invited { invitation } => {
                self.data.visitors.invited.insert(*invitation, id);
            }
            Fact::Counted { receipts } => {
                for receipt in receipts {
                    self.data.visitors.receipts.add(*receipt);
                }
            }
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
            let ending = Ending::at(self.stamp());
            self.end_turn_or_place(holder, ending, true, Some(Departure::Revoked));
        }
    }

    /// Returns whether the sale is new.
    fn count_sale(&mut self, finish: &Finish, sale: &Purchase) -> bool {
        let is_turn_used =
            sale.turn_receipt.is_some_and(|receipt| self.data.visitors.receipts.contains(&receipt));
        if is_turn_used || !self.data.visitors.receipts.add(sale.receipt) {
            return false;
        }
        if let Some(receipt) = sale.turn_receipt {
            self.data.visitors.receipts.add(receipt);
        }
        if sale.unnamed.is_some_and(|unnamed| self.is_counted_already(finish, unnamed)) {
            return false;
        }
        let order = finish.order.as_ref().map(|order| order.name.clone());
        let line = self.data.visitors.turns.get(&finish.id).map(|turn| turn.line);
        self.record_sale(
            finish.id,
            Sale { items: sale.items, user: sale.user.clone(), order, ..Sale::default() },
            line,
        );
        self.data.visitors.cooling.remove(finish.id);
        true
    }

    /// One purchase may be reported with its order and without, in either sequence.
    fn is_counted_already(&mut self, finish: &Finish, unnamed: UnnamedSale) -> bool {
        let visitors = &mut self.data.visitors;
        if finish.order.is_some() {
            return visitors.receipts.contains(&unnamed.counted) && visitors.receipts.add(unnamed.named);
        }
        let is_counted = finish.by_api.is_some() && visitors.buyers.contains(&finish.id);
        if !is_counted {
            visitors.receipts.add(unnamed.counted);
        }
        is_counted
    }

    /// An order frees one turn. Whoever looks at it afterwards keeps theirs.
    fn may_end_turn(&mut self, finish: &Finish) -> bool {
        let is_first = match (&finish.order, finish.by_api.and_then(|report| report.turn_freed)) {
            (Some(Order { turn_freed: Some(receipt), is_view, .. }), _) => {
                self.data.visitors.receipts.add(*receipt) || !is_view
            }
            (_, Some(receipt)) => self.data.visitors.receipts.add(receipt),
            _ => true,
        };
        // The shop can know nothing of a place that a user has taken since, or of a turn that they have not heard of.
        let has_turn =
            self.data.visitors.turns.get(&finish.id).is_some_and(|turn| !turn.is_unknown_to_visitor());
        is_first && (finish.by_api.is_none() || !self.rules.is_lasting(finish.id) || has_turn)
    }

    pub(super) fn end_turn_or_place(
        &mut self,
        id: VisitorId,
        ending: Ending,
        cool: bool,
        why: Option<Departure>,
    ) {
        let record = self.data.visitors.turns.get(&id).copied();
        if let Some(record) = record.filter(|record| record.is_ended_by(ending)) {
            self.close_turn(id, cool);
            match record.stage {
                Stage::Held if ending.graced => self.enter(record, ending.number, record.number.time()),
                Stage::Held => self.refund(record),
                _ => {}
            }
        } else if self.find(id).is_some_and(|(_, score)| score <= Score::timed(ending.up_to)) {
            self.dequeue(id);
            self.data.totals.dropped += 1;
        }
        self.spend(id, ending.up_to, if ending.graced { Some(Departure::Finished) } else { why });
    }

    pub fn claim(&mut self, claim: &Claim) -> Claimed {
        let id = claim.id;
        if let Some(claim_id) = self.data.visitors.claims.get(&id) {
            return Claimed::Item { claim_id: claim_id.to_string(), sold: self.data.visitors.sold };
        }
        if !self.data.recovery.may_admit(self.now) {
            return Claimed::Retry;
        }
        if self.rules.unsold(self.data.visitors.sold) == Some(0) {
            return Claimed::SoldOut;
        }
        let Some(number) = claim.number.filter(|number| !self.is_spent(id, *number) && !self.has_bought(id))
        else {
            return Claimed::NoTurn;
        };
        let Some(record) = self.close_turn(id, false) else { return Claimed::NoTurn };
        if record.stage == Stage::Held {
            self.enter(record, number, self.now);
        }
        let (user, claim_id) = (claim.user.clone(), Some(claim.claim_id.clone()));
        self.record_sale(id, Sale { items: 1, user, claim_id, ..Sale::default() }, Some(record.line));
        let up_to = self.stamp();
        self.spend(id, up_to, Some(Departure::Finished));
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
