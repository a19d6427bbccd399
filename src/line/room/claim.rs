//! Claims: a turn spent on one item, counted by the store and never by the shop.

use super::Room;
use super::decide;
use super::outcome::{Outcome, Purpose, State};
use crate::line::model::{Id, Number, VisitorId, Window};
use crate::line::store::{Claim, Claimed};
use crate::line::token::Token;

#[derive(Debug, PartialEq)]
pub enum ClaimOutcome {
    Claimed(String),
    /// The store cannot count it now.
    Retry(Outcome),
    Refused(Outcome),
}

impl Room {
    /// Spends the visitor's turn on one item, or repeats their earlier claim.
    pub async fn claim(&self, token: &Token) -> ClaimOutcome {
        let outcome = self.visit(token, Purpose::Poll).await;
        let view = self.view.load_full();
        if matches!(outcome.state, State::Waiting | State::Early | State::InvitationRequired)
            || view.is_reset(token.number)
        {
            return ClaimOutcome::Refused(outcome);
        }
        // A dry run lets everyone in, but its turns get nothing outside the sale.
        if outcome.state == State::Admitted
            && let Some(state) = self.bar_to_claiming(token)
        {
            return ClaimOutcome::Refused(state.into());
        }
        if view.rules.observe && outcome.state == State::Admitted {
            match view.rules.window_of(token.line, self.now()) {
                Window::Closed => return ClaimOutcome::Refused(State::Closed.into()),
                _ if view.is_paused() => return ClaimOutcome::Retry(outcome),
                _ => {}
            }
            let entered = self.visit(token, Purpose::Enter).await;
            self.tell_store_of(entered.token.as_ref().unwrap_or(token)).await;
        }
        let claim_id = Id::random().to_string();
        let claim = Claim { id: token.id, number: Some(token.number), claim_id, user: token.user.clone() };
        match self.claims.ask(claim).await {
            Some(Ok(Claimed::Item { claim_id, sold })) => {
                self.note_sold(view.seen, sold);
                self.note_buyer(token.id);
                if outcome.state == State::Admitted {
                    let now = self.now();
                    self.turns.write().end(token.id, Number::at(now).max(token.number), true, now);
                }
                ClaimOutcome::Claimed(claim_id)
            }
            Some(Ok(Claimed::SoldOut)) => ClaimOutcome::Refused(State::SoldOut.into()),
            Some(Ok(Claimed::NoTurn)) if outcome.state == State::Admitted => {
                self.claim_without_turn(token).await
            }
            Some(Ok(Claimed::NoTurn)) => ClaimOutcome::Refused(outcome),
            _ => ClaimOutcome::Retry(outcome),
        }
    }

    fn bar_to_claiming(&self, pass: &Token) -> Option<State> {
        let view = self.view.load();
        let is_early = view.rules.window_of(pass.line, self.now()) == Window::Before;
        let is_uninvited = view.lacks_invitation(pass.line);
        is_early.then_some(State::NotOpen).or(is_uninvited.then_some(State::InvitationRequired))
    }

    /// For a user with no token, who may have claimed on another device.
    pub async fn earlier_claim(&self, id: VisitorId) -> ClaimOutcome {
        self.usage.note();
        match self.claims.ask(Claim { id, number: None, claim_id: String::new(), user: None }).await {
            Some(Ok(Claimed::Item { claim_id, .. })) => ClaimOutcome::Claimed(claim_id),
            Some(Ok(Claimed::SoldOut)) => ClaimOutcome::Refused(State::SoldOut.into()),
            Some(Ok(Claimed::NoTurn)) => ClaimOutcome::Refused(State::None.into()),
            _ => ClaimOutcome::Retry(State::None.into()),
        }
    }

    /// Outside `gate_from` and `gate_until` nothing is given, and an earlier claim is still repeated.
    pub async fn claim_out_of_hours(&self, id: Option<VisitorId>) -> ClaimOutcome {
        let has_ended = self.view.load().settings.gate.has_ended(self.now());
        if let Some(id) = id.filter(|_| has_ended)
            && let earlier @ (ClaimOutcome::Claimed(_) | ClaimOutcome::Retry(_)) =
                self.earlier_claim(id).await
        {
            return earlier;
        }
        ClaimOutcome::Refused(if has_ended { State::Closed } else { State::NotOpen }.into())
    }

    /// The pass is in date, so its turn has either been lost by the store or just ended.
    async fn claim_without_turn(&self, token: &Token) -> ClaimOutcome {
        match self.put_turn_back(token) {
            Some(outcome) => ClaimOutcome::Retry(outcome),
            None => ClaimOutcome::Refused(self.ask(token, Purpose::Poll).await),
        }
    }

    fn put_turn_back(&self, token: &Token) -> Option<Outcome> {
        let snapshot = self.snapshot();
        let facts = self.facts(&snapshot, token);
        let may_be_lost = facts.view.figures.recovery.may_have_lost(token.reported_at);
        (may_be_lost && decide::is_pass(facts.view, token, facts.now))
            .then(|| self.carry_out(decide::use_pass(&facts, token.clone(), Purpose::Enter)))
    }
}
