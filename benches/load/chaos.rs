//! Three nodes, Sentinel and 20,000 visitors, with node kills, a failover, a freeze and a wipe.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use reqwest::Method;
use serde_json::Value;
use tokio::task::{JoinSet, spawn_blocking};

use crate::support::gateway::{Gateway, on_redis};
use crate::support::redis::Sentinels;
use crate::support::shop::Shop;
use crate::support::visitor::{Answer, Visitor, client};
use crate::support::{eventually, pause};

const VISITORS: usize = 20_000;
const RATE: f64 = 125.0;
const ARRIVAL_SECONDS: f64 = 110.0;

#[derive(Default)]
struct Tally {
    /// Each visitor's ticket number, and when they reached the shop.
    entries: Vec<(u64, f64)>,
    lost: u64,
    shoppers_failed: u64,
    /// When each turn ended, and when its ticket then got another.
    second_turns: Vec<(f64, f64)>,
    slowest: f64,
}

struct Run {
    nodes: Vec<String>,
    started: Instant,
    tally: Mutex<Tally>,
}

impl Run {
    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// Goes to any node and, as a balancer would, to another if that one is dead.
    async fn send(&self, visitor: &mut Visitor, method: Method, path: &str) -> Answer {
        for _ in 0..100 {
            visitor.base = self.nodes[rand::random_range(0..self.nodes.len())].clone();
            let sent = self.now();
            if let Ok(answer) = visitor.try_send(visitor.request(method.clone(), path)).await {
                let slowest = &mut self.tally.lock().unwrap().slowest;
                *slowest = slowest.max(self.now() - sent);
                return answer;
            }
        }
        panic!("no node answers");
    }
}

fn claim(visitor: &Visitor, name: &str) -> Option<u64> {
    jsonwebtoken::dangerous::insecure_decode_claims::<Value>(visitor.token.as_ref()?).ok()?[name].as_u64()
}

async fn visit(run: Arc<Run>, mut visitor: Visitor) {
    let mut answer = run.send(&mut visitor, Method::POST, "/_ropeline/join").await;
    let (number, score, mut ticket) = (claim(&visitor, "n"), claim(&visitor, "score"), visitor.clone());
    while answer.status == 202 && claim(&visitor, "score") <= score {
        pause(answer.json["poll_after_seconds"].as_f64().unwrap()).await;
        ticket = visitor.clone();
        answer = run.send(&mut visitor, Method::GET, "/_ropeline/status").await;
    }
    if answer.status != 200 {
        run.tally.lock().unwrap().lost += 1;
        return;
    }
    run.tally.lock().unwrap().entries.push((number.unwrap(), run.now()));
    for path in ["/", "/", "/", "/sell?items=0"] {
        let status = run.send(&mut visitor, Method::GET, path).await.status;
        run.tally.lock().unwrap().shoppers_failed += u64::from(status != 200);
        pause(1.5).await;
    }

    // Everyone tries their old ticket again.
    let ended = run.now() - 1.5;
    pause(rand::random_range(0.5..10.0)).await;
    for _ in 0..3 {
        match run.send(&mut ticket, Method::GET, "/_ropeline/status").await.status {
            200 => return run.tally.lock().unwrap().second_turns.push((ended, run.now())),
            202 => pause(2.0).await,
            _ => return,
        }
    }
}

async fn offered(node: &Gateway) -> u64 {
    let report = node.room().await;
    if report["store_up"] == true { report["now"]["totals"]["offered"].as_u64().unwrap() } else { 0 }
}

/// Returns when each outage of Redis began and ended.
async fn break_things(
    run: &Run,
    nodes: &mut [Gateway],
    mut sentinels: Sentinels,
) -> (Sentinels, [(f64, f64); 2]) {
    let until = async |second: f64| pause((second - run.now()).max(0.0)).await;
    until(15.0).await;
    nodes[0].restart().await;

    until(30.0).await;
    let before = offered(&nodes[1]).await;
    sentinels = spawn_blocking(move || (sentinels.kill_primary(), sentinels).1).await.unwrap();
    let elected = run.now();
    eventually("Redis offers turns again", async || offered(&nodes[1]).await > before + RATE as u64).await;
    println!("Redis was offering turns again {:.1} s after the election", run.now() - elected);
    let failover = (30.0, run.now());

    until(55.0).await;
    sentinels.servers[0].process.signal("STOP");
    until(75.0).await;
    sentinels.servers[0].process.signal("CONT");
    eventually("the nodes are back", async || offered(&nodes[1]).await > 0).await;
    let freeze = (55.0, run.now());

    until(95.0).await;
    sentinels.servers[0].cli("FLUSHALL");
    until(125.0).await;
    nodes[2].restart().await;
    (sentinels, [failover, freeze])
}

pub async fn run() {
    let (shop, sentinels) = (Shop::start().await, Sentinels::start());
    let config = format!(
        "{}limits.joins_per_minute = 0\n[rooms.shop]\nadmit = {RATE}\nevery = '1s'",
        on_redis(&sentinels.url())
    );
    let mut nodes = futures_util::future::join_all((0..3).map(|_| Gateway::start(&shop.url, &config))).await;
    let run = Arc::new(Run {
        nodes: nodes.iter().map(Gateway::url).collect(),
        started: Instant::now(),
        tally: Mutex::default(),
    });
    let (mut crowd, visitor) =
        (JoinSet::new(), Visitor { client: client().build().unwrap(), ..Visitor::new("") });
    for arrival in 0..VISITORS {
        let (run, visitor) = (run.clone(), visitor.clone());
        crowd.spawn(async move {
            // Most come early, and some during every fault.
            pause(ARRIVAL_SECONDS * (arrival as f64 / VISITORS as f64).powi(2)).await;
            visit(run, visitor).await;
        });
    }
    let (_sentinels, outages) = break_things(&run, &mut nodes, sentinels).await;
    tokio::time::timeout(std::time::Duration::from_secs(300), crowd.join_all())
        .await
        .expect("the line did not drain");

    let mut tally = std::mem::take(&mut *run.tally.lock().unwrap());
    println!("{} entered in {:.0} s; places lost: {}", tally.entries.len(), run.now(), tally.lost);
    let in_outage =
        |(ended, again): &&(f64, f64)| outages.iter().any(|(from, to)| *ended < to + 2.0 && *again > *from);
    let excused = tally.second_turns.iter().filter(in_outage).count();
    println!("Second turns: {excused} around an outage, {} otherwise", tally.second_turns.len() - excused);
    println!(
        "Shoppers' requests that failed: {}; the slowest answer took {:.2} s",
        tally.shoppers_failed, tally.slowest
    );

    tally.entries.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
    let mut first_behind = f64::MAX;
    let overtaken: Vec<f64> = tally
        .entries
        .iter()
        .map(|(_, at)| (first_behind = first_behind.min(*at), at - first_behind).1)
        .collect();
    let [median, p99, worst] = [50, 99, 100].map(|percent| crate::rig::percentile(&overtaken, percent));
    println!(
        "Entered after someone with a later ticket by: {median:.1} s at the median, {p99:.1} s at p99, {worst:.1} s at worst"
    );
    let rate = |from: f64, length: f64| {
        tally.entries.iter().filter(|(_, at)| (from..from + length).contains(at)).count() as f64 / length
    };
    let peak = |length| (2..run.now() as u32).map(|second| rate(second.into(), length)).fold(0.0, f64::max);
    println!(
        "Entries a second, of {RATE}: {:.0} in the freeze; at the peak {:.0} over 1 s and {:.0} over 10 s",
        rate(55.0, 20.0),
        peak(1.0),
        peak(10.0)
    );
}
