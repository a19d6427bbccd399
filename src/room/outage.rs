//! What a room does while its store is away.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::turns::{Live, Recalled};
use super::{Moment, Newcomer, Outcome, Purpose, State};
use crate::queue::trickle::{Promises, Trickle};
use crate::queue::{Micros, NEVER, Window, seconds};
use crate::store::{Entry, StoreError, Stored, Turn};
use crate::token::{Progress, Stage, Token};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum WhenDown {
    #[default]
    Trickle,
    Hold,
    Open {
        after: Micros,
    },
}

pub struct Outage {
    /// [`NEVER`] while the store is up.
    since: AtomicI64,
    cause: Mutex<Option<StoreError>>,
    promises: Mutex<Promises>,
    last_number: Mutex<Micros>,
}

impl Outage {
    /// A room starts in one, until it has heard from its store.
    pub fn since(now: Micros) -> Self {
        Self {
            since: now.into(),
            cause: None.into(),
            promises: Mutex::default(),
            last_number: Mutex::default(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.since.load(Relaxed) != NEVER
    }

    pub fn cause(&self) -> Option<StoreError> {
        self.cause.lock().clone()
    }

    pub fn check(&self) -> Stored<()> {
        if self.is_on() {
            Err(self.cause().unwrap_or(StoreError::Unavailable("not connected".into())))
        } else {
            Ok(())
        }
    }

    /// Logs once for an outage, and again only if it turns into one that needs the operator.
    pub fn begin(&self, room: &str, error: &StoreError, now: Micros) {
        if *error == StoreError::OutOfMemory {
            return;
        }
        self.since.fetch_min(now, Relaxed);
        let mut cause = self.cause.lock();
        let lasting = matches!(error, StoreError::Denied(_) | StoreError::Newer(_));
        if cause.is_none() || (lasting && cause.as_ref() != Some(error)) {
            tracing::error!(
                room,
                "the store is down: {error}. Places and passes are kept, and `store.when_down` applies"
            );
            *cause = Some(error.clone());
        }
    }

    pub fn end(&self, room: &str, now: Micros) {
        let since = self.since.swap(NEVER, Relaxed);
        if self.cause.lock().take().is_some() {
            tracing::info!(room, "the store is back after {:.1} s", seconds(now - since));
        }
    }
}

/// Who may enter without the store.
enum Door {
    Shut,
    Trickle(Trickle),
    Open,
}

impl Moment<'_> {
    fn door(&self) -> Door {
        let (view, outage) = (&self.view, &self.room.outage);
        let moving =
            !view.is_paused() && view.rules.stock.is_none() && view.rules.window(self.now) == Window::Open;
        if !moving || !outage.is_on() || matches!(*outage.cause.lock(), Some(StoreError::Newer(_))) {
            return Door::Shut;
        }
        match view.settings.when_down {
            WhenDown::Open { after } if self.now - after >= outage.since.load(Relaxed) => Door::Open,
            WhenDown::Hold => Door::Shut,
            // With no index of the whole line, this node cannot tell who is next.
            _ if view.index.at == 0 || view.figures.rebuilding => Door::Shut,
            _ => Door::Trickle(view.trickle()),
        }
    }

    pub(super) fn is_quiet_without_store(&self) -> bool {
        match self.door() {
            Door::Shut => false,
            Door::Trickle(trickle) => trickle.called(self.now) >= self.view.figures.waiting,
            Door::Open => true,
        }
    }

    pub(super) fn without_store(&self, token: &Token, purpose: Purpose) -> Outcome {
        if self.is_pass(token) {
            return self.use_pass(token.clone(), purpose);
        }
        let Recalled { live, noted_at, forgotten, .. } = self.room.turns.read().recall(token);
        let Some(score) = token.score else {
            // The pass has expired, but an open stream may have kept its turn alive.
            let Some(Live::Taken(at)) = live else { return State::Done.into() };
            let until = self.view.rules.pass_end(at, noted_at);
            let turn = Turn { number: token.number, score: None, taken_at: Some(at), until };
            return self.hand_over(token.clone(), turn, purpose);
        };
        if let Some(state) = self.final_state().filter(|_| live.is_none()) {
            return state.into();
        }
        let (position, door) = (self.indexed_position(token, score), self.door());
        let called = if let Door::Trickle(trickle) = &door { trickle.called(self.now) } else { 0 };
        let index = &self.view.index;
        // The ticket was made in this outage, and has been promised a time.
        let due = token.progress().due.filter(|_| token.number > index.at);
        // A ticket behind the frontier that is not in the index may be spent, and only the store knows.
        let in_line = score > self.view.figures.frontier || index.contains(score);
        let enters = match (&door, live) {
            (Door::Open, _) | (_, Some(Live::Taken(_))) | (Door::Trickle(_), Some(Live::Offered)) => true,
            (Door::Trickle(_), None) => due.map_or(in_line && position <= called, |due| due <= self.now),
            (Door::Shut, _) => false,
        };
        if enters {
            return self.use_pass(self.held(token.clone(), self.now + self.view.rules.hold_turn), purpose);
        }
        // Renewing a spent ticket could make it outlive the store's record of it.
        let renew = purpose != Purpose::Watch && (in_line || !forgotten);
        let mut outcome = self.waiting(token.clone(), position.saturating_sub(called).max(1), renew);
        if let Some(renewed) = &mut outcome.token {
            // Its position in the index must stay as it is, since every node subtracts from it.
            renewed.stage = Stage::Ticket(token.progress());
        }
        outcome.eta = outcome.eta.filter(|_| matches!(door, Door::Trickle(_)) || !self.room.outage.is_on());
        outcome
    }

    /// Issues a ticket from this node's clock. Its first poll after the outage puts it in line.
    pub(super) fn join_without_store(&self, newcomer: Newcomer) -> Outcome {
        let (view, outage) = (&self.view, &self.room.outage);
        if let Some(state) = self.refusal() {
            return state.into();
        }
        let (due, position) = match self.door() {
            Door::Open => (self.now, 1),
            _ if view.figures.waiting >= view.rules.line_limit(self.now, view.figures.sold) => {
                return State::Full.into();
            }
            Door::Trickle(trickle) => trickle.promise(&mut outage.promises.lock(), self.now),
            Door::Shut => {
                Trickle { free: Some(0), ..view.trickle() }.promise(&mut outage.promises.lock(), self.now)
            }
        };
        let number = {
            let mut last = outage.last_number.lock();
            *last = self.now.max(*last + 1).max(view.figures.known.last + 1);
            *last
        };
        let (entry, draw) = (newcomer.entry, newcomer.draw.filter(|_| self.is_drawing()));
        let token = Token { number, reported_at: number, ..newcomer.blank_token() };
        if due <= self.now {
            return Outcome::admitted(self.held(token, self.now + view.rules.hold_turn), true);
        }
        if entry == Entry::Once {
            return State::Full.into();
        }
        let told = (!self.is_drawing()).then_some(position);
        let stage = Stage::Ticket(Progress { first: told, lowest: told, due: Some(due) });
        self.without_store(&Token { score: Some(draw.unwrap_or(number)), stage, ..token }, Purpose::Poll)
    }
}
