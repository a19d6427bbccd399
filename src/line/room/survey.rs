//! The once-a-second exchange with the store: this node's traffic goes up, and the rank indexes come down.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Room;
use super::view::{Snapshot, View};
use crate::line::model::adapt::{self, Adapted};
use crate::line::model::counts::Counts;
use crate::line::model::estimate::{Flow, FlowMeter, Reading, Totals};
use crate::line::model::recovery::Phase;
use crate::line::model::traffic::{self, Traffic};
use crate::line::model::{SECOND, Span, Timestamp, Window};
use crate::line::store::tuning::NODE_TIMEOUT;
use crate::line::store::{Checks, Report, Stored};

/// The shop's latency and errors are shown over this many surveys.
const RECENT: usize = 4;
/// The rate is adapted at the survey that is nearest to the end of its period.
const EARLY_BY: Span = Span::millis(250);

/// One moment in the dashboard's history. The figures are for all nodes.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Point {
    /// Seconds since the Unix epoch.
    pub at: f64,
    pub waiting: u64,
    pub active: u64,
    pub totals: Totals,
    /// The rate in force, in visitors a second.
    pub target_per_second: Option<f64>,
    pub p95_seconds: Option<f64>,
    /// The share of the shop's answers that were 5xx.
    pub error_share: f64,
    /// Requests that the shop has left unanswered for over 2 s.
    #[serde(default)]
    pub unanswered: u64,
    /// The cap and the target in force then.
    pub max_active: Option<u64>,
    pub target_latency_seconds: Option<f64>,
    /// Nodes are reporting what happened in an outage, so `totals` may jump.
    #[serde(default)]
    pub recovering: bool,
}

impl Point {
    pub fn of(view: &View) -> Self {
        let has_just_returned =
            view.last_outage.is_some_and(|outage| view.figures.now < outage.until + 2 * SECOND);
        Self {
            at: view.figures.now.seconds(),
            waiting: view.figures.waiting,
            active: view.figures.active,
            totals: view.figures.totals,
            target_per_second: view.rate.map(|rate| if view.is_paused() { 0.0 } else { rate.over(SECOND) }),
            p95_seconds: view.recent.p95(),
            error_share: view.recent.error_share(),
            unanswered: view.unanswered.requests,
            max_active: view.rules.max_active,
            target_latency_seconds: view.settings.adapt.map(|adapt| adapt.target_latency.seconds()),
            recovering: has_just_returned || matches!(view.phase(), Phase::Down | Phase::Settling),
        }
    }
}

/// The fleet's running total of traffic when the rate was last adapted.
#[derive(Clone, Copy)]
struct LastStep {
    adapted_at: Option<Timestamp>,
    total: Traffic,
}

pub struct Surveyor {
    sequence: u64,
    /// This node's traffic that the store has.
    reported: Traffic,
    reported_checks: Checks,
    reported_counts: Counts,
    /// When this node last reported its busiest addresses: the store's data, and the tickets counted.
    reported_sources: (Option<Timestamp>, u64),
    /// The fleet's running total at each recent survey.
    totals: VecDeque<Traffic>,
    last_step: Option<LastStep>,
    meter: FlowMeter,
}

impl Surveyor {
    pub fn new(now: Timestamp) -> Self {
        Self {
            // A room may be closed and opened again while the store still has its last report.
            sequence: (now.seconds() * 1000.0) as u64,
            reported: Traffic::default(),
            reported_checks: Checks::default(),
            reported_counts: Counts::default(),
            reported_sources: (None, 0),
            totals: VecDeque::new(),
            last_step: None,
            meter: FlowMeter::default(),
        }
    }

    fn start_afresh(&mut self) {
        self.meter.clear();
        self.totals.clear();
        self.last_step = None;
    }

    /// Returns the traffic of the last few surveys.
    fn add_total(&mut self, total: Traffic, adapted_at: Option<Timestamp>) -> Traffic {
        if self.totals.len() > RECENT {
            self.totals.pop_front();
        }
        let recent = total.since(self.totals.front().unwrap_or(&total));
        if self.last_step.is_none_or(|step| step.adapted_at != adapted_at) {
            // The step was taken from the total before the last.
            let total = self.totals.iter().rev().nth(1).copied().unwrap_or(total);
            self.last_step = Some(LastStep { adapted_at, total });
        }
        self.totals.push_back(total);
        recent
    }

    fn measure_flow(&mut self, view: &View) -> Flow {
        let figures = &view.figures;
        let is_open = |line| view.rules.window_of(line, figures.now) == Window::Open;
        if view.is_paused() || view.is_rebuilding() || !view.rules.lines.iter().copied().any(is_open) {
            self.meter.clear();
        }
        let (at, waiting, active, totals) =
            (figures.now, view.waiting_in_opened(figures.now), figures.active, figures.totals);
        self.meter.read(Reading { at, waiting, active, free: view.free_places(), totals }, view.rate)
    }

