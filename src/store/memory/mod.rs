//! The embedded store. Its files mirror the Lua scripts, step for step.

mod line;
mod manage;
mod sorted;
mod tick;
mod visit;

use async_trait::async_trait;
pub use line::{Line, Step};
use parking_lot::Mutex;

use super::*;
use crate::clock::Clock;

pub struct MemoryStore {
    line: Mutex<Line>,
    pub clock: Clock,
}

impl MemoryStore {
    pub fn new(clock: Clock) -> Self {
        Self { line: Mutex::default(), clock }
    }

    fn run<T>(&self, call: Call<'_>, step: impl FnOnce(&mut Step<'_>) -> T) -> Stored<T> {
        let mut line = self.line.lock();
        if line.is_behind(call.known) {
            return Err(StoreError::Lost);
        }
        Ok(step(&mut line.begin(call.rules, self.clock.now())))
    }
}

#[cfg(test)]
impl MemoryStore {
    pub fn wipe(&self) {
        *self.line.lock() = Line::default();
    }

    /// The scores in line, the number of turns, and the number sold.
    pub fn peek(&self) -> (Vec<Micros>, u64, u64) {
        let line = self.line.lock();
        (line.waiting.above(-1).map(|(score, _)| score).collect(), line.active.len(), line.sold)
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn connect(&self) -> Stored<()> {
        Ok(())
    }

    async fn join(&self, call: Call<'_>, joins: &[Join]) -> Stored<Vec<Standing>> {
        self.run(call, |step| joins.iter().map(|join| step.join(join)).collect())
    }

    async fn look(&self, call: Call<'_>, tickets: &[Place]) -> Stored<Vec<Standing>> {
        self.run(call, |step| tickets.iter().map(|ticket| step.look(*ticket)).collect())
    }

    async fn beat(&self, call: Call<'_>, tickets: &[Place]) -> Stored<()> {
        self.run(call, |step| tickets.iter().for_each(|ticket| step.beat(*ticket)))
    }

    async fn stay(&self, call: Call<'_>, stays: &[Stay]) -> Stored<()> {
        self.run(call, |step| stays.iter().for_each(|stay| step.stay(stay)))
    }

    async fn finish(&self, call: Call<'_>, finishes: &[Finish]) -> Stored<u64> {
        self.run(call, |step| {
            finishes.iter().for_each(|finish| step.finish(finish));
            step.line.sold
        })
    }

    async fn claim(&self, call: Call<'_>, claims: &[Claim]) -> Stored<Vec<Claimed>> {
        self.run(call, |step| claims.iter().map(|claim| step.claim(claim)).collect())
    }

    async fn tick(&self, call: Call<'_>, tick: &Tick) -> Stored<Ticked> {
        self.run(call, |step| step.tick(tick))
    }

    async fn survey(&self, call: Call<'_>, report: &Report) -> Stored<Survey> {
        self.run(call, |step| step.survey(report))
    }

    async fn recover(&self, call: Call<'_>, memory: &Memory) -> Stored<Recovered> {
        let mut line = self.line.lock();
        let behind = line.is_behind(call.known);
        Ok(line.begin(call.rules, self.clock.now()).recover(call, memory, behind))
    }

    async fn adjust(&self, call: Call<'_>, change: &Change) -> Stored<Overrides> {
        self.run(call, |step| step.adjust(change))
    }

    async fn reset(&self, call: Call<'_>, request: &VisitorId) -> Stored<()> {
        self.run(call, |step| step.reset(*request))
    }

    async fn sales(&self, call: Call<'_>, after: &SaleId) -> Stored<Vec<Sale>> {
        self.run(call, |step| {
            let start = step.line.sales.partition_point(|(id, _)| id <= after);
            step.line.sales.iter().skip(start).take(BATCH).map(|(_, sale)| sale.clone()).collect()
        })
    }

    async fn history(&self, call: Call<'_>) -> Stored<Vec<String>> {
        self.run(call, |step| step.line.history.iter().cloned().collect())
    }
}
