//! Counts the shop's answers to one room's admitted requests.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Room;
use crate::line::model::traffic::{self, BUCKETS, Traffic, Unanswered};
use crate::line::model::{Span, Timestamp};

const RECENT: Span = Span::secs(5);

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

impl Room {
    pub fn shop_health(&self) -> ShopHealth {
        let (view, now) = (self.view.load(), self.now());
        match view.outage {
            None => ShopHealth { recent: view.recent, unanswered: view.unanswered, is_of_all_nodes: true },
            Some(_) => ShopHealth {
                recent: self.shop.recent(now),
                unanswered: self.open_requests.unanswered(now),
                is_of_all_nodes: false,
            },
        }
    }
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

    fn recent(&self, now: Timestamp) -> Traffic {
        let readings = self.readings.lock();
        let oldest = readings.iter().find(|(at, _)| *at > now - RECENT);
        oldest.map_or_else(Traffic::default, |(_, earlier)| self.traffic().since(earlier))
    }

    pub fn total_latency(&self) -> Span {
        Span::micros(self.total_micros.load(Relaxed))
    }
}
