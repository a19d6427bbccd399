//! A sparse map from score to position, from which a node answers polls without the store.

use serde::Deserialize;

use super::Score;

/// Every position up to this one is sampled.
pub const EXACT: u64 = 128;

/// The positions to sample in a line of `waiting`. Past [`EXACT`] they are under 2% apart, which
/// bounds the error. `store/redis/lua/steps/survey.lua` takes the same ones.
pub fn sampled_positions(waiting: u64) -> impl Iterator<Item = u64> {
    std::iter::successors((waiting > 0).then_some(1), move |&position| {
        let step = if position < EXACT { 1 } else { position / 52 };
        (position < waiting).then(|| (position + step).min(waiting))
    })
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct RankIndex {
    /// Score and position, in line order.
    samples: Vec<(Score, u64)>,
}

impl RankIndex {
    pub fn new(samples: Vec<(Score, u64)>) -> Self {
        Self { samples }
    }

    pub fn waiting(&self) -> u64 {
        self.samples.last().map_or(0, |&(_, position)| position)
    }

    /// Only certain in the first [`EXACT`].
    pub fn contains(&self, score: Score) -> bool {
        self.samples.binary_search_by_key(&score, |&(sampled, _)| sampled).is_ok()
    }

    /// How many stand at this score or ahead of it.
    pub fn up_to(&self, score: Score) -> u64 {
        self.position(score) - u64::from(!self.contains(score))
    }

    /// Where a ticket with this score stands, or would stand if it were put back. 1 is next.
    pub fn position(&self, score: Score) -> u64 {
        let after = self.samples.partition_point(|&(sampled, _)| sampled < score);
        let ahead = after.checked_sub(1).and_then(|before| self.samples.get(before));
        match (ahead, self.samples.get(after)) {
            (None, _) => 1,
            (Some(&(_, last)), None) => last + 1,
            (Some(&(low_score, low)), Some(&(high_score, high))) => {
                let share = score.share_between(low_score, high_score);
                low + (share * high.saturating_sub(low) as f64).ceil() as u64
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::line::model::{Number, Timestamp};

    #[test]
    fn positions_are_exact_in_front_and_within_two_percent_behind_however_arrivals_bunch() {
        let mut rng = StdRng::seed_from_u64(1);
        let (mut micros, score) = (0, |micros| Score::timed(Number::at(Timestamp::from_micros(micros))));
        let scores: Vec<Score> = (0..200_000)
            .map(|_| {
                micros += if rng.random_bool(0.002) { 60_000_000 } else { 1 };
                score(micros)
            })
            .collect();
        let samples = sampled_positions(200_000).map(|p| (scores[p as usize - 1], p)).collect();
        let index = RankIndex::new(samples);

        for (truth, score) in (1u64..).zip(&scores) {
            let allowed = if truth <= 100 { 0 } else { truth / 50 };
            assert!(index.position(*score).abs_diff(truth) <= allowed, "position {truth}");
        }
        assert_eq!(index.position(score(micros + 1)), 200_001);
    }
}
