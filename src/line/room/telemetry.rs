//! What this node counts of a room, for the operator and for `adapt`. The survey takes it to the store.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::line::model::counts::Counts;
use crate::line::model::sources::Sources;
use crate::line::model::traffic::{self, BUCKETS, Traffic, Unanswered};
use crate::line::model::{Span, Timestamp};
use crate::line::store::Checks;

const RECENT: Span = Span::secs(5);

#[derive(Default)]
pub struct Telemetry {
    pub shop: ShopMeter,
    pub(super) sources: Mutex<Sources>,
    /// What no step of the store has counted.
    pub(super) counts: Mutex<Counts>,
    checks: Mutex<Checks>,
}

impl Telemetry {
    pub fn count_checks(&self, checks: Checks) {
        let mut total = self.checks.lock();
        *total = total.plus(checks);
    }

    /// On this node.
    pub fn checks(&self) -> Checks {
        *self.checks.lock()
    }
}

/// The shop's answers to admitted requests.
#[derive(Default)]
pub struct ShopMeter {
    latencies: [AtomicU64; BUCKETS],
    total_micros: AtomicI64,
    errors: AtomicU64,
    /// The totals at each recent survey, whether or not it reached the store.
    readings: Mutex<VecDeque<(Timestamp, Traffic)>>,
}

pub struct ShopHealth {
    /// The answers of the last few seconds.
    pub recent: Traffic,
    pub unanswered: Unanswered,
    /// Without the store, a node knows only of its own requests.
    pub is_of_all_nodes: bool,
}

impl ShopMeter {
    pub(super) fn record(&self, latency: Span, failed: bool) {
        self.latencies[traffic::bucket(latency)].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(latency.as_micros(), Relaxed);
        if failed {
            self.errors.fetch_add(1, Relaxed);
        }
    }

    pub fn traffic(&self) -> Traffic {
        let latencies = std::array::from_fn(|bucket| self.latencies[bucket].load(Relaxed));
        Traffic { errors: self.errors.load(Relaxed), latencies }
    }

    pub(super) fn take_reading(&self, now: Timestamp) {
        let mut readings = self.readings.lock();
        readings.retain(|(at, _)| *at > now - RECENT);
        readings.push_back((now, self.traffic()));
    }

    pub(super) fn recent(&self, now: Timestamp) -> Traffic {
        let readings = self.readings.lock();
        let oldest = readings.iter().find(|(at, _)| *at > now - RECENT);
        oldest.map_or_else(Traffic::default, |(_, earlier)| self.traffic().since(earlier))
    }

    pub fn total_latency(&self) -> Span {
        Span::micros(self.total_micros.load(Relaxed))
    }
}
