//! Entering and leaving the state [`Down`](crate::line::model::recovery::Phase::Down), and the tickets issued in it.

use std::collections::BTreeMap;

use super::Room;
use super::decide::{self, Door};
use super::outcome::{Newcomer, Outcome, State};
use super::view::{Interval, Outage};
use crate::line::model::counts::Count;
use crate::line::model::trickle::{Due, Promises, Trickle};
use crate::line::model::{LineId, Number, Timestamp};
use crate::line::store::StoreError;

/// More than a room can have.
const MAX_OPENINGS: usize = 32;

/// What this node has given to newcomers by itself.
#[derive(Default)]
pub struct OutageTickets {
    /// By when they trickle from. Lanes that have opened share one rate, and so one entry.
    promises: BTreeMap<Timestamp, Promises>,
    last_number: Number,
}

impl OutageTickets {
    fn promise(&mut self, trickle: Trickle, now: Timestamp) -> (Due, u64) {
        // With a store that is only slow, each new survey starts another.
        if self.promises.len() > MAX_OPENINGS {
            self.promises.pop_first();
        }
        trickle.promise(self.promises.entry(trickle.since).or_default(), now)
    }
}

impl Room {
    /// Logs once for an outage, and again only if it turns into one that needs the operator.
    pub fn begin_outage(&self, error: &StoreError) {
        if matches!(error, StoreError::OutOfMemory | StoreError::Outdated(_)) {
            return;
        }
        self.ticking.note_failure(self.now());
        let is_news = |outage: &Outage| {
            outage.cause.as_ref().is_none_or(|cause| match error {
                StoreError::Denied(_) | StoreError::Newer(_) => cause != error,
                // Its text may differ with each server that is tried.
                StoreError::Misconfigured(_) => !matches!(cause, StoreError::Misconfigured(_)),
                _ => false,
            })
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
        let outage = self.edit_view(|view| {
            let outage = view.outage.take();
            if let Some(Outage { since, cause: Some(_), .. }) = outage {
                view.last_outage = Some(Interval { from: since, until: self.now() });
            }
            outage
        });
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

    /// Whether a newcomer with no invitation would be admitted at once.
    pub fn is_quiet(&self) -> bool {
        let snapshot = self.snapshot();
        let (view, now) = (&snapshot.view, snapshot.now);
        match decide::door(view, LineId::ORDINARY, now) {
            _ if view.rules.invite_only => false,
            _ if view.outage.is_none() => view.figures.quiet,
            Door::Shut => false,
            Door::Trickle(trickle) => trickle.called(now) >= view.waiting_in_opened(now),
            Door::Open => true,
        }
    }

    /// Issues a ticket from this node's clock. Its first poll after the outage puts it in line.
    pub(super) fn join_without_store(&self, mut newcomer: Newcomer) -> Outcome {
        let snapshot = self.snapshot();
        let (view, now) = (&snapshot.view, snapshot.now);
        if let Some(state) = view.refusal(newcomer.line, now) {
            return state.into();
        }
        let counted = newcomer.origin.zip(view.rules.tickets_per_address);
        if counted.is_some_and(|(origin, allowance)| self.sources.lock().has_had(origin, allowance, now)) {
            newcomer.line = LineId::LAST;
        }
        let line = newcomer.line;
        let ahead: u64 = view.rules.lines_ahead(line, now).map(|ahead| view.waiting_in(ahead)).sum();
        let is_full = ahead + view.waiting_in(line) >= view.rules.line_limit(line, now, view.figures.sold);
        let mut issued = self.outage_tickets.lock();
        let (due, total) = match decide::door(view, line, now) {
            // Only the store can reserve an item.
            _ if line == LineId::STAFF && view.rules.stock.is_some() => return State::Full.into(),
            _ if line == LineId::STAFF => (Due::At(now), 1),
            Door::Open => (Due::At(now), 1),
            _ if is_full => return State::Full.into(),
            Door::Trickle(trickle) => issued.promise(trickle, now),
            Door::Shut => issued.promise(Trickle { free: Some(0), ..view.trickle(line, now) }, now),
        };
        let in_line = total.saturating_sub(view.surveyed_ahead(line, now)).max(1);
        let last_of_store = view.seen.data.map(|version| version.last).unwrap_or_default();
        let number = issued.last_number.max(last_of_store).next(now);
        issued.last_number = number;
        drop(issued);

        let token = newcomer.token(number);
        let facts = self.facts(&snapshot, &token);
        let outcome = self.carry_out(decide::newcomer_without_store(&facts, &newcomer, token, due, in_line));
        // The store counts the arrival of someone who has walked in when it hears of their turn.
        if outcome.token.as_ref().is_some_and(|token| token.taken_at() != Some(number.time())) {
            self.counts.lock().add(Count::Arrived(line), 1);
        }
        outcome
    }
}
