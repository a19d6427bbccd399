//! The counts of a whole sale. A store that loses its data counts again from nothing, so there may be several runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::line::model::Timestamp;
use crate::line::model::counts::{Count, Counts};

/// Past this, the second run is folded into the first.
const MAX_RUNS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tallies {
    /// By when each began.
    runs: BTreeMap<Timestamp, Counts>,
    /// Runs that began up to then are part of the first.
    folded_up_to: Option<Timestamp>,
}

impl Tallies {
    /// Any reading of any run, in any order.
    pub fn take_in(&mut self, reading: &Counts) {
        let Some(since) = reading.time(Count::Since) else { return };
        if self.is_folded(since) {
            return;
        }
        self.runs.entry(since).or_default().catch_up_with(reading);
        if self.runs.len() > MAX_RUNS
            && let Some(second) = self.runs.keys().nth(1).copied()
            && let (Some(counts), Some(first)) = (self.runs.remove(&second), self.runs.values_mut().next())
        {
            first.add_all(&counts);
            self.folded_up_to = Some(second);
        }
    }

    fn is_folded(&self, since: Timestamp) -> bool {
        self.folded_up_to.is_some_and(|up_to| since <= up_to)
    }

    pub fn merged_with(self, other: &Self) -> Self {
        let (mut more_folded, less_folded) = if other.folded_up_to > self.folded_up_to {
            (other.clone(), &self)
        } else {
            (self.clone(), other)
        };
        less_folded.runs.values().for_each(|run| more_folded.take_in(run));
        more_folded
    }

    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.runs.values().for_each(|run| total.add_all(run));
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::model::LineId;

    fn reading(run: i64, arrived: u64) -> Counts {
        let mut counts = Counts::default();
        counts.set_time(Count::Since, Timestamp::from_micros(run));
        counts.add(Count::Arrived(LineId::ORDINARY), arrived);
        counts
    }

    #[test]
    fn a_hundred_losses_take_bounded_space_and_a_stale_copy_counts_nothing_twice() {
        let (mut tallies, mut stale) = (Tallies::default(), Tallies::default());
        for run in 1..=100 {
            [3, 10, 7].into_iter().for_each(|arrived| tallies.take_in(&reading(run, arrived)));
            if run % 30 == 0 {
                stale = tallies.clone();
            }
            assert_eq!(stale.clone().merged_with(&tallies), tallies);
            assert_eq!(tallies.clone().merged_with(&stale), tallies);
        }
        assert_eq!((tallies.total().visits(None).arrived, tallies.runs.len()), (1000, MAX_RUNS));
    }
}
