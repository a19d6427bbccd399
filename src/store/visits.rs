//! What goes into and comes out of the steps that visitors cause. The Lua scripts read and write these as JSON.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::queue::{LineId, Number, Score, Timestamp, VisitorId};

#[derive(Clone, Debug, Serialize)]
pub struct Join {
    pub id: VisitorId,
    pub line: LineId,
    /// The score to use if the visitor is early for a lottery.
    pub draw: Option<Score>,
    pub entry: Entry,
}

/// How a newcomer arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// Asks for a token. A turn that then goes unused is given back to the budget.
    Ask,
    /// Brings a request, which reaches the shop at once if the room is quiet.
    Request,
    /// The same, but cannot keep a token, and so takes no place in line.
    Once,
}

/// What a token says of its place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Place {
    pub id: VisitorId,
    pub line: LineId,
    pub number: Number,
    /// Without one, the token brings back no place.
    pub score: Option<Score>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Waiting {
        number: Number,
        score: Score,
        /// Counting everyone in the lines ahead.
        position: u64,
    },
    Turn(Turn),
    /// The ticket is spent, or the user has bought.
    Done,
    NotOpen,
    Closed,
    SoldOut,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Turn {
    pub number: Number,
    /// None if the visitor never stood in line.
    pub score: Option<Score>,
    pub taken_at: Option<Timestamp>,
    /// When a pass for this turn must end.
    pub until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stay {
    pub id: VisitorId,
    pub number: Number,
    pub taken_at: Timestamp,
    /// When its pass expires.
    pub until: Timestamp,
    /// It is old news, for a store that has lost data. Another node may have renewed the pass since.
    pub restored: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finish {
    pub id: VisitorId,
    /// None for a sale with no turn to end, such as one that a webhook reports.
    pub ending: Option<Ending>,
    pub sale: Option<Purchase>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Ending {
    /// Of the token whose turn or place it was.
    pub number: Number,
    /// The visitor's tokens are void up to this number.
    pub up_to: Number,
    /// The shop ended the turn, so `done_grace` applies.
    pub graced: bool,
    /// It is old news, for a store that has lost data. The visitor may have had another turn since.
    pub restored: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Purchase {
    /// Unique to this report, so that a repeat records nothing.
    pub receipt: VisitorId,
    pub items: u64,
    pub user: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub id: VisitorId,
    /// Of the token. None only asks for an earlier claim.
    pub number: Option<Number>,
    /// Used unless the visitor has claimed already.
    pub claim_id: String,
    pub user: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claimed {
    Item {
        claim_id: String,
        sold: u64,
    },
    NoTurn,
    SoldOut,
    /// The count cannot be trusted yet.
    Retry,
}

/// One entry of the sales feed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Sale {
    /// The entry's id in the stream. Pass it as `after` to get later entries.
    pub id: String,
    pub visitor: String,
    pub items: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_id: Option<String>,
}

/// A Redis stream id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SaleId {
    pub millisecond: i64,
    pub sequence: u32,
}

impl FromStr for SaleId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (time, sequence) = text.split_once('-').unwrap_or((text, "0"));
        Ok(Self { millisecond: time.parse()?, sequence: sequence.parse()? })
    }
}

impl fmt::Display for SaleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.millisecond, self.sequence)
    }
}
