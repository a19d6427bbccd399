//! How long visitors waited, in a few hundred buckets however many they were.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Span;

/// `store/redis/lua/records.lua` has the same buckets. A bucket's middle is within 2.2% or 3 ms of all in it.
pub const WAIT_UNIT: Span = Span::millis(100);
pub const BUCKETS_PER_DOUBLING: u32 = 16;

/// Bucket 0 is for those who did not wait at all.
pub fn bucket(wait: Span) -> u32 {
    let doublings = (1.0 + wait.max(Span::ZERO).ratio(WAIT_UNIT)).ln() / std::f64::consts::LN_2;
    (doublings * f64::from(BUCKETS_PER_DOUBLING)).ceil() as u32
}

fn middle(bucket: u32) -> Span {
    let doublings = (f64::from(bucket) - 0.5).max(0.0) / f64::from(BUCKETS_PER_DOUBLING);
    Span::from_seconds(WAIT_UNIT.seconds() * (doublings.exp2() - 1.0))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits(BTreeMap<u32, u64>);

impl Waits {
    pub fn add(&mut self, bucket: u32, visitors: u64) {
        *self.0.entry(bucket).or_default() += visitors;
    }

    pub fn visitors(&self) -> u64 {
        self.0.values().sum()
    }

    /// The wait that this share of the visitors stayed within. None if there were none.
    pub fn percentile(&self, percent: u64) -> Option<Span> {
        let (wanted, mut passed) = ((self.visitors() * percent).div_ceil(100).max(1), 0);
        let reaches_it = |(_, visitors): &(&u32, &u64)| {
            passed += **visitors;
            passed >= wanted
        };
        self.0.iter().find(reaches_it).map(|(bucket, _)| middle(*bucket))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_close_from_no_wait_to_a_month() {
        let mut waits = Waits::default();
        assert_eq!(waits.percentile(50), None);
        waits.add(bucket(Span::ZERO), 1);
        (1..100).for_each(|step| waits.add(bucket(Span::secs(step * step * 260)), 1));
        assert_eq!(waits.percentile(1), Some(Span::ZERO));
        for percent in 2..=100 {
            let exact = Span::secs((percent - 1) * (percent - 1) * 260);
            assert!(
                (waits.percentile(percent as u64).unwrap().ratio(exact) - 1.0).abs() < 0.022,
                "{percent}"
            );
        }
    }
}
