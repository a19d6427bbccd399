//! Newcomers.

use super::{Moment, Outcome, Purpose, Room, State};
use crate::queue::{Early, Micros, VisitorId, Window};
use crate::store::{Entry, Join, Standing, StoreError};
use crate::token::{Progress, Stage, Token};

#[derive(Clone, Debug)]
pub struct Newcomer {
    pub id: VisitorId,
    pub user: Option<String>,
    /// The score in the draw, for a room that has yet to open.
    pub draw: Option<Micros>,
    pub entry: Entry,
}

impl Newcomer {
    /// A token that has no number yet.
    pub fn blank_token(self) -> Token {
        let stage = Stage::Ticket(Progress::default());
        Token { id: self.id, number: 0, score: None, reported_at: 0, expires_at: 0, user: self.user, stage }
    }
}

impl Room {
    /// A turn that comes of it is held, so that a client that keeps no token soon gives it back.
    pub async fn join(&self, newcomer: Newcomer) -> Outcome {
        // A user may have a place or a turn already, whatever a stranger would be told.
        if let Some(state) = self.moment().refusal().filter(|_| newcomer.user.is_none()) {
            return state.into();
        }
        let join = Join { id: newcomer.id, draw: newcomer.draw, entry: newcomer.entry };
        // Until the next tick the store does not know that there was a line, and may think the room quiet.
        let store_is_behind = self.outage.is_on() || self.old_token.lock().is_some();
        let standing = if store_is_behind { None } else { self.joins.ask(join).await };
        let moment = self.moment();
        match standing {
            Some(Ok(standing)) => {
                // A turn that the user had already is taken by this request, as it would be with a token.
                let had_turn =
                    matches!(standing, Standing::Turn(turn) if turn.score.or(turn.taken_at).is_some());
                let takes = had_turn && newcomer.entry == Entry::Request;
                let purpose = if takes { Purpose::Enter } else { Purpose::Poll };
                moment.conclude(newcomer.blank_token(), standing, purpose, true)
            }
            Some(Err(StoreError::OutOfMemory)) => State::Full.into(),
            _ => moment.join_without_store(newcomer),
        }
    }
}

impl Moment<'_> {
    /// What any newcomer is told, where no store is needed to say it.
    pub fn refusal(&self) -> Option<State> {
        let rules = &self.view.rules;
        let too_early = rules.early == Early::Refuse && rules.window(self.now) == Window::Before;
        self.final_state().or(too_early.then_some(State::NotOpen))
    }

    /// Whether a newcomer would be admitted at once.
    pub fn is_quiet(&self) -> bool {
        if self.room.outage.is_on() { self.is_quiet_without_store() } else { self.view.figures.quiet }
    }
}
