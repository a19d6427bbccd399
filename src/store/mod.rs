//! Where a room's line lives. Each method of [`Store`] is one atomic, bounded step that is safe to
//! repeat. [`memory`] is the embedded store, and the model that the Lua in [`redis`] is tested against.

pub mod memory;
pub mod redis;
mod steps;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
pub use steps::*;

use crate::queue::{MILLISECOND, Micros, Overrides, Rules, SECOND, VisitorId};

/// The most items that one call takes or returns.
pub const BATCH: usize = 250;
/// The most log events that one tick returns.
pub const EVENTS_PER_TICK: usize = 500;

/// The bounds and delays that both stores work to. Redis gets them at the head of every script.
pub mod tuning {
    use super::{MILLISECOND, Micros, SECOND};

    /// The version of the Redis layout.
    pub const FORMAT: i64 = 1;
    /// The most turns that one tick ends, and the most visitors that it takes from the front.
    pub const TURNS_PER_TICK: usize = 150;
    /// A tick looks at this many in line for silence, and sets aside at most `SWEEP_DROPS` of them.
    pub const SWEEP: usize = 1000;
    pub const SWEEP_DROPS: usize = 300;
    /// More nodes do not make for more sweeping.
    pub const SWEEP_PAUSE: Micros = 80 * MILLISECOND;
    /// The most old records that one tick deletes, of each kind.
    pub const TRIM: usize = 300;
    /// A longer gap between calls is an outage. It does not count against any deadline.
    pub const STALL: Micros = SECOND;
    /// An unsold item stays reserved this long after its turn, for requests still in flight.
    pub const COOLING: Micros = SECOND;
    /// After an outage nobody is admitted for this long, while every node reports what it knows.
    pub const SETTLE: Micros = SECOND;
    /// The same after a loss of data: long enough for the front of the line to poll.
    pub const SETTLE_AFTER_LOSS: Micros = 2 * SECOND;
    /// Newcomers are held back until no old token has turned up for this long.
    pub const REBUILD_QUIET: Micros = 5 * SECOND;
    pub const MAX_OFFERS: u64 = 3;
    /// A node that has not surveyed for this long is gone.
    pub const NODE_TIMEOUT: Micros = 4 * SECOND;
    pub const HISTORY_STEP: Micros = 1900 * MILLISECOND;
    pub const HISTORY_LENGTH: usize = 450;
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Unavailable(String),
    #[error("Redis refused the credentials ({0})")]
    Denied(String),
    #[error("Redis is out of memory")]
    OutOfMemory,
    /// The step did nothing. The caller must [`Store::recover`] first.
    #[error("the store has lost data")]
    Lost,
    #[error(
        "the data in Redis is in format {0}, from a newer Ropeline; this one reads format {ours}. \
         Upgrade this node, or give it another `store.prefix`",
        ours = tuning::FORMAT
    )]
    Newer(String),
}

pub type Stored<T> = Result<T, StoreError>;

/// What every step is told.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// As the file has them. The store applies the overrides itself.
    pub rules: &'a Rules,
    pub known: Known,
}

/// The store of one room.
#[async_trait]
pub trait Store: Send + Sync {
    /// Makes the store usable, at the start and after any failure.
    async fn connect(&self) -> Stored<()>;
    /// Gives each newcomer a place, or a turn if the room is quiet.
    async fn join(&self, call: Call<'_>, joins: &[Join]) -> Stored<Vec<Standing>>;
    /// Says where each visitor stands, putting back those who were set aside.
    async fn look(&self, call: Call<'_>, tickets: &[Place]) -> Stored<Vec<Standing>>;
    /// Records signs of life from the line, putting back those who were set aside. Atomic for each ticket.
    async fn beat(&self, call: Call<'_>, tickets: &[Place]) -> Stored<()>;
    /// Takes or extends turns, putting back those that the store does not know.
    async fn stay(&self, call: Call<'_>, stays: &[Stay]) -> Stored<()>;
    /// Ends turns and places, and records sales. Returns the number sold.
    async fn finish(&self, call: Call<'_>, finishes: &[Finish]) -> Stored<u64>;
    /// Spends each turn on one item.
    async fn claim(&self, call: Call<'_>, claims: &[Claim]) -> Stored<Vec<Claimed>>;
    /// Ends what is overdue, offers the turns that the limits allow, and reports.
    async fn tick(&self, call: Call<'_>, tick: &Tick) -> Stored<Ticked>;
    /// Takes a node's report, and samples the line.
    async fn survey(&self, call: Call<'_>, report: &Report) -> Stored<Survey>;
    /// Merges what a node remembers into a store that was away, and may have lost data.
    async fn recover(&self, call: Call<'_>, memory: &Memory) -> Stored<Recovered>;
    async fn adjust(&self, call: Call<'_>, change: &Change) -> Stored<Overrides>;
    /// Empties the room, voids its tokens and forgets its sales. `request` makes a repeat harmless.
    async fn reset(&self, call: Call<'_>, request: &VisitorId) -> Stored<()>;
    /// Up to [`BATCH`] sales, oldest first.
    async fn sales(&self, call: Call<'_>, after: &SaleId) -> Stored<Vec<Sale>>;
    /// The points that nodes have reported, oldest first.
    async fn history(&self, call: Call<'_>) -> Stored<Vec<String>>;
}