    /// The rate controller's next step, if one is due. Any node may propose it, and the first wins.
    fn next_rate(&self, room: &Room) -> Option<Adapted> {
        let Snapshot { view, now } = room.snapshot();
        let (adapt, ceiling, state) = (view.settings.adapt?, view.rules.admit?, view.figures.adapted);
        let last_step = self.last_step.filter(|step| step.adapted_at == state.at)?;
        let has_lasted = |span: Span| state.at.is_none_or(|at| now - at >= span);
        if !has_lasted(adapt::PERIOD - EARLY_BY) {
            return None;
        }
        let mut traffic = self.totals.back()?.since(&last_step.total);
        // A shop that has stopped answering must not look healthy.
        for wait in room.open_requests.overdue(adapt.target_latency, now) {
            traffic.latencies[traffic::bucket(wait)] += 1;
        }
        let is_enough = traffic.requests() >= adapt::ENOUGH_REQUESTS || has_lasted(5 * adapt::PERIOD);
        is_enough.then(|| adapt.step(state, ceiling, &traffic, now))
    }
}

impl Room {
    /// Whether a node of the first release serves this room.
    pub fn has_earlier_release(&self) -> bool {
        self.mixed_since.lock().is_some_and(|since| self.now() > since + 2 * NODE_TIMEOUT)
    }

    /// A node of the first release is on no roster. Nor is one that has just started or stopped, so it
    /// has to stay that way.
    fn watch_for_earlier_release(&self) {
        let Snapshot { view, now } = self.snapshot();
        let is_mixed = !view.reporters.iter().all(|node| self.fleet.lists(node));
        let since = *self.mixed_since.lock();
        *self.mixed_since.lock() = is_mixed.then(|| since.unwrap_or(now));
        let has_lanes = view.rules.lines.len() > 1 || view.rules.networks_per_pass.is_some();
        if has_lanes && self.has_earlier_release() && self.fleet.release_warning.is_due() {
            tracing::warn!(
                room = self.name,
                "a node of an earlier release serves this room, and ignores its lanes and its limits by address. Upgrade it"
            );
        }
    }

    /// Waits for the end of a survey. It is for one caller.
    pub async fn until_surveyed(&self) {
        self.surveyed.notified().await;
    }

    /// `after_gap` is for the first since the room slept. A failure starts an outage.
    pub async fn survey(&self, after_gap: bool) {
        self.shop.take_reading(self.now());
        if self.view.load().outage.is_none()
            && let Err(error) = self.try_survey(after_gap).await
        {
            self.begin_outage(&error);
        }
    }

    pub(super) async fn try_survey(&self, after_gap: bool) -> Stored<()> {
        let mut surveyor = self.surveyor.lock().await;
        if after_gap {
            surveyor.start_afresh();
        }
        let (view, traffic) = (self.view.load_full(), self.shop.traffic());
        let (checks, counted) = (self.checks(), (view.born(), self.sources.lock().tickets()));
        let sources =
            if counted == surveyor.reported_sources { None } else { self.sources.lock().summary(self.now()) };
        let mut counts = self.counts.lock().clone();
        counts.add_traffic(&traffic);
        let report = &Report {
            counts: counts.since(&surveyor.reported_counts),
            unanswered: self.open_requests.unanswered(self.now()),
            checks: checks.since(surveyor.reported_checks),
            sources,
            node: self.fleet.node(),
            sequence: surveyor.sequence,
            traffic: traffic.since(&surveyor.reported),
            adapted: surveyor.next_rate(self),
            follows: view.figures.adapted.at,
            point: serde_json::to_string(&Point::of(&view)).ok(),
        };
        let (survey, reported) = tokio::try_join!(
            self.attempt(|view| async move { self.store.survey(view.call()).await }),
            self.attempt(|view| async move { self.store.report(view.call(), report).await }),
        )?;
        (surveyor.sequence, surveyor.reported) = (surveyor.sequence + 1, traffic);
        (surveyor.reported_checks, surveyor.reported_sources) = (checks, counted);
        surveyor.reported_counts = counts;

        let quick_turn = self.turns.read().quick_turn();
        self.edit_view(|view| {
            // A survey from before a loss of data is better than one of a half-rebuilt line.
            let is_from_before =
                view.survey.as_ref().is_some_and(|old| view.figures.recovery.may_have_lost(old.at));
            if !(view.is_rebuilding() && is_from_before) {
                view.survey = Some(Arc::new(survey));
            }
            view.flow = surveyor.measure_flow(view);
            view.recent = surveyor.add_total(reported.traffic, view.figures.adapted.at);
            view.quick_turn = quick_turn;
            view.nodes = self.fleet.count(&reported.nodes);
            view.reporters = reported.nodes.into();
            (view.checks, view.sources) = (reported.checks, reported.sources.into());
            (view.counts, view.unanswered) = (reported.counts.into(), reported.unanswered);
        });
        self.watch_for_earlier_release();
        self.surveyed.notify_one();
        Ok(())
    }
}
