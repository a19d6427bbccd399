//! What a join costs on the embedded store and on Redis, and how long a million in line take to stop and start.

use std::time::Instant;

use crate::line::ROOM;
use crate::rig::{self, HIGH_LIMITS, SERVER_CORE, cpu, pinned, seconds_until};
use crate::support::gateway::{Gateway, binary};
use crate::support::pause;
use crate::support::process::Process;
use crate::support::redis::Redis;
use crate::wire::{self, JOIN};

const SHOP: &str = "http://127.0.0.1:1";
/// The stores take turns, so that a change in the machine's speed strikes both alike.
const ROUNDS: usize = 10;

async fn embedded(room: &str) -> Gateway {
    let (directory, config) = (tempfile::tempdir().unwrap(), format!("{HIGH_LIMITS}{room}"));
    Gateway::start_in(directory, SHOP, &config, |command| pinned(SERVER_CORE, command.get_program())).await
}

/// In seconds of CPU, with what is written behind.
async fn cost_of_joins(joins: usize, gateway: &Gateway, servers: &[&Process]) -> f64 {
    let used = || servers.iter().map(|server| cpu(server)).sum::<f64>();
    let before = used();
    wire::for_each(gateway.port, JOIN, &mut vec![String::new(); joins]).await;
    pause(0.5).await;
    used() - before
}

/// Returns the gateway with the embedded store.
async fn compare_joins(name: &str, room: &str, joins: usize) -> Gateway {
    let (alone, redis) = (embedded(room).await, Redis::start());
    let shared = rig::gateway(SERVER_CORE, SHOP, &redis, room).await;
    let mut costs = [0.0; 2];
    for _ in 0..ROUNDS {
        costs[0] += cost_of_joins(joins / ROUNDS, &alone, &[&alone.process]).await;
        costs[1] += cost_of_joins(joins / ROUNDS, &shared, &[&shared.process, &redis.process]).await;
    }
    let [embedded, redis] = costs.map(|cost| cost * 1e6 / joins as f64);
    println!("µs of CPU for a join {name}: {embedded:.1} on the embedded store, and {redis:.1} with Redis");
    alone
}

pub async fn run(in_line: usize) {
    rig::step_aside();
    compare_joins("in a draw", &format!("{ROOM}\nopens_at = 2100-01-01T00:00:00Z"), in_line / 5).await;
    let mut gateway = compare_joins("in a line", ROOM, in_line).await;
    pause(2.0).await;
    let waiting = gateway.room().await["waiting"].clone();
    let megabytes = gateway.path("ropeline.data").metadata().unwrap().len() >> 20;
    println!(
        "{waiting} wait, in a file of {megabytes} MiB and {} MiB of memory",
        gateway.process.memory("VmRSS") >> 10
    );

    for signal in ["TERM", "KILL"] {
        let began = Instant::now();
        gateway.process.signal(signal);
        let has_exited = async || gateway.process.0.try_wait().unwrap().is_some();
        let stop = seconds_until(60.0, has_exited).await.expect("it does not stop");
        gateway.restart_as(pinned(SERVER_CORE, binary())).await;
        let both = began.elapsed().as_secs_f64();
        assert_eq!(gateway.room().await["waiting"], waiting);
        println!("After SIG{signal} it stopped in {stop:.1} s, and was listening again at {both:.1} s");
    }
}
