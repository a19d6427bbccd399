//! Whole sales on a virtual clock: three nodes with the real room and scheduler, a seeded crowd, and
//! a network and a store that misbehave. [`audit`] checks the promises at every step.

mod adapting;
mod audit;
mod crowd;
mod episodes;
mod link;
mod plan;
mod sales;
mod server;
mod world;

use audit::Audit;
use plan::{Plan, Sabotage, Weather};
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::task::JoinSet;
use world::World;

use crate::line::model::{MINUTE, Rules, SECOND, Span, Timestamp};

const START: Timestamp = Timestamp::from_micros(1_800_000_000_000_000);

async fn sleep(span: Span) {
    tokio::time::sleep(span.duration()).await;
}

fn between(random: &mut StdRng, shortest: Span, longest: Span) -> Span {
    Span::micros(random.random_range(shortest.as_micros()..longest.as_micros()))
}

/// Plays the sale until the line has drained.
fn play(plan: &Plan) -> Audit {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::start(plan, plan.settings()).await;
        tokio::spawn(world.clone().misbehave());
        tokio::spawn(world.clone().resume_when_halted());
        let crowd: JoinSet<()> =
            (0..plan.visitors).map(|visitor| crowd::visit(world.clone(), visitor)).collect();
        let drained = tokio::time::timeout((30 * MINUTE).duration(), crowd.join_all()).await.is_ok();
        sleep(MINUTE + plan.rules.absent_after + plan.rules.idle_timeout).await;
        let mut audit = world.audit.lock();
        audit.ended(drained, world.server.contents());
        audit.clone()
    })
}

fn require_promises(plan: &Plan) {
    let (seed, audit) = (plan.seed, play(plan));
    assert!(audit.broken.is_empty(), "seed {seed} broke {:#?} in {plan:?}", audit.broken);
    assert!(audit.entries.len() >= 40, "seed {seed} admitted only {}", audit.entries.len());
}

/// Every third group of six seeds has lanes.
fn keeps_promises(weather: Weather) {
    let seeds = std::env::var("ROPELINE_TEST_SEEDS").map_or(18, |seeds| seeds.parse().unwrap());
    let plan = |seed: u64| match seed / 6 % 3 {
        2 => Plan::random(seed, weather).with_lanes(),
        _ => Plan::random(seed, weather),
    };
    let has_failed = |seed: &u64| std::panic::catch_unwind(|| require_promises(&plan(*seed))).is_err();
    let failed: Vec<u64> = (0..seeds).filter(has_failed).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}

#[test]
fn every_promise_holds_in_calm_weather() {
    keeps_promises(Weather::Calm);
}

#[test]
fn every_promise_holds_with_a_far_store() {
    keeps_promises(Weather::Far);
}

#[test]
fn outages_and_lost_replies_cost_no_place_and_break_no_limit() {
    keeps_promises(Weather::Outages);
}

#[test]
fn after_trickling_through_an_outage_the_order_and_the_cap_hold_again() {
    keeps_promises(Weather::Trickling);
}

#[test]
fn a_store_that_comes_back_empty_or_behind_costs_no_place() {
    keeps_promises(Weather::Losses);
}

#[test]
fn one_nodes_bad_link_stops_no_other() {
    keeps_promises(Weather::OneNode);
}

#[test]
fn the_lua_scripts_keep_the_promises_too() {
    for (seed, weather) in [
        (2, Weather::Far),
        (3, Weather::Outages),
        (5, Weather::Losses),
        (7, Weather::Losses),
        (1, Weather::OneNode),
    ] {
        require_promises(&Plan { runs_lua: true, visitors: 120, ..Plan::random(seed, weather) });
    }
    for (seed, weather) in [(0, Weather::Calm), (4, Weather::Losses)] {
        require_promises(&Plan { runs_lua: true, visitors: 120, ..Plan::random(seed, weather).with_lanes() });
    }
}

#[test]
fn lanes_that_are_served_out_of_order_are_caught() {
    let audit = play(&Plan {
        sabotage: Some(Sabotage::ReordersLanes),
        ..Plan::random(0, Weather::Calm).with_lanes()
    });
    assert!(audit.broken.contains_key("order"), "{:?}", audit.broken);
}

#[test]
fn each_promise_that_is_broken_on_purpose_is_caught() {
    use Sabotage::*;
    use Weather::{Calm, OneNode, Trickling};
    for (sabotage, promise, seed, weather) in [
        (AdmitsFaster, "rate", 0, Calm),
        (RaisesCap, "cap", 1, Calm),
        (RaisesCap, "cap", 1, Trickling),
        (RaisesStock, "stock", 3, Calm),
        (ReordersLine, "order", 0, Calm),
        (ReordersLine, "order", 0, Trickling),
        (ForgetsSleepers, "no lost place", 0, Calm),
        (ForgetsSpent, "no second turn", 0, Calm),
        (WaitsForAbsent, "no wasted turn", 0, Calm),
        (EndsTurnsEarly, "shoppers", 0, Calm),
        (HidesEnds, "shoppers", 0, Calm),
        (SkewsIndex, "true figures", 0, Calm),
        (SettlesForOneNode, "the line moves", 0, OneNode),
    ] {
        // The order is checked only between outages, so the line has to outlast them.
        let visitors = if weather == Trickling { 700 } else { 300 };
        let audit = play(&Plan { sabotage: Some(sabotage), visitors, ..Plan::random(seed, weather) });
        assert!(
            audit.broken.contains_key(promise),
            "{sabotage:?} was not caught in {weather:?}: {:?}",
            audit.broken
        );
    }
}

/// The median error of the estimates, and the share of the rate that entered.
fn with_30_percent_abandonment(rules: Rules) -> (f64, Option<f64>) {
    let crowd = Plan {
        visitors: 3000,
        arrive_over: 2 * MINUTE,
        give_up: 0.3,
        sleep: 0.0,
        ..Plan::random(0, Weather::Calm)
    };
    let audit = play(&Plan { rules, patience: 4 * MINUTE, stay: 20 * SECOND, ..crowd });
    assert!(audit.broken.is_empty(), "{:#?}", audit.broken);
    let (error, pace) = (audit.median_estimate_error(), audit.share_of_rate());
    println!("median error {error:.3}, share of the rate {pace:?}");
    (error, pace)
}

#[test]
fn in_spite_of_abandonment_estimates_by_rate_are_within_5_percent_and_entries_keep_up() {
    let rules = Rules { admit: Some(40), every: Some(10 * SECOND), ..Rules::default() };
    let (error, pace) = with_30_percent_abandonment(rules);
    assert!(error < 0.05 && pace.is_some_and(|pace| pace > 0.9));
}

/// Most of this error is chance: nobody can know when the 150 will leave.
#[test]
fn in_spite_of_abandonment_estimates_by_cap_are_within_10_percent() {
    let rules = Rules { max_active: Some(150), idle_timeout: 20 * SECOND, ..Rules::default() };
    assert!(with_30_percent_abandonment(rules).0 < 0.10);
}
