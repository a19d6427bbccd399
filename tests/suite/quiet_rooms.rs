//! Thousands of rooms, nearly all asleep.

use std::time::Duration;

use crate::prelude::*;
use crate::support::link::Link;

const MOST_ROOMS: usize = 2000;

fn rooms(count: usize) -> String {
    (0..count).map(|room| format!("[rooms.r{room}]\npaths = ['/r{room}']\nmax_active = 9\n")).collect()
}

/// Waits for two seconds in which Redis runs fewer scripts than a tenth of the rooms. Awake, each runs twenty.
async fn until_quiet(redis: &Redis) {
    let mut stretches = tokio::time::interval(Duration::from_secs(2));
    stretches.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    stretches.tick().await;
    eventually("the rooms have gone quiet", async || {
        let before = redis.scripts_so_far();
        stretches.tick().await;
        redis.scripts_so_far() - before < MOST_ROOMS / 10
    })
    .await;
}

#[tokio::test]
async fn two_thousand_rooms_share_few_connections_go_quiet_and_wake_for_a_visitor() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let link = Link::to(&redis);
    let gateway = fleet(1, &shop, &link.url(), &rooms(MOST_ROOMS)).await.remove(0);
    until_quiet(&redis).await;
    for room in (0..MOST_ROOMS).step_by(50) {
        assert_eq!(gateway.visitor().get(&format!("/r{room}")).await.status, 200);
    }
    eventually("the last is counted", async || gateway.report("r1950").await["active"] == 1).await;
    assert!(link.open_connections() <= 16, "{} connections", link.open_connections());
}

#[tokio::test]
async fn a_pause_and_the_end_of_a_turn_reach_a_room_that_sleeps_on_another_node() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let config =
        rooms(MOST_ROOMS) + "done_when = [{ path = '/r1999/buy', methods = ['POST'], status = [200] }]";
    let nodes = fleet(2, &shop, &redis.url(), &config).await;
    until_quiet(&redis).await;
    let mut shopper = nodes[0].visitor();
    for node in &nodes {
        shopper.base = node.url();
        assert_eq!(shopper.get("/r1999").await.status, 200);
    }
    until_quiet(&redis).await;

    nodes[0].set_in("r7", json!({ "paused": true })).await;
    assert_eq!(shopper.at(&nodes[0].url()).post("/r1999/buy").await.status, 200);
    eventually("the sale is recorded", async || nodes[0].report("r1999").await["sold"] == 1).await;
    until_quiet(&redis).await;

    // Each is the first request that the room gets, so the news cannot have come by its waking.
    assert_eq!(shopper.post("/r1999/buy").await.state(), "done");
    assert_eq!(nodes[1].visitor().get("/r7").await.state(), "waiting");
    eventually("the pause shows", async || nodes[1].report("r7").await["paused"] == true).await;
}

#[test]
fn one_room_too_many_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let config = format!("upstream.url = 'http://127.0.0.1:3000'\n{}", rooms(MOST_ROOMS + 1));
    std::fs::write(directory.path().join("config.toml"), config).unwrap();
    let output = crate::support::gateway::ropeline(directory.path()).arg("check").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.replace(',', "").contains("more than 2000"), "{said}");
    assert_eq!(said.trim().lines().count(), 1, "{said}");
}
