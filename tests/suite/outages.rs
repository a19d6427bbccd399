//! Redis down, frozen, full, empty, or from the future.

use crate::prelude::*;

/// Waits until every node has a rank index of the line as it is now.
pub async fn line_is_indexed(nodes: &[Gateway]) {
    let each = nodes.iter().map(async |node| {
        node.until("nodes", nodes.len()).await;
        // A node surveys once a second, between two ticks.
        node.until_its_clock_has_run(1.1).await;
        node.until_its_clock_has_run(0.0).await;
    });
    futures_util::future::join_all(each).await;
}

#[tokio::test]
async fn with_redis_frozen_shoppers_slide_the_line_trickles_and_nobody_moves_back() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(
        2,
        &shop,
        &redis.url(),
        "[rooms.shop]\nadmit = 1\nevery = '3s'\nmax_active = 3\nidle_timeout = '4s'\nabsent_after = '8s'",
    )
    .await;
    let mut line = nodes[0].line(8).await;
    let mut shopper = line.remove(0);
    shopper.get("/").await;
    line_is_indexed(&nodes).await;
    shopper.get("/").await;
    redis.process.signal("STOP");
    let frozen_at = std::time::Instant::now();

    let mut newcomer = nodes[1].visitor();
    assert_eq!(newcomer.join().await.state(), "waiting");
    let mut entered = std::collections::BTreeSet::new();
    eventually("the outage has outlasted every timeout, and two have entered", async || {
        let seconds = frozen_at.elapsed().as_secs_f64();
        // The last three fall silent for longer than `absent_after`.
        let asking = if seconds < 2.5 { 7 } else { 4 };
        for node in &nodes {
            shopper.base = node.url();
            assert_eq!(shopper.get("/").await.status, 200);
            for (place, visitor) in line.iter_mut().enumerate().take(asking) {
                visitor.base = node.url();
                entered.extend((visitor.get("/").await.status == 200).then_some(place));
            }
        }
        seconds > 12.5 && entered.len() >= 2
    })
    .await;
    assert_eq!(Vec::from_iter(entered), [0, 1], "only the two free places are given, to the oldest tickets");
    redis.process.signal("CONT");

    nodes[0].until("store_up", true).await;
    nodes[0].until("active", 3).await;
    assert_eq!(nodes[0].room().await["now"]["totals"]["dropped"], 0, "the outage counted as absence");
    nodes[0].pause(true).await;
    assert_eq!((line[6].position().await, newcomer.at(&nodes[0].url()).position().await), (5, 6));
    nodes[0].until_logged("the store is back").await;
    assert_eq!(nodes[0].log().matches("the store is down").count(), 1);
}

#[tokio::test]
async fn hold_admits_nobody_and_open_admits_everyone_after_its_delay() {
    // With no delay, a `hold` that opened would show at once.
    for (mode, delay, expected) in [("hold", "0s", 429), ("open", "3s", 200)] {
        let (shop, mut redis) = (Shop::start().await, Redis::start());
        let config =
            format!("store.when_down = '{mode}'\nstore.open_after = '{delay}'\n[rooms.shop]\nmax_active = 1");
        let nodes = fleet(1, &shop, &redis.url(), &config).await;
        let mut line = nodes[0].line(2).await;
        nodes[0].until("waiting", 1).await;
        redis.process.kill();
        nodes[0].until("limited_by", "store_down").await;
        assert_eq!(line[1].get("/").await.status, 429);
        eventually("the delay is over", async || line[1].get("/").await.status == expected).await;
        let statuses = [line[0].get("/").await, line[1].get("/").await, nodes[0].visitor().get("/").await]
            .map(|answer| answer.status);
        assert_eq!(statuses, [200, expected, expected]);
    }
}

