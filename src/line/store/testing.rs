//! Either store, on a clock that the test sets, with the means to lose its data.

#![allow(dead_code, reason = "the shared helpers serve other tests too")]

#[path = "../../../tests/support/process.rs"]
mod process;
#[path = "../../../tests/support/redis.rs"]
mod server;

use parking_lot::Mutex;

use super::Store;
use super::memory::{MemoryStore, RoomData};
use super::redis::{Address, Redis, RedisStore};
use crate::line::clock::Clock;
use crate::line::model::{LineId, Score, Timestamp};

pub enum TestStore {
    /// With what it last saved.
    Memory(Box<MemoryStore>, Box<Mutex<Option<RoomData>>>),
    Redis(Box<RedisStore>, server::Redis),
}

/// What is really in a store.
#[derive(Default)]
pub struct Contents {
    /// All the lines, in the order in which they are served.
    pub line: Vec<Spot>,
    pub active: u64,
    pub sold: u64,
}

/// A place in a room that has at most one named lane. The lower is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot(u8, pub Score);

impl Spot {
    pub fn new(line: LineId, score: Score) -> Self {
        Self(if line.is_privileged() { 0 } else { 1 + line.0 as u8 }, score)
    }
}

impl TestStore {
    pub fn memory() -> Self {
        Self::Memory(MemoryStore::new(Clock::stopped()).into(), Box::default())
    }

    pub async fn redis() -> Self {
        let server = server::Redis::with("enable-debug-command yes");
        let address = Address::parse(&server.url(), |_| Err(String::new())).unwrap();
        let store = Redis::new(address, "test").room("shop", false);
        store.connect().await.unwrap();
        Self::Redis(store.into(), server)
    }

    pub fn at(&self, now: Timestamp) -> &dyn Store {
        match self {
            Self::Memory(store, _) => {
                store.set_time(now);
                &**store
            }
            Self::Redis(store, _) => {
                *store.now.lock() = now;
                &**store
            }
        }
    }

    pub fn wipe(&self) {
        match self {
            Self::Memory(store, _) => store.load(None),
            Self::Redis(_, server) => assert_eq!(server.cli("FLUSHDB"), "OK"),
        }
    }

    /// What a replica has that hears nothing more.
    pub fn save(&self) {
        match self {
            Self::Memory(store, saved) => *saved.lock() = store.save(),
            Self::Redis(_, server) => assert_eq!(server.cli("SAVE"), "OK"),
        }
    }

    /// That replica becomes the primary.
    pub fn roll_back(&self) {
        match self {
            Self::Memory(store, saved) => store.load(saved.lock().clone()),
            Self::Redis(_, server) => assert_eq!(server.cli("DEBUG RELOAD NOSAVE"), "OK"),
        }
    }

    pub async fn contents(&self) -> Contents {
        let store = match self {
            Self::Memory(store, _) => return store.contents(),
            Self::Redis(store, _) => store,
        };
        let script = "
            local scores = {}
            for _, key in ipairs(redis.call('KEYS', 'test:{shop}:waiting*')) do
                local line = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
                for i = 2, #line, 2 do scores[#scores + 1] = string.format('[%s,%d]', key:match('%d+$') or 0, line[i]) end
            end
            local active, sold = redis.call('ZCARD', 'test:{shop}:active'), redis.call('HGET', 'test:{shop}:state', 'sold')
            return string.format('[[%s],%d,%d]', table.concat(scores, ','), active, sold or 0)";
        let (tickets, active, sold): (Vec<(LineId, Score)>, _, _) = store.eval(script).await;
        let mut line: Vec<Spot> = tickets.into_iter().map(|(line, score)| Spot::new(line, score)).collect();
        line.sort_unstable();
        Contents { line, active, sold }
    }
}
