//! The rate, and the end of a turn, when Redis is far away or has much to catch up on.

use std::cell::Cell;
use std::time::Instant;

use futures_util::future::join_all;
use serde_json::Value;

use crate::rig::{self, HIGH_LIMITS, OTHER_CORE, Peer, SERVER_CORE, seconds_until};
use crate::support::gateway::{Gateway, on_redis};
use crate::support::link::Link;
use crate::support::pause;
use crate::support::redis::Redis;
use crate::support::visitor::Visitor;
use crate::wire::{self, JOIN, POLL, Wire};

/// Nobody is set aside during a run, and a POST to `/done` ends a turn.
const ROOM: &str = "[rooms.shop]\nabsent_after = '10m'\nhold_turn = '10m'\n\
    done_when = [{ path = '/done', methods = ['POST'], status = [200], items = 0 }]\n";
const POLLS_A_SECOND: f64 = 26_000.0;
const CONNECTIONS: usize = 64;
/// The promise: once a turn is done, its pass buys nothing more on any node within this many seconds.
const PASS_ENDS_WITHIN: f64 = 2.0;

pub async fn run() {
    rig::step_aside();
    let shop = Peer::nginx(OTHER_CORE, "", "return 200 shop;");
    let (rate_under_polls, pass_under_polls) = under_renewing_polls(&shop).await;
    let (high_rate, limited_by) = at_a_high_rate(&shop).await;
    let pass_after_wipe = after_a_wipe(&shop).await;

    assert!((rate_under_polls / 100.0 - 1.0).abs() < 0.05, "renewals held up the line");
    assert!(pass_under_polls <= PASS_ENDS_WITHIN, "renewals held up the end of a turn");
    assert!(high_rate >= 0.95 * 20_000.0 || limited_by == "store_latency", "`limited_by` is not true");
    assert!(pass_after_wipe <= PASS_ENDS_WITHIN, "the rebuilding held up the end of a turn");
}

/// Returns the turns a second, and how long a finished pass worked.
async fn under_renewing_polls(shop: &Peer) -> (f64, f64) {
    let (redis, limits) = (Redis::start(), "admit = 100\nevery = '1s'");
    let link = Link::to(&redis);
    let busy = node(shop, &link.url(), limits).await;
    let shoppers = shoppers(&busy).await;
    let line = paused_line(&busy, 60_000).await;
    link.set_round_trip(0.015);
    busy.pause(false).await;

    let (started, polls) = (Instant::now(), Polls::default());
    let measure = async {
        pause(5.0).await;
        let rate = turns_a_second(&busy, 15.0).await;
        // It starts only now, since an idle node would have kept the line moving for the busy one.
        let other = node(shop, &link.url(), limits).await;
        (rate, finished_passes_work_for(shoppers, &other, &busy).await)
    };
    // The front of the line is left out, since its turns come.
    let (rate, worked) = tokio::select! {
        figures = measure => figures,
        () = poll(busy.port, &line[20_000..], &polls) => unreachable!(),
    };
    let [sent, renewed] =
        [polls.sent, polls.renewed].map(|count| count.get() as f64 / started.elapsed().as_secs_f64());
    println!(
        "Redis 15 ms away: {sent:.0} polls a second of the {POLLS_A_SECOND} aimed at, and {renewed:.0} renewed"
    );
    println!(
        "Meanwhile {rate:.1} turns a second, of 100. A finished pass worked for {worked:.2} s on another node"
    );
    (rate, worked)
}

/// Returns the turns a second, and `limited_by`.
async fn at_a_high_rate(shop: &Peer) -> (f64, Value) {
    let redis = Redis::start();
    let link = Link::to(&redis);
    let gateway = node(shop, &link.url(), "admit = 20000\nevery = '1s'").await;
    paused_line(&gateway, 300_000).await;
    link.set_round_trip(0.03);
    gateway.pause(false).await;
    pause(2.0).await;
    let (rate, limited_by) = (turns_a_second(&gateway, 8.0).await, gateway.room().await["limited_by"].take());
    println!("Redis 30 ms away: {rate:.0} turns offered a second, of 20000, and limited by {limited_by}");
    (rate, limited_by)
}

