//! A room that only observes.

use crate::prelude::*;

const BROWSER: &[(&str, &str)] =
    &[("accept", "text/html"), ("sec-fetch-dest", "document"), ("sec-fetch-mode", "navigate")];

#[tokio::test]
async fn nobody_is_held_or_limited_whatever_the_room_says() {
    let limits = "limits = { joins_per_minute = 1, requests_per_second = 1, open_requests_per_pass = 1 }\ntrusted_proxies = ['127.0.0.1']";
    let room = "admit = 1\nevery = '1h'\nmax_active = 1\nmax_waiting = 0\nstock = 1\nopens_at = 2100-01-01T00:00:00Z\nearly = 'refuse'\n\
                invite_only = true\nnetworks_per_pass = 1\nidentity.secret = 's'\ncheckout = [{ path = '/sell' }]\nobserve = true";
    let (shop, gateway) = paused_site(&format!("{limits}\n[rooms.shop]\n{room}")).await;
    for _ in 0..5 {
        let mut visitor = gateway.visitor();
        for network in 1..=8 {
            visitor.address = Some(format!("192.0.2.{network}"));
            assert_eq!(visitor.get("/").await.status, 200);
        }
        let (mut first, mut second) = (visitor.clone(), visitor);
        let (first, second) =
            tokio::join!(first.post("/sell?items=1&seconds=0.1"), second.post("/sell?items=1&seconds=0.1"));
        assert_eq!([first.text, second.text], ["sold"; 2]);
    }
    assert_eq!((shop.targets().len(), gateway.visitor().join().await.state()), (50, "admitted"));
    gateway.until("sold", 10).await;
    let (room, sale) = (gateway.room().await, gateway.sale("shop").await);
    assert_eq!(
        (&room["limited_by"], &sale["arrivals"], &sale["entered"]),
        (&json!("observing"), &json!(6), &json!(6))
    );
}

#[tokio::test]
async fn the_operator_sees_the_line_that_there_would_be_and_those_inside_stay_when_it_ends() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(
        2,
        &shop,
        &redis.url(),
        "[rooms.shop]\nadmit = 1\nevery = '1h'\nmax_active = 5\nobserve = true",
    )
    .await;
    let mut inside = Vec::new();
    for node in nodes.iter().cycle().take(21) {
        let mut visitor = node.visitor();
        assert_eq!(visitor.with(Method::GET, "/", BROWSER).await.status, 200);
        inside.push(visitor);
    }
    for node in &nodes {
        node.until("active", 21).await;
        eventually("all are counted", async || node.room().await["dry_run"]["arrivals"] == 21).await;
        assert_eq!(node.room().await["dry_run"]["would_be_waiting"], 20);
    }
    let would_wait = nodes[0].sale("shop").await["dry_run"]["would_wait_seconds"].take();
    for (percentile, hours) in [("p50", 10.0), ("p100", 20.0)] {
        assert!(
            (would_wait[percentile].as_f64().unwrap() / 3600.0 / hours - 1.0).abs() < 0.03,
            "{would_wait}"
        );
    }

    assert!(nodes[0].command(&["set", "--observe", "false"]).status.success());
    nodes[1].until("observe", false).await;
    for visitor in &inside {
        assert_eq!(visitor.at(&nodes[1].url()).get("/").await.status, 200);
    }
    let mut late = nodes[1].visitor();
    assert_eq!(late.get("/").await.state(), "waiting");

    nodes[1].set(json!({ "observe": null })).await;
    assert_eq!((late.poll().await.state(), late.get("/").await.status), ("admitted", 200));
    nodes[0].until("waiting", 0).await;
    assert_eq!(nodes[0].sale("shop").await["arrivals"], 22);
}

#[tokio::test]
async fn it_goes_on_with_redis_down_and_a_client_with_no_token_soon_leaves_the_count() {
    let (shop, mut redis) = (Shop::start().await, Redis::start());
    let config = "store.when_down = 'hold'\n[rooms.shop]\nmax_active = 1\nhold_turn = '3s'\nobserve = true";
    let gateway = fleet(1, &shop, &redis.url(), config).await.remove(0);
    let mut app = gateway.visitor();
    for _ in 0..3 {
        assert_eq!([gateway.visitor().get("/").await.status, app.get("/").await.status], [200; 2]);
    }
    eventually("the monitors have gone", async || gateway.room().await["now"]["totals"]["ended"] == 3).await;
    assert_eq!(gateway.room().await["active"], 1);
    redis.process.kill();
    gateway.until("store_up", false).await;
    assert_eq!(gateway.visitor().get("/").await.status, 200);
}

#[tokio::test]
async fn someone_who_signs_in_meanwhile_stays_inside_and_a_coupon_still_needs_a_login() {
    let identity =
        format!("[defaults]\nmax_active = 1\nobserve = true\nidentity.secret = \"{LOGIN_SECRET}\"\n");
    let (_shop, gateway) =
        site(&format!("{identity}[rooms.shop]\n[rooms.drop]\npaths = ['/drop']\nclaims = true\nstock = 9"))
            .await;
    let (mut ann, mut stranger) = (gateway.visitor(), gateway.visitor());
    ann.get("/").await;
    stranger.get("/").await;
    ann = ann.named("ann");
    assert_eq!(ann.get("/").await.json["headers"]["ropeline-user"], json!(["ann"]));
    gateway.set(json!({ "observe": false })).await;
    assert_eq!((ann.get("/").await.status, stranger.get("/").await.state()), (200, "login_required"));

    let mut claims = Vec::new();
    for _ in 0..2 {
        let mut bob = gateway.visitor().in_room("drop");
        bob.join().await;
        assert_eq!(bob.post(&bob.route("claim")).await.state(), "login_required");
        bob = bob.named("bob");
        bob.join().await;
        claims.push(bob.post(&bob.route("claim")).await.json["claim_id"].as_str().unwrap().to_owned());
    }
    assert_eq!(claims[0], claims[1]);
}

#[tokio::test]
async fn its_turns_claim_nothing_early_or_uninvited_and_it_names_the_room_that_it_opens() {
    let defaults = "[defaults]\nmax_active = 9\nclaims = true\nstock = 9\n[rooms.wide]\npaths = ['/shop']";
    let early = "[rooms.shop]\npaths = ['/shop/rock']\nobserve = true\nopens_at = 2100-01-01T00:00:00Z";
    let club =
        "[rooms.club]\npaths = ['/club']\nobserve = true\ninvite_only = true\nlanes = [{ name = 'fans' }]";
    let (_shop, gateway) = site(&[defaults, early, club].join("\n")).await;
    let warnings = gateway.says(&["check"]);
    assert_eq!(warnings.matches("it covers part of room wide").count(), 1, "{warnings}");
    let (mut fan, mut stranger) = (gateway.visitor().in_room("shop"), gateway.visitor().in_room("club"));
    assert_eq!([fan.join().await.state(), stranger.join().await.state()], ["admitted"; 2]);
    assert_eq!(stranger.post(&stranger.route("claim")).await.state(), "invitation_required");
    gateway.set(json!({ "observe": false })).await;
    assert_eq!(fan.post(&fan.route("claim")).await.state(), "not_open");
}
