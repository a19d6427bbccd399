//! Tickets: where they stand, and keeping them alive.

use std::sync::atomic::Ordering::Relaxed;

use super::{Moment, Outcome, Purpose, State, View};
use crate::queue::{Early, HOUR, Micros, Window, micros, seconds};
use crate::store::Place;
use crate::token::{Progress, Stage, Token};

/// Up to here the store is asked, so that the position is exact and a turn is seen at once.
const FRONT: u64 = 100;
/// An estimate lengthens a ticket's life by no more than this.
const LONGEST_WAIT: Micros = 24 * HOUR;

impl Token {
    /// A pass whose turn was missed stands at the front.
    pub fn progress(&self) -> Progress {
        match self.stage {
            Stage::Ticket(progress) => progress,
            _ => Progress { lowest: Some(1), ..Progress::default() },
        }
    }

    /// It has not come back since it was issued, so its lease is the short one.
    pub fn is_fresh(&self) -> bool {
        self.reported_at <= self.number
    }
}

impl Moment<'_> {
    /// Why no ticket can lead to a turn any more.
    pub(super) fn final_state(&self) -> Option<State> {
        let View { rules, figures, .. } = &**self.view;
        if rules.window(self.now) == Window::Closed {
            return Some(State::Closed);
        }
        (rules.unsold(figures.sold) == Some(0)).then_some(State::SoldOut)
    }

    /// Positions are secret until the opening.
    pub(super) fn is_drawing(&self) -> bool {
        self.view.rules.early == Early::Lottery && self.view.rules.window(self.now) == Window::Before
    }

    /// The store's line has gaps, so its positions are too good to be true.
    fn is_rebuilding(&self, token: &Token) -> bool {
        let View { rules, figures, .. } = &**self.view;
        figures.rebuilding
            || (self.predates_data(token) && self.now < figures.known.born + rules.absent_after)
    }

    /// The position as the rank index has it or, for a ticket that is newer, as it was last told.
    pub(super) fn indexed_position(&self, token: &Token, score: Micros) -> u64 {
        let index = &self.view.index;
        match token.progress() {
            Progress { lowest: Some(lowest), .. } if score > index.last => lowest,
            _ if score > index.last => self.view.figures.waiting.max(1),
            _ => index.position(score),
        }
    }

    pub(super) fn recall_ticket(&self, token: &Token, score: Micros, purpose: Purpose) -> Option<Outcome> {
        if let Some(state) = self.final_state() {
            return Some(state.into());
        }
        let mut position = self.indexed_position(token, score);
        let mut near = position <= FRONT;
        if self.is_rebuilding(token) {
            let told = token.progress().lowest.unwrap_or(position);
            let index_is_older = self.view.index.at < self.view.figures.repaired_at;
            position =
                if index_is_older && !self.view.index.samples.is_empty() { position.min(told) } else { told };
            near = false;
        }
        if purpose == Purpose::Watch {
            return Some(self.waiting(token.clone(), position, false));
        }
        if (near || score <= self.view.figures.frontier) && !self.is_drawing() {
            return None;
        }
        let due = token.is_fresh() || self.is_due(token, self.view.rules.renew_ticket_after());
        if due && self.room.outbox.beat(Place(token.id, token.number, Some(score))) {
            let reported_at = self.now.max(token.number + 1);
            return Some(self.waiting(Token { reported_at, ..token.clone() }, position, true));
        }
        // A page with no script has only its ticket to remember the lowest position by.
        let moved_up = token.progress().lowest.is_none_or(|lowest| position < lowest);
        Some(self.waiting(
            token.clone(),
            position,
            purpose == Purpose::Enter && moved_up && !self.is_drawing(),
        ))
    }

    /// For a position that the store has just given.
    pub(super) fn placed(&self, token: Token, position: u64, joining: bool) -> Outcome {
        if let Some(state) = self.final_state() {
            return state.into();
        }
        let position = match token.progress().lowest {
            _ if !self.is_rebuilding(&token) => position,
            Some(told) if !joining => told,
            _ => position.max(self.view.index.waiting() + 1),
        };
        self.waiting(token, position, true)
    }

    /// The outcome for a visitor at `position`. With `renew`, the ticket is issued again.
    pub(super) fn waiting(&self, mut token: Token, position: u64, renew: bool) -> Outcome {
        let rules = &self.view.rules;
        let drawing = self.is_drawing();
        let start = rules.opens_at.unwrap_or(0).max(self.now);
        // In a draw any ticket may be last, and its life must not give its place away.
        let wait = self.view.wait(if drawing { self.view.figures.waiting.max(1) } else { position }, start);
        if renew {
            let lifetime = wait.map_or(0, micros).min(LONGEST_WAIT) + rules.keep_place;
            self.room.lifetime.fetch_max(start + lifetime - self.now, Relaxed);
            token.expires_at = token.expires_at.max(start + lifetime);
            let mut progress = token.progress();
            if !drawing {
                progress.first = progress.first.or(Some(position));
                progress.lowest = Some(progress.lowest.map_or(position, |lowest| lowest.min(position)));
            }
            token.stage = Stage::Ticket(progress);
        }
        Outcome {
            state: if start > self.now { State::Early } else { State::Waiting },
            token: Some(token),
            issued: renew,
            position: (!drawing).then_some(position),
            eta: wait.filter(|_| !drawing).map(|wait| wait + seconds(start - self.now)),
            in_grace: false,
        }
    }
}