/// Returns how long a finished pass worked.
async fn after_a_wipe(shop: &Peer) -> f64 {
    const TURNS: usize = 178_000;
    let (redis, limits) = (Redis::start(), "max_active = 1000000");
    let nodes = [node(shop, &redis.url(), limits).await, node(shop, &redis.url(), limits).await];
    let mut tokens = vec![String::new(); TURNS];
    for request in [JOIN, "GET /"] {
        wire::for_each(nodes[0].port, request, &mut tokens).await;
    }
    let shoppers = shoppers(&nodes[1]).await;
    nodes[1].until("active", TURNS + shoppers.len()).await;
    pause(2.0).await;
    redis.cli("FLUSHALL");
    let worked = finished_passes_work_for(shoppers, &nodes[0], &nodes[1]).await;
    println!(
        "{TURNS} turns, and then Redis is wiped: a finished pass worked for {worked:.2} s on another node"
    );
    worked
}

async fn node(shop: &Peer, redis_url: &str, limits: &str) -> Gateway {
    let config = format!("{}{HIGH_LIMITS}{ROOM}{limits}", on_redis(redis_url));
    let pin = |command: std::process::Command| rig::pinned(SERVER_CORE, command.get_program());
    Gateway::start_in(tempfile::tempdir().unwrap(), &shop.url(), &config, pin).await
}

/// A few who walk into the quiet room and take their turns.
async fn shoppers(gateway: &Gateway) -> Vec<Visitor> {
    let mut shoppers = gateway.line(4).await;
    for shopper in &mut shoppers {
        assert_eq!(shopper.get("/").await.status, 200);
    }
    shoppers
}

async fn paused_line(gateway: &Gateway, length: usize) -> Vec<String> {
    gateway.pause(true).await;
    let mut tickets = vec![String::new(); length];
    // In parts, so that the tickets are roughly in the order of the line.
    for part in tickets.chunks_mut(10_000) {
        wire::for_each(gateway.port, JOIN, part).await;
    }
    tickets
}

#[derive(Default)]
struct Polls {
    sent: Cell<usize>,
    renewed: Cell<usize>,
}

/// Polls for ever. Each ticket is sent as it was first issued, so it is always due for renewal.
async fn poll(port: u16, tickets: &[String], Polls { sent, renewed }: &Polls) {
    let started = Instant::now();
    let connection = async |_| {
        let mut wire = Wire::open(port).await;
        loop {
            if sent.get() as f64 > started.elapsed().as_secs_f64() * POLLS_A_SECOND {
                pause(0.002).await;
                continue;
            }
            let ticket = &tickets[sent.replace(sent.get() + 1) % tickets.len()];
            let mut newest = ticket.clone();
            assert_eq!(wire.send(POLL, &mut newest).await.status, 202);
            renewed.set(renewed.get() + usize::from(newest != *ticket));
        }
    };
    join_all((0..CONNECTIONS).map(connection)).await;
}

/// By the store's own clock, since a node's figures may be late.
async fn turns_a_second(gateway: &Gateway, seconds: f64) -> f64 {
    let read = async || {
        let point = gateway.room().await["now"].take();
        (point["totals"]["offered"].as_f64().unwrap(), point["at"].as_f64().unwrap())
    };
    let (offered_before, from) = read().await;
    pause(seconds).await;
    let (offered, to) = read().await;
    (offered - offered_before) / (to - from)
}

/// Ends the turns half a second apart on one node. Returns the longest that a pass then worked on the other.
async fn finished_passes_work_for(shoppers: Vec<Visitor>, ending: &Gateway, other: &Gateway) -> f64 {
    let each = shoppers.iter().zip(0..).map(async |(shopper, order)| {
        pause(0.5 * f64::from(order)).await;
        assert_eq!(shopper.at(&ending.url()).post("/done").await.status, 200);
        let is_refused = async || shopper.at(&other.url()).post("/").await.status != 200;
        seconds_until(30.0, is_refused).await.unwrap_or(f64::INFINITY)
    });
    join_all(each).await.into_iter().fold(0.0, f64::max)
}
