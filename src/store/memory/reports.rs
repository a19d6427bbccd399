//! What nodes report of themselves and of the shop. Mirrors `report.lua`.

use std::collections::{BTreeMap, VecDeque};

use crate::queue::adapt::Adapted;
use crate::queue::traffic::Traffic;
use crate::queue::{Uptime, VisitorId};
use crate::store::tuning::{HISTORY_LENGTH, HISTORY_STEP, NODE_TIMEOUT};
use crate::store::{Report, Reported};

#[derive(Clone, Copy, Debug)]
struct LastReport {
    sequence: u64,
    at: Uptime,
}

#[derive(Clone, Debug, Default)]
pub struct Reports {
    nodes: BTreeMap<VisitorId, LastReport>,
    traffic: Traffic,
    charted_at: Uptime,
    pub history: VecDeque<String>,
    pub adapted: Adapted,
}

impl Reports {
    pub fn add(&mut self, report: &Report, clock: Uptime) -> Reported {
        if self.nodes.get(&report.node).is_none_or(|last| last.sequence < report.sequence) {
            self.traffic = self.traffic.plus(&report.traffic);
            self.nodes.insert(report.node, LastReport { sequence: report.sequence, at: clock });
        }
        self.nodes.retain(|_, last| last.at > clock - NODE_TIMEOUT);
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
        Reported { nodes: self.nodes.keys().copied().collect(), traffic: self.traffic }
    }
}
