//! The rate that the shop's health allows.
//!
//! An overloaded shop piles up work, so latency follows the *sum* of past excess. Cutting by a fixed
//! factor for as long as it is high would overshoot and swing. This is a proportional-integral
//! controller instead: `base` drifts towards what the shop can bear, and the rate in force is `base`
//! scaled by how far health is from the aim right now.

use serde::{Deserialize, Serialize};

use super::traffic::Traffic;
use super::{Span, Timestamp};

/// How often the rate is reconsidered.
pub const PERIOD: Span = Span::secs(2);
/// The controller aims below the target, so that ordinary noise stays under it.
const AIM: f64 = 0.6;
/// This share of 5xx answers counts as much as latency at the aim.
const TOLERATED_ERRORS: f64 = 0.05;
/// Fewer requests than this say nothing about a percentile.
pub const ENOUGH_REQUESTS: u64 = 10;
const PROPORTIONAL: f64 = 0.7;
const INTEGRAL: f64 = 0.1;
/// Relief is trusted less than strain.
const STRAIN_LIMITS: (f64, f64) = (-0.4, 1.5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adapt {
    pub target_latency: Span,
    pub min_admit: u64,
}

/// The controller's state, shared through the store. A rate of None is the ceiling, so a raised `admit` counts at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Adapted {
    pub admit: Option<f64>,
    pub base: Option<f64>,
    /// The log of health against the aim: above 0 is too slow.
    pub strain: f64,
    /// When the last step was taken.
    pub at: Option<Timestamp>,
}

impl Adapt {
    /// One step, from the traffic since the last one. `ceiling` is the room's `admit`.
    pub fn step(&self, state: Adapted, ceiling: u64, traffic: &Traffic, now: Timestamp) -> Adapted {
        let (floor, ceiling) = (self.min_admit.min(ceiling) as f64, ceiling as f64);
        let latency = traffic.p95().unwrap_or(0.0) / (AIM * self.target_latency.seconds());
        let errors = traffic.error_share() / TOLERATED_ERRORS;
        let strain = latency.max(errors).ln().max(STRAIN_LIMITS.0);
        let felt = strain.min(STRAIN_LIMITS.1);
        // A backlog that is shrinking shows that the rate is nearly low enough.
        let drift = if strain > 0.0 && strain < state.strain { felt / 2.0 } else { felt };

        let within = |admit: f64| admit.max(floor).min(ceiling);
        let base = within(state.base.unwrap_or(ceiling) * (-INTEGRAL * drift).exp());
        let admit = within(base * (-PROPORTIONAL * felt).exp());
        let [admit, base] = [admit, base].map(|rate| (rate < ceiling).then_some(rate));
        Adapted { admit, base, strain, at: Some(now) }
    }
}
