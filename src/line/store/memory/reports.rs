//! What nodes report of themselves and of the shop. Mirrors `report.lua`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::persist::{Queue, persistent};
use crate::line::model::adapt::Adapted;
use crate::line::model::counts::Counts;
use crate::line::model::sources::Summary;
use crate::line::model::traffic::{Traffic, Unanswered};
use crate::line::model::{NodeId, Timestamp, Uptime};
use crate::line::store::tuning::{HISTORY_LENGTH, HISTORY_STEP, MAX_SUMMARIES, NODE_TIMEOUT};
use crate::line::store::{Checks, Report, Reported};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LastReport {
    sequence: u64,
    at: Uptime,
    unanswered: Unanswered,
}

persistent! {
    #[derive(Clone, Debug, Default)]
    pub struct Reports {
        pub nodes: BTreeMap<NodeId, LastReport>,
        traffic: Traffic,
        checks: Checks,
        pub sources: BTreeMap<NodeId, Summary>,
        charted_at: Uptime,
        pub history: Queue<String>,
        pub adapted: Adapted,
    }
}

impl Reports {
    pub fn is_first_hearing_of(&self, report: &Report) -> bool {
        self.nodes.get(&report.node).is_none_or(|last| last.sequence < report.sequence)
    }

    /// The answer has no counts, which belong to the sale.
    pub fn add(&mut self, report: &Report, clock: Uptime, now: Timestamp) -> Reported {
        let last_sequence = self.nodes.get(&report.node).map(|last| last.sequence);
        if self.is_first_hearing_of(report) {
            self.traffic = self.traffic.plus(&report.traffic);
            self.checks = self.checks.plus(report.checks);
            self.nodes.insert(
                report.node,
                LastReport { sequence: report.sequence, at: clock, unanswered: report.unanswered },
            );
        }
        self.nodes.retain(|_, last| last.at > clock - NODE_TIMEOUT);
        let has_room = self.sources.len() < MAX_SUMMARIES || self.sources.contains_key(&report.node);
        if let Some(summary) = report.sources.as_ref().filter(|_| has_room) {
            self.sources.insert(report.node, summary.clone());
        }
        self.sources.retain(|_, summary| summary.until > now);
        if let Some(adapted) = report.adapted.filter(|_| report.follows == self.adapted.at) {
            self.adapted = adapted;
        }
        if let Some(point) = report.point.as_ref().filter(|_| clock >= self.charted_at + HISTORY_STEP) {
            self.charted_at = clock;
            self.history.push_back(point.clone());
            if self.history.len() > HISTORY_LENGTH {
                self.history.pop_front();
            }
        }
        Reported {
            last_sequence,
            nodes: self.nodes.keys().copied().collect(),
            traffic: self.traffic,
            checks: self.checks,
            counts: Counts::default(),
            unanswered: self
                .nodes
                .values()
                .map(|last| last.unanswered)
                .fold(Unanswered::default(), Unanswered::plus),
            sources: self.sources.values().cloned().collect(),
        }
    }
}
