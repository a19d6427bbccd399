//! The embedded store. Its files mirror the Lua scripts, step for step.

mod addresses;
mod admission;
mod data;
mod finish;
mod join;
mod line;
mod manage;
mod provisional;
mod reports;
mod sorted;
mod tick;
mod visit;

use async_trait::async_trait;
pub use data::{RoomData, Step};
use parking_lot::Mutex;

use super::*;
use crate::clock::Clock;
use crate::queue::{Number, VisitorId};

pub struct MemoryStore {
    /// None until the first step.
    data: Mutex<Option<RoomData>>,
    clock: Clock,
}

impl MemoryStore {
    pub fn new(clock: Clock) -> Self {
        Self { data: Mutex::default(), clock }
    }

    fn run<T>(&self, call: Call<'_>, step: impl FnOnce(&mut Step<'_>) -> T) -> Stored<T> {
        let mut kept = self.data.lock();
        let is_behind = match &*kept {
            Some(data) => data.is_behind(call.seen),
            None => call.seen != Seen::default(),
        };
        if is_behind {
            return Err(StoreError::Lost);
        }
        self.run_on(&mut kept, call, step)
    }

    fn run_on<T>(
        &self,
        kept: &mut Option<RoomData>,
        call: Call<'_>,
        step: impl FnOnce(&mut Step<'_>) -> T,
    ) -> Stored<T> {
        let now = self.clock.now();
        let data = kept.get_or_insert_with(|| RoomData::new(now));
        if let Some(adjusted) = data.newer_overrides(call.seen) {
            return Err(StoreError::Outdated(adjusted.clone().into()));
        }
        Ok(step(&mut data.begin(call, now)))
    }
}

#[cfg(test)]
impl MemoryStore {
    pub fn set_time(&self, now: crate::queue::Timestamp) {
        self.clock.follow(self.clock.now(), now);
    }

    pub fn save(&self) -> Option<RoomData> {
        self.data.lock().clone()
    }

    pub fn load(&self, saved: Option<RoomData>) {
        *self.data.lock() = saved;
    }

    pub fn contents(&self) -> super::testing::Contents {
        let Some(data) = &*self.data.lock() else { return Default::default() };
        let mut line = Vec::new();
        for (id, tickets) in &data.visitors.lines {
            line.extend(tickets.scores().into_iter().map(|score| super::testing::Spot::new(*id, score)));
        }
        line.sort_unstable();
        super::testing::Contents { line, active: data.visitors.active.len(), sold: data.visitors.sold }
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

    async fn lift(&self, call: Call<'_>, lifts: &[Lift]) -> Stored<Vec<Standing>> {
        self.run(call, |step| lifts.iter().map(|lift| step.lift(*lift)).collect())
    }

    async fn roam(&self, call: Call<'_>, sightings: &[Sighting]) -> Stored<Vec<bool>> {
        self.run(call, |step| sightings.iter().map(|sighting| step.roam(*sighting)).collect())
    }

    async fn stay(&self, call: Call<'_>, stays: &[Stay]) -> Stored<()> {
        self.run(call, |step| stays.iter().for_each(|stay| step.stay(stay)))
    }

    async fn checkout(&self, call: Call<'_>, checkouts: &[Checkout]) -> Stored<Vec<CheckoutStanding>> {
        self.run(call, |step| checkouts.iter().map(|checkout| step.checkout(checkout)).collect())
    }

    async fn finish(&self, call: Call<'_>, finishes: &[Finish]) -> Stored<u64> {
        self.run(call, |step| {
            finishes.iter().for_each(|finish| step.finish(finish));
            step.data.visitors.sold
        })
    }

    async fn claim(&self, call: Call<'_>, claims: &[Claim]) -> Stored<Vec<Claimed>> {
        self.run(call, |step| claims.iter().map(|claim| step.claim(claim)).collect())
    }

    async fn reserve(&self, call: Call<'_>, visitors: &[VisitorId]) -> Stored<()> {
        self.run(call, |step| visitors.iter().for_each(|id| step.reserve(*id)))
    }

    async fn tick(&self, call: Call<'_>, tick: &Tick) -> Stored<Ticked> {
        self.run(call, |step| step.tick(tick))
    }

    async fn survey(&self, call: Call<'_>) -> Stored<Survey> {
        self.run(call, |step| step.survey())
    }

    async fn report(&self, call: Call<'_>, report: &Report) -> Stored<Reported> {
        self.run(call, |step| step.report(report))
    }

    async fn pulse(&self) -> Stored<Option<Pulse>> {
        Ok(self.data.lock().as_ref().map(|data| data.pulse))
    }

    async fn recover(&self, call: Call<'_>, remembered: &Remembered) -> Stored<Recovered> {
        self.run_on(&mut self.data.lock(), call, |step| step.recover(remembered))
    }

    async fn adjust(&self, call: Call<'_>, adjustment: &Adjustment) -> Stored<Number> {
        self.run(call, |step| step.adjust(adjustment))
    }

    async fn reset(&self, call: Call<'_>, request: &VisitorId) -> Stored<Number> {
        self.run(call, |step| step.reset(*request))
    }

    async fn sales(&self, call: Call<'_>, after: &SaleId) -> Stored<Vec<Sale>> {
        self.run(call, |step| {
            let sales = &step.data.visitors.sales;
            let start = sales.partition_point(|(id, _)| id <= after);
            sales.iter().skip(start).take(BATCH).map(|(_, sale)| sale.clone()).collect()
        })
    }

    async fn history(&self, call: Call<'_>) -> Stored<Vec<String>> {
        self.run(call, |step| step.data.reports.history.iter().cloned().collect())
    }
}
