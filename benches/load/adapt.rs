//! `adapt` beside a fixed rate, in front of shops whose capacity drops to a third and later returns.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::rig::{HIGH_LIMITS, percentile};
use crate::support::gateway::{Gateway, on_redis};
use crate::support::pause;
use crate::support::redis::Redis;
use crate::support::shop::Shop;
use crate::support::visitor::{Visitor, client};

/// In seconds.
const WEAK: std::ops::Range<f64> = 20.0..110.0;
const END: f64 = 180.0;

/// When each answer was given, and its latency.
type Answers = Vec<(f64, f64)>;

/// The shop is one queue, served at 180 requests a second or at 60. Each visitor makes five, a second apart.
async fn sale(adapt: &str) -> Answers {
    let (started, book) = (Instant::now(), Arc::new(Mutex::new(Answers::new())));
    let answers = book.clone();
    let serve = async move || {
        let (now, done) = (started.elapsed().as_secs_f64(), {
            let (now, mut book) = (started.elapsed().as_secs_f64(), book.lock().unwrap());
            let start = book.last().map_or(now, |(free_at, _)| now.max(*free_at));
            let done = start + 1.0 / if WEAK.contains(&start) { 60.0 } else { 180.0 };
            book.push((done, done - now));
            done
        });
        pause((done - now).max(0.0)).await;
    };
    let (shop, redis) = (Shop::serving(axum::Router::new().fallback(serve)).await, Redis::start());
    let config =
        format!("{}{HIGH_LIMITS}[rooms.shop]\nadmit = 300\nevery = '10s'\n{adapt}", on_redis(&redis.url()));
    let nodes = futures_util::future::join_all((0..2).map(|_| Gateway::start(&shop.url, &config))).await;
    let (mut crowd, client) = (tokio::task::JoinSet::new(), client().build().unwrap());
    while started.elapsed().as_secs_f64() < END {
        for arrival in nodes[0].room().await["waiting"].as_u64().unwrap()..150 {
            let mut visitor = Visitor { client: client.clone(), ..nodes[arrival as usize % 2].visitor() };
            crowd.spawn(async move {
                visitor.join().await;
                visitor.wait().await;
                for _ in 0..5 {
                    let _ = visitor.try_send(visitor.request(reqwest::Method::GET, "/")).await;
                    pause(rand::random_range(0.5..1.5)).await;
                }
            });
        }
        pause(0.5).await;
    }
    std::mem::take(&mut answers.lock().unwrap())
}

fn during(answers: &Answers, from: f64, to: f64) -> String {
    let latencies =
        Vec::from_iter(answers.iter().filter(|(at, _)| (from..to).contains(at)).map(|(_, latency)| *latency));
    format!("{:.2} | {:.0}", percentile(&latencies, 95), latencies.len() as f64 / (to - from))
}

pub async fn run() {
    let (fixed, adapting) =
        tokio::join!(sale(""), sale("adapt = { target_latency = '500ms', min_admit = 10 }"));
    println!(
        "The shop is weak from {} s to {} s.\n| Seconds | Fixed: p95 s | Answers a second | Adapting: p95 s | Answers a second |",
        WEAK.start, WEAK.end
    );
    let tens = (0..END as u32).step_by(10).map(|from| (f64::from(from), f64::from(from + 10)));
    for (from, to) in tens.chain([(WEAK.start + 30.0, WEAK.end)]) {
        println!("| {from}–{to} | {} | {} |", during(&fixed, from, to), during(&adapting, from, to));
    }
}
