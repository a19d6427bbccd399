//! Entering and leaving the state [`Down`](crate::queue::recovery::Phase::Down), and the tickets issued in it.

use super::Room;
use super::decide::{self, Door};
use super::outcome::{Newcomer, Outcome, State};
use super::view::Outage;
use crate::queue::Number;
use crate::queue::trickle::{Due, Promises, Trickle};
use crate::store::StoreError;

/// What this node has given to newcomers by itself.
#[derive(Default)]
pub struct OutageTickets {
    promises: Promises,
    last_number: Number,
}

impl Room {
    /// Logs once for an outage, and again only if it turns into one that needs the operator.
    pub fn begin_outage(&self, error: &StoreError) {
        if matches!(error, StoreError::OutOfMemory | StoreError::Outdated(_)) {
            return;
        }
        let is_news = |outage: &Outage| {
            let needs_operator = matches!(error, StoreError::Denied(_) | StoreError::Newer(_));
            outage.cause.as_ref().is_none_or(|cause| needs_operator && cause != error)
        };
        if !self.view.load().outage.as_ref().is_none_or(is_news) {
            return;
        }
        self.outbox.note_backlog();
        self.edit_view(|view| {
            let outage = view.outage.get_or_insert_with(|| Outage::since(self.now()));
            if is_news(outage) && self.fleet.should_log_outage(&self.name) {
                tracing::error!(
                    room = self.name,
                    "the store is down: {error}. Places and passes are kept, and `store.when_down` applies"
                );
                outage.was_logged = true;
            }
            outage.cause = Some(error.clone());
        });
    }

    pub(super) fn end_outage(&self) {
        let outage = self.edit_view(|view| view.outage.take());
        if let Some(outage) = outage.filter(|outage| outage.was_logged) {
            let lasted = (self.now() - outage.since).seconds();
            tracing::info!(room = self.name, "the store is back after {lasted:.1} s");
        }
        self.outbox.wake_senders();
    }

    pub(super) fn note_outage_is_ours_alone(&self) {
        let is_news = self.edit_view(|view| {
            view.outage.as_mut().is_some_and(|outage| !std::mem::replace(&mut outage.is_ours_alone, true))
        });
        if is_news {
            tracing::warn!(
                room = self.name,
                "other nodes still reach the store, so this one admits nobody new until it does. Check its link to Redis"
            );
        }
    }

    /// Whether a newcomer would be admitted at once.
    pub fn is_quiet(&self) -> bool {
        let snapshot = self.snapshot();
        let (view, now) = (&snapshot.view, snapshot.now);
        match decide::door(view, now) {
            _ if view.outage.is_none() => view.figures.quiet,
            Door::Shut => false,
            Door::Trickle(trickle) => trickle.called(now) >= view.figures.waiting,
            Door::Open => true,
        }
    }

    /// Issues a ticket from this node's clock. Its first poll after the outage puts it in line.
    pub(super) fn join_without_store(&self, newcomer: Newcomer) -> Outcome {
        let snapshot = self.snapshot();
        let (view, now) = (&snapshot.view, snapshot.now);
        if let Some(state) = view.refusal(now) {
            return state.into();
        }
        let is_full = view.figures.waiting >= view.rules.line_limit(now, view.figures.sold);
        let mut issued = self.outage_tickets.lock();
        let (due, position) = match decide::door(view, now) {
            Door::Open => (Due::At(now), 1),
            _ if is_full => return State::Full.into(),
            Door::Trickle(trickle) => trickle.promise(&mut issued.promises, now),
            Door::Shut => Trickle { free: Some(0), ..view.trickle() }.promise(&mut issued.promises, now),
        };
        let last_of_store = view.seen.data.map(|version| version.last).unwrap_or_default();
        let number = issued.last_number.max(last_of_store).next(now);
        issued.last_number = number;
        drop(issued);

        let token = newcomer.token(number);
        let facts = self.facts(&snapshot, &token);
        self.carry_out(decide::newcomer_without_store(&facts, &newcomer, token, due, position))
    }
}
