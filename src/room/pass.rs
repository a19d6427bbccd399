//! Turns: handing them over, taking and sliding them, and ending them.

use super::batcher::STORE_WAIT;
use super::{Moment, Outcome, Purpose, Room, State};
use crate::queue::{Micros, VisitorId};
use crate::store::{Claim, Claimed, Finish, Purchase, Stay, Turn};
use crate::token::{Stage, Token};

#[derive(Debug, PartialEq)]
pub enum ClaimOutcome {
    Claimed(String),
    /// The store cannot count it now.
    Retry(Outcome),
    Refused(Outcome),
}

impl Moment<'_> {
    pub(super) fn is_pass(&self, token: &Token) -> bool {
        match token.stage {
            Stage::Ticket(_) => false,
            Stage::Held { until } => self.now < until,
            Stage::Taken { at } => self.now < token.expires_at.min(self.view.rules.session_end(at)),
        }
    }

    pub fn has_turn(&self, token: &Token) -> bool {
        self.is_pass(token)
            && token.number > self.view.figures.reset_at
            && self.room.turns.read().recall(token).end.is_none()
    }

    pub(super) fn use_pass(&self, token: Token, purpose: Purpose) -> Outcome {
        let taken_at = match token.stage {
            _ if purpose != Purpose::Enter => return Outcome::admitted(token, true),
            Stage::Taken { at } if self.is_due(&token, self.view.rules.renew_pass_after()) => at,
            Stage::Taken { .. } => return Outcome::admitted(token, false),
            _ => self.room.turns.read().taken_at(token.id).unwrap_or(self.now),
        };
        let expires_at = self.stay(token.id, token.number, taken_at);
        let stage = Stage::Taken { at: taken_at };
        Outcome::admitted(Token { score: None, reported_at: self.now, expires_at, stage, ..token }, true)
    }

    /// Whether the store should hear of this token's visitor again.
    pub(super) fn is_due(&self, token: &Token, after: Micros) -> bool {
        token.reported_at < (self.now - after).max(self.view.figures.repaired_at) || self.predates_data(token)
    }

    /// Counts now as activity of a turn. Returns when the turn then ends.
    pub fn stay(&self, id: VisitorId, number: Micros, taken_at: Micros) -> Micros {
        let until = self.view.rules.pass_end(taken_at, self.now);
        self.room.turns.write().take(id, taken_at, self.now);
        self.room.outbox.stay(Stay { id, number, taken_at, until });
        until
    }

    pub(super) fn hand_over(&self, token: Token, turn: Turn, purpose: Purpose) -> Outcome {
        let Turn { number, score, taken_at, until } = turn;
        let pass = match taken_at {
            Some(at) => Token {
                number,
                score: None,
                reported_at: at,
                expires_at: until,
                stage: Stage::Taken { at },
                ..token
            },
            None => self.held(Token { number, score, ..token }, until),
        };
        match pass.score {
            _ if self.is_pass(&pass) => Outcome { issued: true, ..self.use_pass(pass, purpose) },
            // The turn is about to be passed on, and its visitor is then next again.
            Some(_) => self.placed(pass, 1, false),
            None => State::Done.into(),
        }
    }

    pub(super) fn held(&self, token: Token, until: Micros) -> Token {
        let expires_at =
            token.score.map_or(until, |_| token.expires_at.max(until + self.view.rules.keep_place));
        Token { reported_at: self.now, expires_at, stage: Stage::Held { until }, ..token }
    }

    fn end(&self, token: &Token, graced: bool, sale: Option<Purchase>) {
        let at = self.now.max(token.number);
        self.room.turns.write().end(token.id, at, graced, self.now);
        self.room.outbox.finish(Finish { id: token.id, number: token.number, at, graced, sale });
    }

    /// The shop has ended the turn. One that is over already starts no new grace.
    pub fn finish(&self, token: &Token, sale: Option<Purchase>) {
        if self.room.turns.read().recall(token).end.is_some() {
            return self.room.record_sale(token.id, sale);
        }
        self.end(token, true, sale);
    }
}

impl Room {
    /// For a sale with no turn to end, such as one that a webhook reports. Number 0 counts as spent.
    pub fn record_sale(&self, id: VisitorId, sale: Option<Purchase>) {
        if sale.is_some() {
            self.outbox.finish(Finish { id, number: 0, at: 0, graced: false, sale });
        }
    }

    /// Gives up a place or a turn. It waits for the store, so that the counts then show it.
    pub async fn leave(&self, token: &Token) {
        if self.turns.read().recall(token).end.is_some() {
            return;
        }
        self.moment().end(token, false, None);
        // What is not sent in time stays in the outbox.
        let _ = tokio::time::timeout(STORE_WAIT, self.flush_turns()).await;
    }

    /// Spends the visitor's turn on one item, or repeats their earlier claim.
    pub async fn claim(&self, token: &Token) -> ClaimOutcome {
        let outcome = self.visit(token, Purpose::Poll).await;
        let reset_at = self.view.load().figures.reset_at;
        if matches!(outcome.state, State::Waiting | State::Early) || token.number <= reset_at {
            return ClaimOutcome::Refused(outcome);
        }
        let claim_id = VisitorId::random().as_str().to_owned();
        let claim = Claim { id: token.id, number: token.number, claim_id, user: token.user.clone() };
        match self.claims.ask(claim).await {
            Some(Ok(Claimed::Item { claim_id, sold })) => {
                self.note_sold(reset_at, sold);
                if outcome.state == State::Admitted {
                    let now = self.clock.now();
                    self.turns.write().end(token.id, now.max(token.number), true, now);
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

    /// For a user with no token, who may have claimed on another device. Number 0 has no turn to spend.
    pub async fn earlier_claim(&self, id: VisitorId) -> ClaimOutcome {
        match self.claims.ask(Claim { id, number: 0, claim_id: String::new(), user: None }).await {
            Some(Ok(Claimed::Item { claim_id, .. })) => ClaimOutcome::Claimed(claim_id),
            Some(Ok(Claimed::SoldOut)) => ClaimOutcome::Refused(State::SoldOut.into()),
            Some(Ok(Claimed::NoTurn)) => ClaimOutcome::Refused(State::None.into()),
            _ => ClaimOutcome::Retry(State::None.into()),
        }
    }

    /// The pass is in date, so its turn has either just ended or been lost by the store.
    async fn claim_without_turn(&self, token: &Token) -> ClaimOutcome {
        let moment = self.moment();
        if moment.is_pass(token) && token.reported_at < moment.view.figures.repaired_at {
            return ClaimOutcome::Retry(moment.use_pass(token.clone(), Purpose::Enter));
        }
        drop(moment);
        ClaimOutcome::Refused(self.ask(token, Purpose::Poll).await)
    }
}
