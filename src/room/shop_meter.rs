//! Counts the shop's answers to one room's admitted requests.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use crate::queue::Span;
use crate::queue::traffic::{self, BUCKETS, Traffic};

#[derive(Default)]
pub struct ShopMeter {
    latencies: [AtomicU64; BUCKETS],
    total_micros: AtomicI64,
    errors: AtomicU64,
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

    pub fn total_latency(&self) -> Span {
        Span::micros(self.total_micros.load(Relaxed))
    }
}
