//! The once-a-second exchange with the store: this node's traffic goes up, and the rank index comes down.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::queue::adapt::{self, Adapted};
use crate::queue::estimate::{FlowMeter, Reading, Totals};
use crate::queue::traffic::{self, Traffic};
use crate::queue::{MILLISECOND, Micros, SECOND, VisitorId, Window, seconds};
use crate::room::{Room, View};
use crate::store::{Report, Stored};

const SURVEY_EVERY: Micros = 950 * MILLISECOND;
/// The shop's latency and errors are shown over this many surveys.
const RECENT: usize = 4;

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
}

impl Point {
    pub fn of(view: &View) -> Self {
        Self {
            at: seconds(view.figures.now),
            waiting: view.figures.waiting,
            active: view.figures.active,
            totals: view.figures.totals,
            target_per_second: view.rate.map(|rate| if view.is_paused() { 0.0 } else { rate.over(SECOND) }),
            p95_seconds: view.recent.p95(),
            error_share: view.recent.error_share(),
        }
    }
}

pub struct Surveyor {
    node: VisitorId,
    sequence: u64,
    surveyed_at: Micros,
    /// This node's traffic that the store has.
    reported: Traffic,
    /// The fleet's running total at each recent survey.
    totals: VecDeque<(Micros, Traffic)>,
    /// That total when the rate was last adapted, and the time of that step.
    at_last_step: (Micros, Traffic),
    meter: FlowMeter,
    /// The index is from before a loss of data, and is better than one of a half-rebuilt line.
    keeps_index: bool,
}

impl Default for Surveyor {
    fn default() -> Self {
        Self {
            node: VisitorId::random(),
            sequence: 0,
            surveyed_at: 0,
            reported: Traffic::default(),
            totals: VecDeque::new(),
            at_last_step: (-1, Traffic::default()),
            meter: FlowMeter::default(),
            keeps_index: false,
        }
    }
}

impl Surveyor {
    pub fn is_due(&self, now: Micros) -> bool {
        (now - self.surveyed_at).abs() >= SURVEY_EVERY
    }

    /// Starts measuring afresh after an outage.
    pub fn resume(&mut self, lost: bool) {
        self.keeps_index |= lost;
        self.meter.clear();
        self.totals.clear();
        self.at_last_step.0 = -1;
    }

    pub async fn survey(&mut self, room: &Room, view: &mut View) -> Stored<()> {
        let traffic = room.traffic();
        let report = Report {
            node: self.node,
            sequence: self.sequence,
            traffic: traffic.since(&self.reported),
            adapted: self.next_rate(room),
            follows: view.figures.adapted.at,
            point: serde_json::to_string(&Point::of(view)).ok(),
        };
        let survey = room.store.survey(view.call(), &report).await?;
        let at = survey.index.at;
        (self.sequence, self.reported, self.surveyed_at) = (self.sequence + 1, traffic, at);

        if self.totals.len() > RECENT {
            self.totals.pop_front();
        }
        let (since, earlier) = self.totals.front().copied().unwrap_or((at, survey.traffic));
        (view.recent, view.recent_span, view.nodes) =
            (survey.traffic.since(&earlier), at - since, survey.nodes);
        if self.at_last_step.0 != view.figures.adapted.at {
            // The step was taken from the total before this one.
            let total = self.totals.iter().rev().nth(1).map_or(survey.traffic, |(_, total)| *total);
            self.at_last_step = (view.figures.adapted.at, total);
        }
        self.totals.push_back((at, survey.traffic));

        self.keeps_index &= view.figures.rebuilding;
        if !self.keeps_index {
            view.index = Arc::new(survey.index);
        }
        self.measure_flow(view);
        Ok(())
    }

    fn measure_flow(&mut self, view: &mut View) {
        let figures = &view.figures;
        if view.is_paused() || figures.rebuilding || view.rules.window(figures.now) != Window::Open {
            self.meter.clear();
        }
        let (at, waiting, active, totals) = (figures.now, figures.waiting, figures.active, figures.totals);
        view.flow =
            self.meter.read(Reading { at, waiting, active, free: view.free_places(), totals }, view.rate);
    }

    /// The rate controller's next step, if one is due. Any node may propose it, and the first wins.
    fn next_rate(&self, room: &Room) -> Option<Adapted> {
        let moment = room.moment();
        let (adapt, ceiling) = (moment.view.settings.adapt?, moment.view.rules.admit?);
        let state = moment.view.figures.adapted;
        if self.at_last_step.0 != state.at || moment.now - state.at < adapt::PERIOD - SURVEY_EVERY / 4 {
            return None;
        }
        let mut traffic = self.totals.back()?.1.since(&self.at_last_step.1);
        // A shop that has stopped answering must not look healthy.
        for wait in moment.overdue_answers(adapt.target_latency) {
            traffic.latencies[traffic::bucket(wait)] += 1;
        }
        let enough =
            traffic.requests() >= adapt::ENOUGH_REQUESTS || moment.now - state.at >= 5 * adapt::PERIOD;
        enough.then(|| adapt.step(state, ceiling, &traffic, moment.now))
    }
}
