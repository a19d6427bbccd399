//! Claims: a turn spent on one item, counted by the store and never by the shop.

use std::sync::Arc;

use super::batcher::Batcher;
use super::cache::VisitorCache;
use super::decide;
use super::link::StoreLink;
use super::outcome::{Outcome, Purpose, State};
use super::sending::send_turns;
use super::visits::Visits;
use crate::line::model::{Id, Number, VisitorId, Window};
use crate::line::store::{Claim, Claimed};
use crate::line::token::{Stage, Token};

#[derive(Debug, PartialEq)]
pub enum ClaimOutcome {
    Claimed(String),
    /// The store cannot count it now.
    Retry(Outcome),
    Refused(Outcome),
}

pub struct Claims {
    link: Arc<StoreLink>,
    cache: Arc<VisitorCache>,
    visits: Arc<Visits>,
    questions: Batcher<Claim, Claimed>,
}

impl Claims {
    pub(super) fn new(link: &Arc<StoreLink>, cache: &Arc<VisitorCache>, visits: &Arc<Visits>) -> Self {
        Self {
            link: link.clone(),
            cache: cache.clone(),
            visits: visits.clone(),
            questions: Default::default(),
        }
    }

    /// Spends the visitor's turn on one item, or repeats their earlier claim.
    pub async fn claim(&self, token: &Token) -> ClaimOutcome {
        // A dry run lets everyone in, but its turns get nothing outside the sale.
        let is_pass = !matches!(token.stage, Stage::Ticket(_)) && !self.cache.has_ended(token);
        if let Some(state) = self.bar_to_claiming(token).filter(|_| is_pass) {
            return ClaimOutcome::Refused(state.into());
        }
        let outcome = self.visits.visit(token, Purpose::Poll).await;
        let view = self.link.view_now();
        if matches!(outcome.state, State::Waiting | State::Early | State::InvitationRequired)
            || view.is_reset(token.number)
        {
            return ClaimOutcome::Refused(outcome);
        }
        if outcome.state == State::Admitted
            && let Some(state) = self.bar_to_claiming(token)
        {
            return ClaimOutcome::Refused(state.into());
        }
        if view.rules.observe && outcome.state == State::Admitted {
            match view.rules.window_of(token.line, self.link.now()) {
                Window::Closed => return ClaimOutcome::Refused(State::Closed.into()),
                _ if view.is_paused() => return ClaimOutcome::Retry(outcome),
                _ => {}
            }
            let entered = self.visits.visit(token, Purpose::Enter).await;
            self.tell_store_of(entered.token.as_ref().unwrap_or(token)).await;
        }
        // With no turn, it only asks for an earlier claim.
        let number = (outcome.state == State::Admitted).then_some(token.number);
        let claim_id = Id::random().to_string();
        let claim = Claim { id: token.id, number, claim_id, user: token.user.clone() };
        match self.questions.ask(claim).await {
            Some(Ok(Claimed::Item { claim_id, sold })) => {
                self.link.note_sold(view.seen, sold);
                self.cache.note_buyer(token.id, Id::parse(&claim_id));
                if outcome.state == State::Admitted {
                    let now = self.link.now();
                    self.cache.turns.write().end(token.id, Number::at(now).max(token.number), true, now);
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
        let view = self.link.view();
        let is_early = view.rules.window_of(pass.line, self.link.now()) == Window::Before;
        let is_uninvited = view.lacks_invitation(pass.line);
        is_early.then_some(State::NotOpen).or(is_uninvited.then_some(State::InvitationRequired))
    }

    /// For a user with no token, who may have claimed on another device.
    pub async fn earlier_claim(&self, id: VisitorId) -> ClaimOutcome {
        self.link.usage.note();
        match self.questions.ask(Claim { id, number: None, claim_id: String::new(), user: None }).await {
            Some(Ok(Claimed::Item { claim_id, .. })) => ClaimOutcome::Claimed(claim_id),
            Some(Ok(Claimed::SoldOut)) => ClaimOutcome::Refused(State::SoldOut.into()),
            Some(Ok(Claimed::NoTurn)) => ClaimOutcome::Refused(State::None.into()),
            _ => ClaimOutcome::Retry(State::None.into()),
        }
    }

    /// Outside `gate_from` and `gate_until` nothing is given, and an earlier claim is still repeated.
    pub async fn claim_out_of_hours(&self, id: Option<VisitorId>) -> ClaimOutcome {
        let has_ended = self.link.view().settings.gate.has_ended(self.link.now());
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
            None => ClaimOutcome::Refused(self.visits.ask(token, Purpose::Poll).await),
        }
    }

    fn put_turn_back(&self, token: &Token) -> Option<Outcome> {
        let snapshot = self.link.snapshot();
        let facts = self.cache.facts(&snapshot, token);
        let may_be_lost = facts.view.figures.recovery.may_have_lost(token.reported_at);
        (may_be_lost && decide::is_pass(facts.view, token, facts.now))
            .then(|| self.cache.carry_out(decide::use_pass(&facts, token.clone(), Purpose::Enter)))
    }

    /// Only the store can count a claim, and it may have yet to hear of a turn that a node has just given.
    async fn tell_store_of(&self, pass: &Token) {
        if pass.taken_at().is_some() {
            self.cache.report_taken(pass);
            // If this fails so does the claim, which is then tried again.
            let _ = send_turns(&self.link).await;
        }
    }

    pub(super) async fn serve(&self) {
        self.link.serve(&self.questions, |store, call, claims| store.claim(call, claims)).await;
    }
}
