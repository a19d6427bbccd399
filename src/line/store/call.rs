//! What every step is told, and how any step can fail.

use serde::{Deserialize, Serialize};

use super::tuning::FORMAT;
use crate::line::model::{Number, Overrides, Rate, Rules, Timestamp};

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// With the overrides applied. The store derives nothing from them but checks that they are its own.
    pub rules: &'a Rules,
    pub rate: Option<Rate>,
    pub seen: Seen,
    /// The room was asleep until then, so the gap since the last call was no outage.
    pub slept_until: Option<Timestamp>,
    /// Visitors are waiting, so the room's upkeep goes ahead of other rooms'.
    pub has_line: bool,
}

/// What a node has seen of the store. A store that is behind it has lost data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Seen {
    /// None before the first tick.
    pub data: Option<Version>,
    /// The change that made the overrides in `rules`.
    pub adjusted_at: Option<Number>,
    pub reset_at: Option<Number>,
    /// Since that reset, with those that were cancelled. So it never falls.
    pub sold: u64,
    pub cancelled: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// When the room's data came into being.
    pub born: Timestamp,
    /// The newest number handed out.
    pub last: Number,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adjusted {
    pub at: Number,
    pub overrides: Overrides,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Unavailable(String),
    #[error("Redis refused the credentials ({0})")]
    Denied(String),
    /// Redis answers, but cannot be used until the operator acts. The text gives the cause and then the fix.
    #[error("{0}")]
    Misconfigured(String),
    #[error("Redis is out of memory")]
    OutOfMemory,
    /// The embedded store cannot write its data file, and tries again by itself. The step may yet take effect. The text
    /// gives the cause and then the fix.
    #[error("{0}")]
    Unwritable(String),
    /// The step did nothing. The caller must recover first.
    #[error("the store has lost data")]
    Lost,
    /// The step did nothing. The caller must apply these overrides, and call again.
    #[error("the overrides keep changing")]
    Outdated(Box<Adjusted>),
    #[error(
        "the data in Redis is in format {0}, from a newer Ropeline; this one reads format {FORMAT}. \
         Upgrade this node, or give it another `store.prefix`"
    )]
    Newer(String),
}

pub type Stored<T> = Result<T, StoreError>;
