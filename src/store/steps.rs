//! What goes into and comes out of each step. The Lua scripts read and write these as JSON.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::queue::adapt::Adapted;
use crate::queue::estimate::Totals;
use crate::queue::index::RankIndex;
use crate::queue::traffic::Traffic;
use crate::queue::{Micros, Overrides, VisitorId};

/// What a node has seen of the store. A store that is behind it has lost data. Zero before any contact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// When the room's data came into being.
    pub born: Micros,
    /// The newest number handed out.
    pub last: Micros,
}

#[derive(Clone, Debug, Serialize)]
pub struct Join {
    pub id: VisitorId,
    /// The score to use if the visitor is early for a lottery.
    pub draw: Option<Micros>,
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

/// What a token says of its place: the visitor, the ticket's number and its score.
/// With no score, it brings back no place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Place(pub VisitorId, pub Micros, pub Option<Micros>);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The ticket's number, its score, and its position.
    Waiting(Micros, Micros, u64),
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
    pub number: Micros,
    /// None if the visitor never stood in line.
    pub score: Option<Micros>,
    pub taken_at: Option<Micros>,
    /// When a pass for this turn must end.
    pub until: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Stay {
    pub id: VisitorId,
    pub number: Micros,
    pub taken_at: Micros,
    pub until: Micros,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finish {
    pub id: VisitorId,
    pub number: Micros,
    pub at: Micros,
    /// The shop ended the turn, so `done_grace` applies.
    pub graced: bool,
    pub sale: Option<Purchase>,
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
    pub number: Micros,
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

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tick {
    /// The last log event that the node has.
    pub cursor: Micros,
    /// The longest that a ticket signed by this node lasts. Spent tickets are remembered as long.
    pub lifetime: Micros,
    /// Visitors with a request in flight, whose items must stay reserved.
    pub busy: Vec<VisitorId>,
    pub old_token: Option<OldToken>,
}

/// A token from before the room's data came into being has turned up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct OldToken {
    /// A store issued it, so there has been other data, and perhaps sales.
    pub proves_loss: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Ticked {
    pub figures: Figures,
    pub events: Vec<Event>,
    /// A bound cut the work short: tick again at once.
    pub more: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Figures {
    pub now: Micros,
    pub known: Known,
    /// Tokens numbered up to this are void.
    pub reset_at: Micros,
    /// Tokens last reported before this are reported again.
    pub repaired_at: Micros,
    /// The highest score that has been offered a turn.
    pub frontier: Micros,
    pub waiting: u64,
    pub active: u64,
    /// Items still reserved for turns that have just ended.
    pub cooling: u64,
    pub sold: u64,
    pub totals: Totals,
    /// A newcomer would be admitted at once.
    pub quiet: bool,
    pub rebuilding: bool,
    /// Sales may have been lost, so the room stands still until the operator resumes it.
    pub halted: bool,
    pub next_batch_in: Micros,
    pub adapted: Adapted,
    pub overrides: Overrides,
    pub adjusted_at: Micros,
}

/// An entry of the log that nodes follow: its number, what happened, to whom, and when.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Event(pub Micros, pub Happened, pub VisitorId, pub Micros);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happened {
    Offered,
    Taken,
    /// The turn went unused. The ticket is still good.
    Missed,
    /// The shop or a claim ended the turn.
    Done,
    /// The turn or the place ended in any other way.
    Ended,
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub node: VisitorId,
    /// Rises with each report, so that a repeat adds nothing.
    pub sequence: u64,
    /// Since the node's last report.
    pub traffic: Traffic,
    /// The next state of the rate controller. It is taken if `follows` is still the time of the last.
    pub adapted: Option<Adapted>,
    pub follows: Micros,
    /// A point for the dashboard's history. The store keeps one every two seconds.
    pub point: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Survey {
    pub index: RankIndex,
    pub nodes: u64,
    /// The running total over all nodes.
    pub traffic: Traffic,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Memory {
    pub reset_at: Micros,
    pub frontier: Micros,
    pub sold: u64,
    pub halted: bool,
    pub overrides: Overrides,
    pub adjusted_at: Micros,
    /// How long the whole line takes to poll once.
    pub rebuild_for: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Recovered {
    pub known: Known,
    pub lost: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Change {
    pub set: Overrides,
    /// The names of overrides to drop.
    pub unset: Vec<&'static str>,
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

/// A Redis stream id: milliseconds and a sequence number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SaleId(pub i64, pub u32);

impl FromStr for SaleId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (time, sequence) = text.split_once('-').unwrap_or((text, "0"));
        Ok(Self(time.parse()?, sequence.parse()?))
    }
}

impl fmt::Display for SaleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}
