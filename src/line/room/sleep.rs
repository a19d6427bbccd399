//! A room with no line and no requests has nothing to tick for. It sleeps, and only polls the store's
//! change marker. While that is unchanged its view is still true, so the first visitor is answered from it at once.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tokio::sync::Notify;

use super::Room;
use super::view::Snapshot;
use crate::line::model::recovery::Phase;
use crate::line::model::traffic::{Traffic, Unanswered};
use crate::line::model::{Span, Timestamp, Window};
use crate::line::store::Survey;

/// With the tick that follows it, news still reaches a sleeping room within the 2 s that are promised.
pub const POLL_FOR_CHANGES_EVERY: Span = Span::millis(750);
/// A sleeping room still ticks this often, to drop old records. Rooms differ by up to as much again.
const NAP: Span = Span::minutes(1);

/// Whether anyone has used the room since the scheduler last looked.
#[derive(Default)]
pub struct Usage {
    used: AtomicBool,
    waker: Notify,
}

impl Usage {
    pub fn note(&self) {
        if !self.used.load(Relaxed) {
            self.used.store(true, Relaxed);
            self.waker.notify_one();
        }
    }
}

impl Room {
    /// Since the last call.
    pub fn was_used(&self) -> bool {
        self.usage.used.swap(false, Relaxed) || !self.open_requests.is_empty() || !self.checkouts.is_empty()
    }

    pub async fn until_used(&self) {
        while !self.usage.used.load(Relaxed) {
            self.usage.waker.notified().await;
        }
    }

    /// Puts the room to sleep, unless its state changes by itself. Returns when it must tick again.
    pub fn try_to_sleep(&self) -> Option<Timestamp> {
        let Snapshot { view, now } = self.snapshot();
        let (figures, rules) = (&view.figures, &view.rules);
        let is_shut = view.is_paused()
            || rules.window(figures.now) != Window::Open
            || view.free_places() == Some(0)
            || view.free_items() == Some(0);
        // A room that is neither is waiting for its budget to fill.
        let is_settled = figures.quiet || is_shut;
        let is_recovering = view.is_rebuilding() || matches!(view.phase(), Phase::Down | Phase::Settling);
        // A node of the first release is on no roster, and changes things without a pulse.
        let knows_every_node = view.reporters.iter().all(|node| self.fleet.lists(node));
        let is_empty = figures.waiting == 0 && figures.cooling == 0;
        if !is_empty || !is_settled || is_recovering || view.is_slowed() || !knows_every_node {
            return None;
        }
        let openings = rules.lines.iter().filter_map(|line| rules.opening(*line));
        let upcoming = openings.chain(rules.closes_at).filter(|at| *at > figures.now);
        // Rooms that fall asleep together must not all tick together.
        let nap_ends = now + NAP + Span::from_seconds(NAP.seconds() * rand::random::<f64>());
        self.note_nothing_happened(now);
        upcoming.chain(figures.next_deadline).chain([nap_ends]).min()
    }

    /// Returns whether the room may sleep on.
    pub async fn poll_for_changes(&self) -> bool {
        let view = self.view.load_full();
        let change_marker = async {
            if view.outage.is_some() {
                self.store.connect().await?;
            }
            self.store.change_marker().await
        };
        match change_marker.await {
            Err(error) => {
                self.begin_outage(&error);
                true
            }
            Ok(change_marker) if change_marker != view.figures.change_marker => false,
            // Other nodes may have extended turns meanwhile, and must be given time to say so.
            Ok(_) if view.outage.is_some() && view.figures.active + view.figures.staff > 0 => false,
            Ok(_) => {
                if view.outage.is_some() {
                    self.end_outage();
                }
                self.note_nothing_happened(self.now());
                true
            }
        }
    }

    /// Brings the view up to date, as a tick and a survey would have.
    fn note_nothing_happened(&self, now: Timestamp) {
        self.edit_view(|view| {
            view.slept_until = Some(now + POLL_FOR_CHANGES_EVERY);
            view.figures.now = now;
            let (last, active) = (view.seen.data.map(|version| version.last), view.figures.active);
            view.survey = last.map(|last| Survey { at: now, last, active, lines: Vec::new() }.into());
            (view.recent, view.unanswered) = (Traffic::default(), Unanswered::default());
            view.reporters = view.reporters.iter().copied().filter(|node| self.fleet.lists(node)).collect();
            view.nodes = self.fleet.count(&view.reporters);
        });
    }
}
