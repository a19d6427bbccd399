//! The embedded store, behind a network that repeats calls, loses replies and goes away.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Audit, Plan, START, Weather, sleep};
use crate::clock::Clock;
use crate::queue::{DRAW_SCORES, HOUR, MILLISECOND, MINUTE, Micros, Overrides, SECOND, VisitorId};
use crate::store::memory::MemoryStore;
use crate::store::*;

/// A bug, put in to see that the audit finds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    AdmitsFaster,
    RaisesCap,
    RaisesStock,
    ReordersLine,
    ForgetsSleepers,
    ForgetsSpent,
    WaitsForAbsent,
    EndsTurnsEarly,
    HidesEnds,
    SkewsIndex,
}

pub struct Faulty {
    pub plan: Plan,
    pub inner: MemoryStore,
    pub audit: Mutex<Audit>,
    random: Mutex<StdRng>,
    down: AtomicBool,
}

impl Faulty {
    pub fn new(plan: Plan) -> Self {
        let (audit, random) = (Audit::new(plan.clone()).into(), StdRng::seed_from_u64(plan.seed).into());
        Self { plan, inner: MemoryStore::new(Clock::starting_at(START)), audit, random, down: false.into() }
    }

    pub fn now(&self) -> Micros {
        self.inner.clock.now()
    }

    fn has(&self, sabotage: Sabotage) -> bool {
        self.plan.sabotage == Some(sabotage)
    }

    fn chance(&self, chance: f64) -> bool {
        self.random.lock().random_bool(chance)
    }

    pub async fn misbehave(self: Arc<Self>) {
        for _ in 0..if self.plan.weather == Weather::Calm { 0 } else { 3 } {
            let [before, length] = [5 * SECOND..25 * SECOND, SECOND..15 * SECOND]
                .map(|range| self.random.lock().random_range(range));
            sleep(before).await;
            self.down.store(true, Relaxed);
            self.audit.lock().troubled(self.now() + length, false);
            sleep(length).await;
            if self.plan.weather == Weather::Losses && self.chance(0.6) {
                self.inner.wipe();
                self.audit.lock().troubled(self.now(), true);
            }
            self.down.store(false, Relaxed);
        }
    }

    async fn deliver<'a, T>(
        &self,
        call: Call<'_>,
        step: impl for<'c> Fn(Call<'c>, &'c &'a ()) -> BoxFuture<'c, Stored<T>>,
    ) -> Stored<T> {
        let mut rules = call.rules.clone();
        match self.plan.sabotage {
            Some(Sabotage::AdmitsFaster) => rules.admit = rules.admit.map(|admit| admit * 5 / 4),
            Some(Sabotage::RaisesCap) => rules.max_active = rules.max_active.map(|cap| cap + 1),
            Some(Sabotage::RaisesStock) => rules.stock = rules.stock.map(|stock| stock + 1),
            Some(Sabotage::WaitsForAbsent) => (rules.absent_after, rules.hold_turn) = (HOUR, HOUR),
            Some(Sabotage::EndsTurnsEarly) => rules.max_session = Some(2 * SECOND),
            _ => {}
        }
        let call = Call { rules: &rules, ..call };
        sleep(MILLISECOND).await;
        if self.down.load(Relaxed) {
            sleep(800 * MILLISECOND).await;
            return Err(StoreError::Unavailable("frozen".into()));
        }
        if self.chance(0.05) {
            step(call, &&()).await?;
        }
        let answer = step(call, &&()).await;
        if self.plan.weather != Weather::Calm && self.now() < START + 2 * MINUTE && self.chance(0.002) {
            self.audit.lock().troubled(self.now(), false);
            return Err(StoreError::Unavailable("the reply was lost".into()));
        }
        answer
    }
}

#[async_trait]
impl Store for Faulty {
    async fn connect(&self) -> Stored<()> {
        Ok(())
    }

    async fn join(&self, call: Call<'_>, joins: &[Join]) -> Stored<Vec<Standing>> {
        let standings = self.deliver(call, |call, _| self.inner.join(call, joins)).await;
        self.audit.lock().saw(self.now(), self.inner.peek().0);
        standings
    }

    async fn look(&self, call: Call<'_>, tickets: &[Place]) -> Stored<Vec<Standing>> {
        let forget = |&Place(id, number, score): &Place| match self.plan.sabotage {
            Some(Sabotage::ForgetsSleepers) => {
                Place(id, number, score.filter(|score| self.inner.peek().0.contains(score)))
            }
            Some(Sabotage::ForgetsSpent) => Place(id, self.now(), score),
            _ => Place(id, number, score),
        };
        let tickets: Vec<Place> = tickets.iter().map(forget).collect();
        let standings = self.deliver(call, |call, _| self.inner.look(call, &tickets)).await;
        self.audit.lock().saw(self.now(), self.inner.peek().0);
        standings
    }

    async fn beat(&self, call: Call<'_>, tickets: &[Place]) -> Stored<()> {
        if self.has(Sabotage::ReordersLine) {
            let reversed: Vec<Place> = tickets
                .iter()
                .map(|&Place(id, number, _)| Place(id, number, Some(DRAW_SCORES * 2 - number)))
                .collect();
            self.inner.look(call, &reversed).await?;
        }
        self.deliver(call, |call, _| self.inner.beat(call, tickets)).await
    }

    async fn stay(&self, call: Call<'_>, stays: &[Stay]) -> Stored<()> {
        self.deliver(call, |call, _| self.inner.stay(call, stays)).await
    }

    async fn finish(&self, call: Call<'_>, finishes: &[Finish]) -> Stored<u64> {
        self.deliver(call, |call, _| self.inner.finish(call, finishes)).await
    }

    async fn claim(&self, call: Call<'_>, claims: &[Claim]) -> Stored<Vec<Claimed>> {
        self.deliver(call, |call, _| self.inner.claim(call, claims)).await
    }

    async fn tick(&self, call: Call<'_>, tick: &Tick) -> Stored<Ticked> {
        let mut ticked = self.deliver(call, |call, _| self.inner.tick(call, tick)).await?;
        self.audit.lock().ticked(&ticked, self.inner.peek().0);
        ticked.events.retain(|event| !(self.has(Sabotage::HidesEnds) && event.1 == Happened::Done));
        Ok(ticked)
    }

    async fn survey(&self, call: Call<'_>, report: &Report) -> Stored<Survey> {
        let mut survey = self.deliver(call, |call, _| self.inner.survey(call, report)).await?;
        if self.has(Sabotage::SkewsIndex) {
            survey.index.samples.iter_mut().for_each(|(_, position)| *position += *position / 8);
        }
        Ok(survey)
    }

    async fn recover(&self, call: Call<'_>, memory: &Memory) -> Stored<Recovered> {
        self.deliver(call, |call, _| self.inner.recover(call, memory)).await
    }

    async fn adjust(&self, call: Call<'_>, change: &Change) -> Stored<Overrides> {
        self.deliver(call, |call, _| self.inner.adjust(call, change)).await
    }

    async fn reset(&self, call: Call<'_>, request: &VisitorId) -> Stored<()> {
        self.inner.reset(call, request).await
    }

    async fn sales(&self, call: Call<'_>, after: &SaleId) -> Stored<Vec<Sale>> {
        self.inner.sales(call, after).await
    }

    async fn history(&self, call: Call<'_>) -> Stored<Vec<String>> {
        self.inner.history(call).await
    }
}
