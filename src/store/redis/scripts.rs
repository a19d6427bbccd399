//! The Lua scripts: each is the shared files followed by its own.

use std::sync::LazyLock;

use crate::queue::{Rules, index};
use crate::store::{BATCH, EVENTS_PER_TICK, tuning};

/// A room's keys, in the order in which `room.lua` names them.
pub const KEYS: [&str; 16] = [
    "state", "waiting", "leases", "active", "turns", "cooling", "spent", "aside", "places", "log", "sales",
    "buyers", "receipts", "nodes", "traffic", "history",
];

#[cfg(not(test))]
const CLOCK: &str = include_str!("lua/clock.lua");
/// The stores can only be compared on a clock that the test sets.
#[cfg(test)]
const CLOCK: &str = "local function read_clock(call) return call.now end\n";

const SHARED: &str = concat!(
    include_str!("lua/json.lua"),
    include_str!("lua/room.lua"),
    include_str!("lua/budget.lua"),
    include_str!("lua/turns.lua"),
);

pub struct Script {
    pub source: String,
    pub sha: String,
}

macro_rules! constants {
    ($($name:ident)*) => { [$(format!("local {} = {}\n", stringify!($name), $name)),*].concat() };
}

impl Script {
    fn new(step: &str, body: &str) -> Self {
        use index::EXACT;
        use tuning::*;
        const STOCK_MAX_SESSION: i64 = Rules::STOCK_MAX_SESSION;
        let constants = constants!(
            FORMAT TURNS_PER_TICK SWEEP SWEEP_DROPS SWEEP_PAUSE TRIM STALL COOLING SETTLE SETTLE_AFTER_LOSS
            REBUILD_QUIET MAX_OFFERS NODE_TIMEOUT HISTORY_STEP HISTORY_LENGTH BATCH EVENTS_PER_TICK EXACT
            STOCK_MAX_SESSION
        );
        // A full Redis takes nobody new, but the line must still drain.
        let flags = if step == "join" { "" } else { " flags=allow-oom" };
        let source = format!("#!lua{flags}\nlocal STEP = '{step}'\n{constants}{CLOCK}{SHARED}{body}");
        Self { sha: fred::util::sha1_hash(&source), source }
    }
}

macro_rules! scripts {
    ($($name:ident = $step:literal),*) => {
        $(pub static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new($step, include_str!(concat!("lua/", $step, ".lua"))));)*
    };
}

scripts! {
    JOIN = "join", LOOK = "look", BEAT = "beat", STAY = "stay", FINISH = "finish", CLAIM = "claim",
    TICK = "tick", SURVEY = "survey", RECOVER = "recover", ADJUST = "adjust", RESET = "reset",
    SALES = "sales", HISTORY = "history"
}
