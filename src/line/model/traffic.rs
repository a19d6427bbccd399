//! The shop's answers, counted by latency, in a form that adds up across nodes.

use serde::{Deserialize, Serialize};

use super::Span;

pub const BUCKETS: usize = 32;
const FIRST_BOUND: Span = Span::millis(2);

/// The upper bound of a bucket, in seconds: from 2 ms, doubling every second bucket. The last has none.
pub fn bound(bucket: usize) -> f64 {
    FIRST_BOUND.seconds() * (bucket as f64 / 2.0).exp2()
}

pub fn bucket(latency: Span) -> usize {
    if latency <= FIRST_BOUND {
        return 0;
    }
    ((2.0 * latency.ratio(FIRST_BOUND).log2()).ceil() as usize).min(BUCKETS - 1)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Traffic {
    /// Answers with a 5xx status.
    pub errors: u64,
    pub latencies: [u64; BUCKETS],
}

impl Traffic {
    pub fn requests(&self) -> u64 {
        self.latencies.iter().sum()
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn since(&self, earlier: &Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            errors: operation(self.errors, other.errors),
            latencies: std::array::from_fn(|bucket| {
                operation(self.latencies[bucket], other.latencies[bucket])
            }),
        }
    }

    pub fn error_share(&self) -> f64 {
        self.errors as f64 / self.requests().max(1) as f64
    }

    /// The 95th percentile in seconds, if there were any requests.
    pub fn p95(&self) -> Option<f64> {
        self.percentile(95)
    }

    pub fn percentile(&self, percent: u8) -> Option<f64> {
        let mut below = self.requests() as f64 * (f64::from(percent) / 100.0);
        for (bucket, &count) in self.latencies.iter().enumerate() {
            if count > 0 && count as f64 >= below {
                return Some(bound(bucket) * ((below / count as f64 - 1.0) / 2.0).exp2());
            }
            below -= count as f64;
        }
        None
    }
}

/// The requests that the shop has had for longer than [`Unanswered::AFTER`], and has not begun to answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unanswered {
    pub requests: u64,
    pub longest: Span,
}

impl Unanswered {
    pub const AFTER: Span = Span::secs(2);

    pub fn plus(self, other: Self) -> Self {
        Self { requests: self.requests + other.requests, longest: self.longest.max(other.longest) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_is_close_to_the_true_one() {
        let mut traffic = Traffic::default();
        assert_eq!(traffic.p95(), None);
        (1..=1000).for_each(|ms| traffic.latencies[bucket(Span::millis(ms))] += 1);
        assert!((traffic.p95().unwrap() - 0.95).abs() < 0.05);
    }
}
