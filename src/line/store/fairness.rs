//! What goes into and comes out of the steps against hoarding and sharing.

use serde::{Deserialize, Serialize};

use super::Place;
use crate::line::model::{NetworkHash, ResponseHash, VisitorId};

/// A ticket in the last lane, whose visitor has passed a human check.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Promotion {
    pub place: Place,
    /// One response promotes one ticket.
    pub response: ResponseHash,
}

/// A pass is used on a network.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct NetworkUse {
    pub id: VisitorId,
    pub network: NetworkHash,
}

/// How the human checks have come out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Checks {
    pub passed: u64,
    pub failed: u64,
    /// The provider gave no verdict.
    pub unanswered: u64,
}

impl Checks {
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    pub fn since(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }

    fn combine(self, other: Self, operation: fn(u64, u64) -> u64) -> Self {
        Self {
            passed: operation(self.passed, other.passed),
            failed: operation(self.failed, other.failed),
            unanswered: operation(self.unanswered, other.unanswered),
        }
    }
}
