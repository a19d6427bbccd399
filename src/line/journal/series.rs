//! A sale's course over time, in a few hundred samples. When it is full the one that says least is dropped, so a
//! rush of ten minutes keeps its shape in a room that runs for a year.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::line::model::{SECOND, Span, Timestamp};

const MAX_SAMPLES: usize = 240;
/// Nothing is sampled while nothing changes. After a longer pause, the old values are repeated just before the new.
const PAUSE: Span = Span::secs(10);
const COLUMNS: usize = 7;
/// The columns that share a plot, and so a scale, with their weight. The shop's are noisy, and would take every sample.
const PLOTS: [(Range<usize>, f64); 4] = [(0..2, 1.0), (2..5, 1.0), (5..6, 0.1), (6..7, 0.1)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Timestamp,
    pub waiting: u64,
    pub active: u64,
    /// These three are so far.
    pub arrived: u64,
    pub entered: u64,
    pub sold: u64,
    /// These two are of the last few seconds, and are missing if the shop gave no answer in them.
    pub p95: Option<Span>,
    pub errors_per_mille: Option<u64>,
}

impl Sample {
    fn values(&self) -> [f64; COLUMNS] {
        let (p95, errors) =
            (self.p95.unwrap_or_default().as_micros().unsigned_abs(), self.errors_per_mille.unwrap_or(0));
        [self.waiting, self.active, self.arrived, self.entered, self.sold, p95, errors]
            .map(|value| value as f64)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Series(Vec<Sample>);

impl Series {
    pub fn samples(&self) -> &[Sample] {
        &self.0
    }

    pub fn would_change(&self, sample: &Sample) -> bool {
        self.0.last().map_or([0.0; COLUMNS], Sample::values) != sample.values()
    }

    pub fn add(&mut self, sample: Sample) {
        match self.0.last().copied() {
            Some(last) if sample.at <= last.at => return,
            Some(last) if sample.at < last.at + PAUSE => {}
            last => {
                let before = Sample { p95: None, errors_per_mille: None, ..last.unwrap_or_default() };
                self.0.push(Sample { at: sample.at - SECOND, ..before });
            }
        }
        self.0.push(sample);
        self.thin_out();
    }

    /// Within the time that this one covers, the other has nothing to add.
    pub fn merged_with(self, other: &Self) -> Self {
        let (Some(first), Some(last)) = (self.0.first(), self.0.last()) else { return other.clone() };
        let before = other.0.iter().filter(|sample| sample.at < first.at - SECOND);
        let after = other.0.iter().filter(|sample| sample.at > last.at + SECOND);
        let mut merged = Self(before.chain(&self.0).chain(after).copied().collect());
        merged.thin_out();
        merged
    }

    fn scales(&self) -> [f64; COLUMNS] {
        let mut scales = [0.0; COLUMNS];
        for (columns, weight) in PLOTS {
            let highest_in =
                |sample: &Sample| sample.values()[columns.clone()].iter().copied().fold(1.0, f64::max);
            let highest = self.0.iter().map(highest_in).fold(1.0, f64::max);
            scales[columns].fill(weight / highest);
        }
        scales
    }

    fn thin_out(&mut self) {
        while self.0.len() > MAX_SAMPLES {
            let scales = self.scales();
            let losses = self.0.windows(3).map(|three| loss_without_middle(three, scales)).zip(1..);
            let Some((_, least_telling)) = losses.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
            self.0.remove(least_telling);
        }
    }
}

/// How far the middle one lies from the line between its neighbours.
fn loss_without_middle(three: &[Sample], scales: [f64; COLUMNS]) -> f64 {
    let [before, middle, after] = three else { return 0.0 };
    let share = (middle.at - before.at).ratio(after.at - before.at);
    let (before, middle, after) = (before.values(), middle.values(), after.values());
    let distance = |column: usize| middle[column] - before[column] - share * (after[column] - before[column]);
    (0..COLUMNS).map(|column| distance(column).abs() * scales[column]).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_rush_keeps_its_peak_through_months_of_trickle() {
        let (mut series, start) = (Series::default(), Timestamp::from_micros(1_800_000_000_000_000));
        for step in 0..300_i64 {
            let waiting = (150 - (step - 150).abs()) as u64 * 100;
            series.add(Sample {
                at: start + 2 * step * SECOND,
                waiting,
                arrived: step as u64 * 100,
                ..Sample::default()
            });
        }
        for hour in 1..2000 {
            let (active, arrived) = (hour as u64 % 2, 30_000 + hour as u64);
            series.add(Sample { at: start + Span::hours(hour), active, arrived, ..Sample::default() });
        }
        assert_eq!(series.samples().len(), MAX_SAMPLES);
        assert_eq!(series.samples().iter().map(|sample| sample.waiting).max(), Some(15_000));
        assert_eq!(series.clone().merged_with(&series), series);
    }
}
