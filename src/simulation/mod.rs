//! Whole sales on a virtual clock: three nodes with the real room and scheduler, a seeded crowd, and
//! a store that misbehaves. [`audit`] checks the promises at every step.

mod adapting;
mod audit;
mod crowd;
mod faults;

use std::sync::Arc;

use audit::Audit;
use faults::{Faulty, Sabotage};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::task::JoinSet;

use crate::clock::Clock;
use crate::queue::{MINUTE, Micros, Overrides, Rules, SECOND, duration};
use crate::room::{Room, Settings, WhenDown};
use crate::scheduler::{Running, Scheduler};
use crate::store::Change;

const START: Micros = 1_800_000_000 * SECOND;

/// What goes wrong. In all of them, some calls reach the store twice.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Weather {
    Calm,
    /// Lost replies and outages, with `when_down = "hold"`.
    Outages,
    /// The same with `trickle`, and the store comes back empty too.
    Losses,
}

#[derive(Clone, Debug)]
struct Plan {
    seed: u64,
    rules: Rules,
    weather: Weather,
    visitors: u32,
    arrive_over: Micros,
    /// The shares who close the tab, and whose phone sleeps for a while.
    give_up: f64,
    sleep: f64,
    /// The longest that a quitter waits.
    patience: Micros,
    stay: Micros,
    sabotage: Option<Sabotage>,
}

struct World {
    store: Arc<Faulty>,
    nodes: Vec<Arc<Room>>,
    _running: Vec<Running>,
}

async fn sleep(span: Micros) {
    tokio::time::sleep(duration(span)).await;
}

impl World {
    async fn start(plan: &Plan, settings: Settings) -> Arc<Self> {
        let store = Arc::new(Faulty::new(plan.clone()));
        let (mut nodes, mut running) = (Vec::new(), Vec::new());
        for skew in [0, -7 * SECOND, 5 * SECOND] {
            let room = Arc::new(Room::new(
                "shop",
                settings.clone(),
                store.clone(),
                Clock::starting_at(START + skew),
            ));
            running.push(Scheduler::start(room.clone()).await);
            nodes.push(room);
            sleep(SECOND / 30).await;
        }
        Arc::new(Self { store, nodes, _running: running })
    }

    /// Plays the operator who resumes a room that has halted.
    async fn resume_when_halted(self: Arc<Self>) {
        loop {
            sleep(10 * SECOND).await;
            if self.nodes[0].view.load().figures.halted {
                let set = Overrides { paused: Some(false), ..Overrides::default() };
                let _ = self.nodes[0].adjust(&Change { set, unset: Vec::new() }).await;
            }
        }
    }
}

impl Plan {
    fn random(seed: u64, weather: Weather) -> Self {
        let random = &mut StdRng::seed_from_u64(seed);
        let (has_rate, has_cap) = [(true, false), (false, true), (true, true)][seed as usize % 3];
        let is_sale = seed % 4 == 3;
        let rules = Rules {
            admit: has_rate.then(|| random.random_range(10..30)),
            every: has_rate.then_some(5 * SECOND),
            batch: has_rate && random.random_bool(0.3),
            max_active: has_cap.then(|| random.random_range(25..50)),
            absent_after: 12 * SECOND,
            hold_turn: 6 * SECOND,
            idle_timeout: 8 * SECOND,
            done_grace: 2 * SECOND,
            opens_at: random.random_bool(0.3).then_some(START + 10 * SECOND),
            stock: is_sale.then(|| random.random_range(40..90)),
            identity: is_sale,
            ..Rules::default()
        };
        let (arrive_over, patience, stay) = (20 * SECOND, 40 * SECOND, 6 * SECOND);
        Self {
            seed,
            rules,
            weather,
            visitors: 300,
            arrive_over,
            give_up: 0.15,
            sleep: 0.1,
            patience,
            stay,
            sabotage: None,
        }
    }

    /// Plays the sale until the line has drained.
    fn play(&self) -> Audit {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(async {
            let when_down = if self.weather == Weather::Losses { WhenDown::Trickle } else { WhenDown::Hold };
            let world = World::start(
                self,
                Settings { rules: self.rules.clone(), adapt: None, when_down, shared: true },
            )
            .await;
            tokio::spawn(world.store.clone().misbehave());
            tokio::spawn(world.clone().resume_when_halted());
            let crowd: JoinSet<()> =
                (0..self.visitors).map(|visitor| crowd::visit(world.clone(), visitor)).collect();
            let drained = tokio::time::timeout(duration(30 * MINUTE), crowd.join_all()).await.is_ok();
            sleep(MINUTE + self.rules.absent_after + self.rules.idle_timeout).await;
            let mut audit = world.store.audit.lock();
            audit.ended(drained, world.store.inner.peek());
            audit.clone()
        })
    }
}

fn keeps_promises(weather: Weather) {
    let seeds = std::env::var("ROPELINE_TEST_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    // Seed 49 has a join that is answered across the opening.
    for seed in (0..seeds).chain([49]) {
        let audit = Plan::random(seed, weather).play();
        assert!(audit.broken.is_empty(), "seed {seed} broke {:#?} in {:?}", audit.broken, audit.plan);
        assert!(audit.entries.len() >= 40, "seed {seed} admitted only {}", audit.entries.len());
    }
}

#[test]
fn every_promise_holds_in_calm_weather() {
    keeps_promises(Weather::Calm);
}

#[test]
fn outages_and_lost_replies_cost_no_place_and_break_no_limit() {
    keeps_promises(Weather::Outages);
}

#[test]
fn a_store_that_comes_back_empty_costs_no_place() {
    keeps_promises(Weather::Losses);
}

#[test]
fn each_promise_that_is_broken_on_purpose_is_caught() {
    use Sabotage::*;
    for (sabotage, promise, seed) in [
        (AdmitsFaster, "rate", 0),
        (RaisesCap, "cap", 1),
        (RaisesStock, "stock", 3),
        (ReordersLine, "order", 0),
        (ForgetsSleepers, "no lost place", 0),
        (ForgetsSpent, "no second turn", 0),
        (WaitsForAbsent, "no wasted turn", 0),
        (EndsTurnsEarly, "shoppers", 0),
        (HidesEnds, "shoppers", 0),
        (SkewsIndex, "true figures", 0),
    ] {
        let audit = Plan { sabotage: Some(sabotage), ..Plan::random(seed, Weather::Calm) }.play();
        assert!(audit.broken.contains_key(promise), "{sabotage:?} was not caught: {:?}", audit.broken);
    }
}

#[test]
fn with_30_percent_abandonment_estimates_are_within_15_percent_and_entries_keep_up() {
    let by_rate = Rules { admit: Some(40), every: Some(10 * SECOND), ..Rules::default() };
    let by_cap = Rules { max_active: Some(150), idle_timeout: 20 * SECOND, ..Rules::default() };
    for rules in [by_rate, by_cap] {
        let crowd = Plan {
            visitors: 3000,
            arrive_over: 2 * MINUTE,
            give_up: 0.3,
            sleep: 0.0,
            ..Plan::random(0, Weather::Calm)
        };
        let audit = Plan { rules, patience: 4 * MINUTE, stay: 20 * SECOND, ..crowd }.play();
        let (error, pace) = (audit.median_estimate_error(), audit.share_of_rate());
        println!("median error {error:.3}, share of the rate {pace:?}");
        assert!(audit.broken.is_empty(), "{:#?}", audit.broken);
        assert!(error < 0.15 && pace.is_none_or(|pace| pace > 0.9));
    }
}
