//! The Redis store. Only this module knows fred. `docs/formats.md` describes the keys.

mod connection;
mod scripts;

use async_trait::async_trait;
use connection::Connection;
pub use connection::{Address, describe_url};
use scripts::Script;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::*;

pub struct RedisStore {
    connection: Connection,
    keys: Vec<String>,
    #[cfg(test)]
    pub now: std::sync::atomic::AtomicI64,
}

/// A script's first argument.
#[derive(Serialize)]
struct Header<'a> {
    rules: &'a Rules,
    known: Known,
    ticket_lease: Micros,
    first_lease: Micros,
    slack: Micros,
    turn_memory: Micros,
    #[cfg(test)]
    now: Micros,
}

impl RedisStore {
    /// `records_sales` asks for a warning if Redis would forget them in a restart.
    pub fn new(address: Address, prefix: &str, room: &str, records_sales: bool) -> Self {
        Self {
            connection: Connection::new(address, room, records_sales),
            keys: scripts::KEYS.iter().map(|key| format!("{prefix}:{{{room}}}:{key}")).collect(),
            #[cfg(test)]
            now: Default::default(),
        }
    }

    async fn run<T: DeserializeOwned>(
        &self,
        script: &Script,
        call: Call<'_>,
        input: impl Serialize,
    ) -> Stored<T> {
        let Call { rules, known } = call;
        let header = Header {
            rules,
            known,
            ticket_lease: rules.ticket_lease(),
            first_lease: rules.first_lease(),
            slack: rules.slack(),
            turn_memory: rules.turn_memory(),
            #[cfg(test)]
            now: self.now.load(std::sync::atomic::Ordering::Relaxed),
        };
        let garbled = |error| StoreError::Unavailable(format!("a script's JSON is not as expected: {error}"));
        let arguments =
            [serde_json::to_vec(&header).map_err(garbled)?, serde_json::to_vec(&input).map_err(garbled)?];
        let reply = self.connection.eval(script, &self.keys, arguments.map(bytes::Bytes::from)).await?;
        serde_json::from_slice(&reply).map_err(garbled)
    }
}

#[async_trait]
impl Store for RedisStore {
    async fn connect(&self) -> Stored<()> {
        self.connection.open().await
    }

    async fn join(&self, call: Call<'_>, joins: &[Join]) -> Stored<Vec<Standing>> {
        self.run(&scripts::JOIN, call, joins).await
    }

    async fn look(&self, call: Call<'_>, tickets: &[Place]) -> Stored<Vec<Standing>> {
        self.run(&scripts::LOOK, call, tickets).await
    }

    async fn beat(&self, call: Call<'_>, tickets: &[Place]) -> Stored<()> {
        let ids: Vec<VisitorId> = tickets.iter().map(|Place(id, ..)| *id).collect();
        let missing: Vec<usize> = self.run(&scripts::BEAT, call, ids).await?;
        let missing: Vec<Place> =
            missing.into_iter().filter_map(|index| tickets.get(index).copied()).collect();
        if !missing.is_empty() {
            self.look(call, &missing).await?;
        }
        Ok(())
    }

    async fn stay(&self, call: Call<'_>, stays: &[Stay]) -> Stored<()> {
        self.run(&scripts::STAY, call, stays).await
    }

    async fn finish(&self, call: Call<'_>, finishes: &[Finish]) -> Stored<u64> {
        self.run(&scripts::FINISH, call, finishes).await
    }

    async fn claim(&self, call: Call<'_>, claims: &[Claim]) -> Stored<Vec<Claimed>> {
        self.run(&scripts::CLAIM, call, claims).await
    }

    async fn tick(&self, call: Call<'_>, tick: &Tick) -> Stored<Ticked> {
        self.run(&scripts::TICK, call, tick).await
    }

    async fn survey(&self, call: Call<'_>, report: &Report) -> Stored<Survey> {
        self.run(&scripts::SURVEY, call, report).await
    }

    async fn recover(&self, call: Call<'_>, memory: &Memory) -> Stored<Recovered> {
        self.run(&scripts::RECOVER, call, memory).await
    }

    async fn adjust(&self, call: Call<'_>, change: &Change) -> Stored<Overrides> {
        self.run(&scripts::ADJUST, call, change).await
    }

    async fn reset(&self, call: Call<'_>, request: &VisitorId) -> Stored<()> {
        self.run(&scripts::RESET, call, request).await
    }

    async fn sales(&self, call: Call<'_>, after: &SaleId) -> Stored<Vec<Sale>> {
        self.run(&scripts::SALES, call, after.to_string()).await
    }

    async fn history(&self, call: Call<'_>) -> Stored<Vec<String>> {
        self.run(&scripts::HISTORY, call, ()).await
    }
}