#[tokio::test]
async fn a_quiet_room_stays_invisible_without_redis() {
    let (shop, mut redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(1, &shop, &redis.url(), "[rooms.shop]\nadmit = 1000\nevery = '1s'").await;
    redis.process.kill();
    // A room that sleeps may learn of the outage only from a visitor.
    eventually("the outage is noticed", async || {
        assert_eq!(nodes[0].visitor().get("/").await.status, 200);
        nodes[0].room().await["store_up"] == false
    })
    .await;
    for _ in 0..5 {
        assert_eq!(nodes[0].visitor().get("/").await.status, 200);
    }
}

#[tokio::test]
async fn a_node_starts_without_redis_and_its_tickets_keep_their_order() {
    let (shop, mut redis) = (Shop::start().await, Redis::start());
    redis.process.kill();
    let gateway = fleet(1, &shop, &redis.url(), "[rooms.shop]\nmax_active = 1\nstock = 9").await.remove(0);
    gateway.until_logged("correct `store.url`").await;
    let mut line = gateway.line(3).await;
    assert_eq!(line[2].position().await, 3);
    redis.restart();
    gateway.until("store_up", true).await;
    for visitor in line.iter_mut().rev() {
        assert_eq!(visitor.poll().await.state(), "waiting");
    }
    line[0].until("admitted").await;
    assert_eq!(line[2].poll().await.state(), "waiting");
}

#[tokio::test]
async fn an_emptied_redis_gets_its_line_back_in_order_with_newcomers_behind() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(2, &shop, &redis.url(), "[rooms.shop]\nmax_active = 1").await;
    nodes[0].pause(true).await;
    let mut line = nodes[0].line(6).await;
    let mut spent = line[0].at(&nodes[1].url());
    nodes[0].pause(false).await;
    line[0].until("admitted").await;
    line[0].post("/sell?items=0").await;
    line[1].until("admitted").await;
    line[1].get("/").await;
    line_is_indexed(&nodes).await;

    redis.cli("FLUSHALL");
    // Each visitor polls only once, so that must be while their node can pass it on.
    for node in &nodes {
        node.until_logged("the store is back").await;
    }
    let mut newcomer = nodes[1].line(1).await.remove(0);
    for place in (2..6).rev() {
        assert_eq!(line[place].position().await, place as u64 - 1);
    }
    for node in &nodes {
        node.until("rebuilding", false).await;
    }
    assert_eq!((nodes[0].room().await["active"].as_u64(), spent.poll().await.state()), (Some(1), "done"));
    assert_eq!((line[5].position().await, newcomer.position().await), (4, 5));
    assert_eq!(line[1].post("/sell?items=0").await.status, 200);
    line[2].until("admitted").await;
}

#[tokio::test]
async fn a_redis_that_is_out_of_memory_takes_nobody_new_and_still_drains() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let gateway = fleet(1, &shop, &redis.url(), "[rooms.shop]\nmax_active = 1").await.remove(0);
    let mut line = gateway.line(3).await;
    redis.cli("CONFIG SET maxmemory 1");
    for visitor in &mut line {
        assert_eq!(gateway.visitor().get("/").await.state(), "full");
        visitor.until("admitted").await;
        assert_eq!(visitor.post("/sell?items=1").await.status, 200);
    }
    gateway.until("sold", 3).await;
}

#[tokio::test]
async fn data_and_tokens_from_a_newer_version_are_refused_and_left_alone() {
    let (shop, redis) = (Shop::start().await, Redis::with("maxmemory-policy allkeys-lru"));
    let gateway = fleet(1, &shop, &redis.url(), OPEN_ROOM).await.remove(0);
    gateway.until_logged("set maxmemory-policy to noeviction").await;
    let key = jsonwebtoken::EncodingKey::from_secret(crate::support::gateway::SECRET.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(
        &jsonwebtoken::Header { typ: None, ..Default::default() },
        &json!({ "v": 2 }),
        &key,
    )
    .ok();
    let answer = Visitor { token, ..gateway.visitor() }.get("/").await;
    assert_eq!((answer.status, answer.header("set-cookie")), (503, ""));

    redis.cli("HSET ropeline:{shop}:state format 2");
    eventually("the newer data is noticed", async || {
        assert_eq!(gateway.visitor().get("/").await.status, 429);
        gateway.room().await["store_up"] == false
    })
    .await;
    assert_eq!(gateway.visitor().get("/").await.status, 429);
    let mut gateway = gateway;
    gateway.process.kill();
    let output = gateway.command(&["serve"]);
    assert!(
        !output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("format 2, from a newer Ropeline")
    );
}
