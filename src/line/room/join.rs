//! Newcomers.

use super::Room;
use super::decide;
use super::outcome::{Newcomer, Outcome, Reason, State};
use crate::line::model::{LineId, Number};
use crate::line::store::{Join, Standing, StoreError, Stored};

impl Room {
    /// What any newcomer to this line is told, where no store is needed to say it.
    pub fn refusal(&self, line: LineId) -> Option<State> {
        self.view.load().refusal(line, self.now())
    }

    pub async fn join(&self, newcomer: Newcomer) -> Outcome {
        let line = newcomer.line;
        if newcomer.invitation.is_some_and(|invitation| self.is_revoked(invitation)) {
            return Reason::InvitationRevoked.into();
        }
        // A lasting id may have a place or a turn already, whatever a stranger would be told.
        let is_lasting = self.view.load().rules.is_lasting(newcomer.id);
        if let Some(state) =
            self.refusal(line).filter(|state| !is_lasting || *state == State::InvitationRequired)
        {
            return Outcome { line, ..state.into() };
        }
        self.usage.note();
        let origin = newcomer.origin;
        let mut outcome = self.give_place(newcomer).await;
        match (&outcome.token, origin) {
            (None, _) => outcome.line = line,
            (Some(_), Some(origin)) => {
                let now = self.now();
                self.sources.lock().count(origin, now, self.view.load().rules.start(line, now));
            }
            (Some(_), None) => {}
        }
        outcome
    }

    async fn give_place(&self, newcomer: Newcomer) -> Outcome {
        let mut answer = self.ask_to_join(&newcomer).await;
        if matches!(answer, Some(Ok(Standing::Turn(turn))) if turn.until <= self.now()) {
            // The user's old turn ran out while the answer was on its way.
            answer = self.ask_to_join(&newcomer).await;
        }
        let standing = match answer {
            Some(Ok(Standing::Done)) => return newcomer.has_bought(),
            Some(Ok(standing)) => standing,
            Some(Err(StoreError::OutOfMemory)) => return State::Full.into(),
            _ => return self.as_buyer(&newcomer).unwrap_or_else(|| self.join_without_store(newcomer)),
        };
        let snapshot = self.snapshot();
        let token = newcomer.token(match standing {
            Standing::Waiting { number, .. } => number,
            Standing::Turn(turn) => turn.number,
            _ => Number::at(snapshot.now),
        });
        let facts = self.facts(&snapshot, &token);
        self.carry_out(decide::after_join(&facts, token, standing, newcomer.entry))
    }

    async fn ask_to_join(&self, newcomer: &Newcomer) -> Option<Stored<Standing>> {
        let view = self.view.load_full();
        // Until the next tick, the store does not know of a line that an old token has revealed. It may
        // think the room quiet.
        if view.outage.is_some() || self.ticking.has_old_token() {
            return None;
        }
        let Newcomer { id, line, draw, entry, invitation, origin, .. } = *newcomer;
        let origin = view.rules.tickets_per_address.and(origin);
        self.joins.ask(Join { id, line, draw, entry, invitation, origin }).await
    }
}
