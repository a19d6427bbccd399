//! What rooms cost while nobody comes, and how soon one wakes.

use std::time::Instant;

use futures_util::future::join_all;

use crate::rig::{cpu, percentile, seconds_until};
use crate::support::gateway::{Gateway, on_redis};
use crate::support::link::Link;
use crate::support::pause;
use crate::support::redis::Redis;
use crate::support::shop::Shop;

/// The visitors' turns idle out in the first third of this. Asking whether they have could wake their rooms.
const FALLING_QUIET_SECONDS: f64 = 20.0;
const MEASURED_SECONDS: f64 = 20.0;
const VISITED_ONE_IN: usize = 10;
const FIRST_VISITORS: usize = 10;

pub async fn run(rooms: usize) {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let links = [Link::to(&redis), Link::to(&redis)];
    let room = |room| {
        format!("[rooms.r{room}]\npaths = ['/r{room}']\nadmit = 100\nevery = '1s'\nidle_timeout = '5s'\n")
    };
    let tables: String = (0..rooms).map(room).collect();
    let configs = links.each_ref().map(|link| on_redis(&link.url()) + &tables);
    let nodes = join_all(configs.iter().map(|config| Gateway::start(&shop.url, config))).await;
    for (visit, room) in (0..rooms).step_by(VISITED_ONE_IN).enumerate() {
        let mut visitor = nodes[visit % 2].visitor();
        for _ in 0..2 {
            visitor.get(&format!("/r{room}")).await;
        }
    }
    pause(FALLING_QUIET_SECONDS).await;

    let used = || [&redis.process, &nodes[0].process, &nodes[1].process].map(cpu);
    let (commands_before, before) = (redis.commands_so_far(), used());
    pause(MEASURED_SECONDS).await;
    let (after, commands) = (used(), redis.commands_so_far() - commands_before);
    let [redis_load, first, second] =
        [0, 1, 2].map(|server| 100.0 * (after[server] - before[server]) / MEASURED_SECONDS);
    let connections = links.each_ref().map(Link::open_connections);
    let memory = [0, 1].map(|node| nodes[node].process.memory("VmRSS") / 1024);
    println!(
        "{rooms} idle rooms on two nodes: Redis {redis_load:.2}% of a core, for {:.0} commands a second",
        commands as f64 / MEASURED_SECONDS
    );
    println!(
        "The nodes: {connections:?} connections to Redis, [{first:.2}, {second:.2}]% of a core, {memory:?} MiB"
    );

    let (mut answered, mut shown, mut admitted) = (Vec::new(), Vec::new(), 0);
    for room in (1..rooms).step_by(VISITED_ONE_IN).take(FIRST_VISITORS) {
        let asked = Instant::now();
        admitted += usize::from(nodes[0].visitor().get(&format!("/r{room}")).await.status == 200);
        answered.push(1000.0 * asked.elapsed().as_secs_f64());
        let seen =
            seconds_until(10.0, async || nodes[1].report(&format!("r{room}")).await["active"] == 1).await;
        shown.push(1000.0 * seen.unwrap_or(f64::INFINITY));
    }
    for (what, times) in
        [("A room's first visitor is answered", &answered), ("The other node then shows them", &shown)]
    {
        println!(
            "{what} in {:.1} ms at the median, and {:.1} ms at worst",
            percentile(times, 50),
            percentile(times, 100)
        );
    }

    assert!(redis_load < 2.0, "idle rooms keep Redis busy");
    assert!(connections.iter().all(|count| *count <= 16), "a node has too many connections");
    assert_eq!(admitted, answered.len(), "a first visitor had to wait");
    assert!(percentile(&shown, 100) <= 2000.0, "the other node's figures were over 2 s old");
}
