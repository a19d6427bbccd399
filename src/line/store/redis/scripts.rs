//! The Lua scripts. A room's script is the shared files followed by its own.

use std::sync::LazyLock;

use bytes::Bytes;

use crate::line::model::{Span, budget, index, recovery, sources, waits};
use crate::line::store::{BATCH, tuning};

/// A room's keys, in the order in which `room.lua` names them.
pub const ROOM_KEYS: [&str; 25] = [
    "state",
    "active",
    "turns",
    "cooling",
    "spent",
    "aside",
    "places",
    "log",
    "sales",
    "buyers",
    "receipts",
    "nodes",
    "traffic",
    "history",
    "provisional",
    "checkouts",
    "checkout_ends",
    "staff",
    "addresses",
    "responses",
    "invited",
    "revoked",
    "sources",
    "counts",
    "departures",
];
/// They follow, for each line.
pub const LINE_KEYS: [&str; 2] = ["waiting", "leases"];

macro_rules! lua {
    ($($file:literal),*) => { concat!($(include_str!(concat!("lua/", $file, ".lua"))),*) };
}

#[cfg(not(test))]
const CLOCK: &str = lua!("clock");
/// The stores can only be compared on a clock that the test sets.
#[cfg(test)]
const CLOCK: &str = "local function read_clock(header) return header.now end\n";

const SHARED: &str =
    lua!("json", "room", "records", "reply", "recovery", "line", "budget", "admission", "provisional");

pub struct Script {
    pub source: Bytes,
    pub sha: Bytes,
}

macro_rules! constants {
    ($($name:ident)*, spans: $($span:ident)*) => {[
        $(format!("local {} = {}\n", stringify!($name), $name),)*
        $(format!("local {} = {}\n", stringify!($span), Span::as_micros($span)),)*
    ].concat()};
}

impl Script {
    fn new(step: &str, files: &[&str]) -> Self {
        use budget::TICK_ALLOWANCE;
        use index::EXACT;
        use recovery::*;
        use sources::{BLOCK_ALLOWANCE, COUNTED_FOR};
        use tuning::*;
        use waits::{BUCKETS_PER_DOUBLING, WAIT_UNIT};
        let constants = constants!(
            FORMAT TURNS_PER_TICK EVENTS_PER_TICK SWEEP SWEEP_DROPS TRIM MAX_OFFERS HISTORY_LENGTH BATCH EXACT
            FULL_LINE_SEARCH BLOCK_ALLOWANCE MAX_SUMMARIES MAX_DEPARTURES BUCKETS_PER_DOUBLING,
            spans: SWEEP_PAUSE STALL COOLING NODE_TIMEOUT HISTORY_STEP TICK_ALLOWANCE SETTLE SETTLE_AFTER_LOSS
            SETTLE_AT_MOST RETURN_WITHIN REBUILD_QUIET PROVISIONAL_FOR CHECKOUT_LEASE COUNTED_FOR RESPONSE_MEMORY
            NETWORK_MEMORY WAIT_UNIT
        );
        // A full Redis takes nobody new, but the line must still drain. The doctor is to notice.
        let flags = if matches!(step, "join" | "doctor") { "" } else { " flags=allow-oom" };
        let source = format!("#!lua{flags}\nlocal STEP = '{step}'\n{constants}{}", files.concat());
        Self { sha: fred::util::sha1_hash(&source).into(), source: source.into() }
    }
}

macro_rules! room_scripts {
    ($($name:ident = $step:literal $(after $($part:literal)+)?),*) => {$(
        pub static $name: LazyLock<Script> =
            LazyLock::new(|| Script::new($step, &[CLOCK, SHARED, lua!($($($part,)+)? $step)]));
    )*};
}

room_scripts! {
    JOIN = "join" after "addresses", LOOK = "look" after "standing", PROMOTE_TICKETS = "promote_tickets" after "standing",
    CHECK_NETWORKS = "check_networks", RENEW_LEASES = "renew_leases", EXTEND_TURNS = "extend_turns", FINISH = "finish" after "ending", CLAIM = "claim",
    CHECKOUT = "checkout", RESERVE = "reserve", TICK = "tick" after "addresses" "shorten" "trim",
    SURVEY = "survey", REPORT = "report",
    RECOVER = "recover", ADJUST = "adjust", RESET = "reset", SUPPORT = "support" after "ending", HISTORY = "history"
}

/// These need none of a room's state, and so do not open as the others do.
macro_rules! plain_scripts {
    ($($name:ident = $step:literal),*) => {$(
        pub static $name: LazyLock<Script> = LazyLock::new(|| Script::new($step, &[lua!("clock", "json", $step)]));
    )*};
}

plain_scripts! { ROSTER = "roster", DOCUMENT = "document", SALES = "sales", ERASE = "erase", DOCTOR = "doctor" }
