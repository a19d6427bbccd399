//! Chance that follows from a seed.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

pub struct Dice(StdRng);

impl Dice {
    /// Each `purpose` has throws of its own, so a new feature leaves what a seed draws of the others as it was.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(StdRng::from_seed(Sha256::digest(format!("{seed} {purpose}")).into()))
    }

    pub fn chance(&mut self, chance: f64) -> bool {
        self.0.random_bool(chance)
    }

    /// In hundredths, which are easier to read.
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        (self.0.random_range(low..=high) * 100.0).round() / 100.0
    }

    pub fn count(&mut self, least: u64, most: u64) -> u64 {
        self.0.random_range(least..=most)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())].clone()
    }
}
