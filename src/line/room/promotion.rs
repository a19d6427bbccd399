//! What a human check does for a ticket in the last lane.

use super::Room;
use super::decide::{self, place_of};
use super::outcome::{Outcome, Purpose};
use crate::line::model::{LineId, ResponseHash};
use crate::line::store::{Checks, Promotion};
use crate::line::token::Token;

impl Room {
    /// Moves the ticket to the ordinary line, unless `response` has lifted another. Without the store that
    /// is left to the provider, and the ticket's next sign of life makes the move.
    pub async fn promote_ticket(&self, token: &Token, response: ResponseHash) -> Outcome {
        let standing = self.promotions.ask(Promotion { place: place_of(token), response }).await;
        let snapshot = self.snapshot();
        let facts = self.facts(&snapshot, token);
        let outcome = self.carry_out(match standing {
            Some(Ok(standing)) => decide::after_look(&facts, token.clone(), standing, Purpose::Poll),
            _ => decide::without_store(&facts, &token.clone().moved_to(LineId::ORDINARY), Purpose::Poll),
        });
        Outcome { issued: true, ..outcome }
    }

    pub fn count_checks(&self, checks: Checks) {
        let mut total = self.checks.lock();
        *total = total.plus(checks);
    }

    /// On this node.
    pub fn checks(&self) -> Checks {
        *self.checks.lock()
    }
}
