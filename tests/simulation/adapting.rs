//! `adapt`, in front of a shop whose capacity drops to a third and later returns.

use std::sync::Arc;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::plan::{Plan, Weather};
use super::world::World;
use super::{START, between, sleep};
use crate::gate::answer::poll_after;
use crate::line::model::adapt::Adapt;
use crate::line::model::{MILLISECOND, Rules, SECOND, Span, Timestamp, VisitorId};
use crate::line::room::{Newcomer, OpenRequest, Purpose, Settings, State};

const TARGET: Span = Span::millis(500);
const REQUESTS_PER_VISITOR: i64 = 5;
/// In seconds.
const WEAK: std::ops::Range<i64> = 30..150;
const END: i64 = 230;

/// One queue, served at 180 requests a second or at 60.
#[derive(Default)]
struct Shop {
    free_at: Timestamp,
    /// When each answer was given, and its latency.
    answers: Vec<(Timestamp, Span)>,
}

impl Shop {
    fn serve(&mut self, now: Timestamp) -> Span {
        let start = self.free_at.max(now);
        self.free_at =
            start + SECOND / if WEAK.contains(&((start - START).seconds() as i64)) { 60 } else { 180 };
        self.answers.push((self.free_at, self.free_at - now + 20 * MILLISECOND));
        self.free_at - now + 20 * MILLISECOND
    }

    /// The p95 in seconds, and the answers a second.
    fn during(&self, from: i64, to: i64) -> (f64, f64) {
        let within =
            self.answers.iter().filter(|(at, _)| (from..to).contains(&((*at - START).seconds() as i64)));
        let mut latencies: Vec<Span> = within.map(|(_, latency)| *latency).collect();
        latencies.sort();
        (
            latencies.get(latencies.len() * 95 / 100).map_or(0.0, |latency| latency.seconds()),
            latencies.len() as f64 / (to - from) as f64,
        )
    }
}

async fn visit(world: Arc<World>, shop: Arc<Mutex<Shop>>, number: u32, think: Span) -> Option<()> {
    let (room, mut random) = (&world.nodes[number as usize % 3], StdRng::seed_from_u64(number.into()));
    let mut outcome = room.arrivals.join(Newcomer::asking(VisitorId::from_bits(number.into()))).await;
    while outcome.state == State::Waiting {
        let told = poll_after(&room.snapshot(), &outcome, random.random())?;
        sleep(Span::from_seconds(told)).await;
        outcome = room.visits.visit(&outcome.token?, Purpose::Poll).await;
    }
    let pass = room.visits.visit(&outcome.token?, Purpose::Enter).await.token?;
    for _ in 0..REQUESTS_PER_VISITOR {
        let request = OpenRequest::begin(&room.requests, pass.clone(), false, 1)?;
        let latency = shop.lock().serve(world.server.now());
        sleep(latency).await;
        request.answered(false, Default::default());
        sleep(between(&mut random, think / 2, think * 3 / 2)).await;
    }
    Some(())
}

async fn sale(adapt: Option<Adapt>, think: Span) -> Shop {
    let rules =
        Rules { admit: Some(300), every: Some(10 * SECOND), adapts: adapt.is_some(), ..Rules::default() };
    let plan = Plan { rules: rules.clone(), ..Plan::random(0, Weather::Calm) };
    let (world, shop) = (
        World::start(&plan, Settings { rules, adapt, ..Settings::default() }).await,
        Arc::<Mutex<Shop>>::default(),
    );
    let (mut crowd, mut number) = (tokio::task::JoinSet::new(), 0);
    for _ in 0..END {
        for _ in world.nodes[0].snapshot().view.figures.waiting..150 {
            crowd.spawn(visit(world.clone(), shop.clone(), number, think));
            number += 1;
        }
        sleep(SECOND).await;
    }
    std::mem::take(&mut shop.lock())
}

#[tokio::test(start_paused = true)]
async fn the_rate_follows_the_shops_capacity_without_swinging() {
    assert!(
        sale(None, SECOND).await.during(WEAK.start + 30, WEAK.end).0 > 10.0,
        "a fixed rate should overload this shop"
    );
    for think in [SECOND / 4, SECOND, 2 * SECOND] {
        let shop = sale(Some(Adapt { target_latency: TARGET, min_admit: 10 }), think).await;
        let tens: Vec<(f64, f64)> = (0..END / 10).map(|ten| shop.during(ten * 10, ten * 10 + 10)).collect();
        println!("think {think}: {tens:.2?}");
        for from in (WEAK.start + 30..WEAK.end).step_by(10) {
            assert!(shop.during(from, from + 10).0 < 1.5 * TARGET.seconds(), "p95 at {from} s");
        }
        assert!(shop.during(WEAK.start + 30, WEAK.end).1 > 0.8 * 60.0);
        assert!(shop.during(END - 20, END).1 > 0.95 * 150.0, "the rate did not climb back");
    }
}
