//! What a visitor can do in a room: show a token.

use super::Room;
use super::decide::{self, Decision, Evidence, Facts, Write, place_of};
use super::outcome::{Outcome, Purpose};
use super::view::Snapshot;
use crate::line::store::TurnExtension;
use crate::line::token::{Stage, Token};

impl Room {
    /// The outcome, if this node's memory is enough to decide it. Otherwise, [`Room::ask`].
    pub fn recall(&self, token: &Token, purpose: Purpose) -> Option<Outcome> {
        let snapshot = self.snapshot();
        let facts = self.facts(&snapshot, token);
        match decide::evidence(&facts, token) {
            Some(Evidence::EarlierLine(old_token)) => self.ticking.note_old_token(old_token),
            Some(Evidence::StoreIsUp) => {
                self.note_outage_is_ours_alone();
                return self.recall(token, purpose);
            }
            None => {}
        }
        self.usage.note();
        decide::decide(&facts, token, purpose).map(|decision| self.carry_out(decision))
    }

    pub async fn ask(&self, token: &Token, purpose: Purpose) -> Outcome {
        let standing = self.looks.ask(place_of(token)).await;
        let snapshot = self.snapshot();
        let facts = self.facts(&snapshot, token);
        self.carry_out(match standing {
            Some(Ok(standing)) => decide::after_look(&facts, token.clone(), standing, purpose),
            _ => decide::without_store(&facts, token, purpose),
        })
    }

    pub async fn visit(&self, token: &Token, purpose: Purpose) -> Outcome {
        match self.recall(token, purpose) {
            Some(outcome) => outcome,
            None => self.ask(token, purpose).await,
        }
    }

    pub(super) fn facts<'a>(&self, snapshot: &'a Snapshot, token: &Token) -> Facts<'a> {
        let (turn, may_beat) = (self.turns.read().recall(token), self.outbox.has_room_for_beats());
        Facts {
            view: &snapshot.view,
            now: snapshot.now,
            turn,
            may_beat,
            is_revoked: self.is_revoked(token.id),
        }
    }

    pub(super) fn carry_out(&self, Decision { outcome, write }: Decision) -> Outcome {
        match write {
            Some(Write::SignOfLife(place)) => self.outbox.renew_lease(place),
            Some(Write::TurnExtension(extension)) => self.extend_turn(extension),
            None => {}
        }
        if let Some(ticket) = outcome.token.as_ref().filter(|token| outcome.issued && token.score.is_some()) {
            self.ticking.note_ticket(ticket.expires_at);
        }
        outcome
    }

    pub(super) fn extend_turn(&self, extension: TurnExtension) {
        self.turns.write().take(extension.id, extension.taken_at, self.now());
        self.outbox.extend_turn(extension);
    }

    /// The token is a pass, and its turn has not been ended.
    pub fn has_turn(&self, token: &Token) -> bool {
        let Snapshot { view, now } = self.snapshot();
        decide::is_pass(&view, token, now) && !view.is_reset(token.number) && !self.has_ended(token)
    }

    /// A request with this token may have reached the shop.
    pub fn may_have_entered(&self, token: &Token) -> bool {
        let turn = self.turns.read().recall(token);
        !matches!(token.stage, Stage::Ticket(_))
            || turn.live.is_some()
            || turn.end.is_some()
            || turn.forgotten
    }

    /// A form with no token has walked in. A second click on it would come with no token either.
    pub fn note_form_let_in(&self) {
        *self.form_let_in_at.lock() = Some(self.now());
    }

    /// Nodes do not tell each other of such forms, so with several any entry may have been one.
    pub fn may_have_let_in_a_form(&self) -> bool {
        let Snapshot { view, now } = self.snapshot();
        let is_lately_here = self.form_let_in_at.lock().is_some_and(|at| now < at + view.rules.idle_timeout);
        is_lately_here || (view.nodes > 1 && view.figures.totals.entered > 0)
    }

    /// The shop has ended the token's turn, as far as this node remembers.
    pub fn was_finished(&self, token: &Token) -> bool {
        self.turns.read().recall(token).end.is_some_and(|end| end.graced)
    }

    /// The token stands for a place in line, or for a turn that only a wait would bring back.
    pub fn is_worth_keeping(&self, token: &Token) -> bool {
        let Snapshot { view, now } = self.snapshot();
        let is_void = view.is_reset(token.number) || self.has_ended(token) || now >= token.expires_at;
        let has_line = view.figures.waiting > 0 || view.is_paused();
        !is_void && (token.score.is_some() || has_line)
    }

    pub(super) fn has_ended(&self, token: &Token) -> bool {
        self.turns.read().recall(token).end.is_some()
    }
}
