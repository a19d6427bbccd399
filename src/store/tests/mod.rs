//! Both stores, on a clock that the test sets.

#![allow(dead_code, reason = "the shared helpers serve other tests too")]

mod comparison;
mod contract;
#[path = "../../../tests/support/process.rs"]
mod process;
#[path = "../../../tests/support/redis.rs"]
mod server;

use std::sync::atomic::Ordering::Relaxed;

use super::memory::MemoryStore;
use super::redis::{Address, RedisStore};
use super::*;
use crate::clock::Clock;
use crate::queue::MILLISECOND;

const START: Micros = 1_800_000_000 * SECOND;

enum Kind {
    Memory(Box<MemoryStore>),
    Redis(Box<RedisStore>, server::Redis),
}

/// A store, and one node's dealings with it.
struct Subject {
    kind: Kind,
    rules: Rules,
    now: Micros,
    known: Known,
    cursor: Micros,
}

fn id(number: u32) -> VisitorId {
    VisitorId::from_bits(number.into())
}

impl Subject {
    fn memory() -> Self {
        Self::new(Kind::Memory(MemoryStore::new(Clock::stopped()).into()))
    }

    async fn redis() -> Self {
        let server = server::Redis::start();
        let store = RedisStore::new(
            Address::parse(&server.url(), || Err(String::new())).unwrap(),
            "test",
            "shop",
            false,
        );
        store.connect().await.unwrap();
        Self::new(Kind::Redis(store.into(), server))
    }

    fn new(kind: Kind) -> Self {
        Self { kind, rules: Rules::default(), now: START, known: Known::default(), cursor: 0 }
    }

    fn store(&self) -> &dyn Store {
        match &self.kind {
            Kind::Memory(store) => {
                store.clock.follow(store.clock.now(), self.now);
                &**store
            }
            Kind::Redis(store, _) => {
                store.now.store(self.now, Relaxed);
                &**store
            }
        }
    }

    fn wipe(&self) {
        match &self.kind {
            Kind::Memory(store) => store.wipe(),
            Kind::Redis(_, server) => assert_eq!(server.cli("FLUSHALL"), "OK"),
        }
    }

    fn call(&self) -> Call<'_> {
        Call { rules: &self.rules, known: self.known }
    }

    async fn join(&self, visitor: u32) -> Standing {
        self.store()
            .join(self.call(), &[Join { id: id(visitor), draw: None, entry: Entry::Ask }])
            .await
            .unwrap()[0]
    }

    /// Joins, and comes back once.
    async fn queue(&self, visitor: u32) -> Place {
        let Standing::Waiting(number, score, _) = self.join(visitor).await else {
            panic!("{visitor} got no ticket")
        };
        let place = Place(id(visitor), number, Some(score));
        self.store().beat(self.call(), &[place]).await.unwrap();
        place
    }

    async fn look(&self, place: Place) -> Standing {
        self.store().look(self.call(), &[place]).await.unwrap()[0]
    }

    async fn take(&self, visitor: VisitorId) {
        let stay = Stay {
            id: visitor,
            number: self.now,
            taken_at: self.now,
            until: self.rules.pass_end(self.now, self.now),
        };
        self.store().stay(self.call(), &[stay]).await.unwrap();
    }

    async fn tick_with(&mut self, tick: Tick) -> Stored<Ticked> {
        let ticked = self.store().tick(self.call(), &Tick { cursor: self.cursor, ..tick }).await?;
        self.cursor = ticked.events.last().map_or(self.cursor, |event| event.0);
        self.known = ticked.figures.known;
        Ok(ticked)
    }

    async fn figures(&mut self) -> Figures {
        self.tick_with(Tick::default()).await.unwrap().figures
    }

    /// Ticks for `span`, and returns who was offered a turn.
    async fn run(&mut self, span: Micros) -> Vec<VisitorId> {
        let mut offered = Vec::new();
        for _ in 0..span / (100 * MILLISECOND) {
            self.now += 100 * MILLISECOND;
            let events = self.tick_with(Tick::default()).await.unwrap().events;
            offered.extend(events.iter().filter(|event| event.1 == Happened::Offered).map(|event| event.2));
        }
        offered
    }
}
