//! Opening times, draws, stock, users and claims.

use std::collections::BTreeSet;

use futures_util::StreamExt;

use crate::prelude::*;
use crate::support::process::Process;
use crate::support::visitor::{LOGIN_SECRET, client, login};

fn identity() -> String {
    format!(
        "identity = {{ secret = \"{LOGIN_SECRET}\", cookie = 'session', login_url = '/login?next={{return_to}}' }}\n"
    )
}

fn in_seconds(seconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)
}

#[tokio::test]
async fn before_the_opening_there_is_no_way_in_and_after_the_close_shoppers_finish() {
    let room = |early, opens, closes| {
        format!(
            "[rooms.shop]\nmax_active = 1\nearly = '{early}'\nopens_at = {}\ncloses_at = {}",
            in_seconds(opens),
            in_seconds(closes)
        )
    };
    let (shop, gateway) = site(&room("refuse", 600, 900)).await;
    let refused = gateway.visitor().join().await;
    assert_eq!((refused.status, refused.state(), refused.header("set-cookie")), (403, "not_open", ""));
    assert!((500..=600).contains(&refused.json["opens_in_seconds"].as_u64().unwrap()));

    gateway.reload(&room("fifo", 600, 900)).await;
    eventually("tickets are given", async || {
        gateway.visitor().with(Method::GET, "/favicon.ico", &[]).await.state() == "none"
    })
    .await;
    let mut line = gateway.line(2).await;
    let early = line[1].get("/").await;
    assert_eq!(
        (early.status, early.state(), &early.json["position"], shop.targets().len()),
        (429, "early", &json!(2), 0)
    );

    gateway.reload(&room("fifo", 1, 900)).await;
    line[0].until("admitted").await;
    line[0].get("/").await;
    gateway.reload(&room("fifo", -9, -1)).await;
    line[1].until("closed").await;
    assert_eq!((gateway.visitor().join().await.status, line[0].post("/checkout").await.status), (410, 303));
}

#[tokio::test]
async fn a_draw_is_secret_and_cannot_be_redrawn_and_latecomers_follow_it() {
    let room = |opens| format!("[rooms.shop]\nmax_active = 1\nopens_at = {opens}\n{}", identity());
    let (_shop, gateway) = paused_site(&room(in_seconds(8))).await;
    let mut early = Vec::from_iter((0..40).map(|user| gateway.visitor().named(&format!("user {user}"))));
    for visitor in &mut early {
        for answer in [visitor.join().await, visitor.poll().await] {
            assert_eq!(
                (answer.state(), &answer.json["position"], &answer.json["eta_seconds"]),
                ("early", &Value::Null, &Value::Null)
            );
        }
    }
    assert!(early[0].with(Method::GET, "/", PAGE_LOAD).await.text.contains("\">You’re in the draw</h1>"));
    early[0].until("waiting").await;
    assert_eq!(gateway.visitor().named("late").join().await.json["position"], 41);
    let mut places = Vec::new();
    for visitor in &mut early {
        places.push(visitor.position().await);
    }
    assert!(!places.is_sorted() && BTreeSet::from_iter(places.clone()) == (1..=40).collect(), "{places:?}");
    assert_eq!(gateway.visitor().named("user 7").join().await.json["position"], places[7]);
}

#[tokio::test]
async fn an_unsold_item_goes_to_the_next_in_line_and_the_last_sale_tells_everyone() {
    let (_shop, gateway) = site("[rooms.shop]\nmax_active = 99\nstock = 2\nwaiting_per_item = 3").await;
    let mut line = gateway.line(8).await;
    assert_eq!(gateway.visitor().join().await.state(), "full");
    assert_eq!(
        [&line[2].poll().await.json["may_sell_out"], &line[7].poll().await.json["may_sell_out"]],
        [&Value::Null, &json!(true)]
    );
    line[0].post("/sell?items=0").await;
    line[2].until("admitted").await;
    line[1].post("/sell?items=1").await;

    // The buyer closes the tab before the shop has answered.
    let impatient =
        line[2].request(Method::POST, "/sell?items=1&seconds=2").timeout(std::time::Duration::from_secs(1));
    assert!(impatient.send().await.is_err());
    gateway.until("sold", 2).await;
    assert_eq!(
        [line[3].poll().await.state(), line[7].poll().await.state(), gateway.visitor().join().await.state()],
        ["sold_out"; 3]
    );
}

#[tokio::test]
async fn an_item_is_not_released_while_its_purchase_is_in_flight() {
    let (_shop, gateway) = site("[rooms.shop]\nmax_active = 9\nstock = 1\nmax_session = '1s'").await;
    let mut line = gateway.line(2).await;
    let (mut buyer, mut next) = (line.remove(0), line.remove(0));
    assert_eq!(tokio::join!(buyer.post("/sell?items=1&seconds=5"), next.wait()).1.state(), "sold_out");
}

#[tokio::test]
async fn a_user_has_one_place_on_any_device_and_one_purchase() {
    let (_shop, gateway) = paused_site(&format!("[rooms.shop]\nmax_active = 1\n{}", identity())).await;
    let redirect = gateway.visitor().with(Method::GET, "/p?a=1", PAGE_LOAD).await;
    assert_eq!((redirect.status, redirect.header("location")), (302, "/login?next=%2Fp%3Fa%3D1"));
    assert_eq!(
        (
            gateway.visitor().get("/login?next=%2F").await.status,
            gateway.visitor().post("/login").await.status
        ),
        (200, 200)
    );
    assert_eq!(gateway.visitor().post("/login?wc-ajax=checkout").await.state(), "login_required");
    assert_eq!(
        Visitor { login: Some(login("kim") + "x"), ..gateway.visitor() }.join().await.state(),
        "login_required"
    );

    let (mut laptop, mut other, mut phone) =
        (gateway.visitor().named("김 민수"), gateway.visitor().named("lee"), gateway.visitor());
    laptop.join().await;
    other.join().await;
    assert_eq!(
        phone.with(Method::GET, "/", &[("cookie", &format!("session={}", login("김 민수")))]).await.json["position"],
        1
    );
    assert_eq!(
        laptop.clone().named("park").join().await.json["position"],
        3,
        "another user inherited the place"
    );
    gateway.pause(false).await;
    phone.until("admitted").await;
    assert_eq!(phone.get("/").await.json["headers"]["ropeline-user"][0], "%EA%B9%80%20%EB%AF%BC%EC%88%98");
    phone.post("/sell?items=1").await;
    other.until("admitted").await;
    assert_eq!(
        [laptop.poll().await.state(), gateway.visitor().named("김 민수").join().await.state()],
        ["done"; 2]
    );
}

#[tokio::test]
async fn without_redis_a_stock_room_holds_and_after_a_loss_it_pauses_until_resumed() {
    let (shop, mut redis) = (Shop::start().await, Redis::start());
    let gateway = fleet(1, &shop, &redis.url(), "store.when_down = 'open'\nstore.open_after = '0s'\n[rooms.shop]\nmax_active = 3\nstock = 9\nclaims = true\nhold_turn = '30s'").await.remove(0);
    let mut line = gateway.line(4).await;
    gateway.pause(true).await;
    assert_eq!(
        line[0].with(Method::POST, "/_ropeline/claim", &[("origin", "https://evil.test")]).await.status,
        403
    );
    assert_eq!(
        (line[0].post("/_ropeline/claim").await.status, line[3].post("/_ropeline/claim").await.status),
        (200, 202)
    );
    gateway.until("sold", 1).await;
    gateway.admin(Method::DELETE, "/api/rooms/shop/overrides", Value::Null).await;
    line[3].until("admitted").await;
    let mut waiting = gateway.line(1).await.remove(0);

    redis.process.kill();
    gateway.until("store_up", false).await;
    let retry = line[1].post("/_ropeline/claim").await;
    assert_eq!((retry.status, retry.header("retry-after"), waiting.get("/").await.status), (503, "1", 429));
    assert_eq!(line[2].post("/sell?items=2").await.status, 200);

    redis.restart();
    gateway.until("limited_by", "data_loss").await;
    gateway.until("sold", 3).await;
    assert_eq!(waiting.poll().await.json["paused"], true);
    eventually("the log says what to do", async || gateway.log().contains("ropeline resume")).await;
    assert!(gateway.command(&["resume"]).status.success());
    eventually("the claim is counted", async || line[1].post("/_ropeline/claim").await.status == 200).await;
    waiting.until("admitted").await;
}

#[tokio::test]
async fn a_stock_room_pauses_when_only_a_ticket_remembers_the_lost_data() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let mut gateway =
        fleet(1, &shop, &redis.url(), "[rooms.shop]\nmax_active = 1\nstock = 9").await.remove(0);
    let mut line = gateway.line(2).await;
    gateway.process.kill();
    redis.cli("FLUSHALL");
    gateway.restart().await;
    assert_eq!(line[1].poll().await.state(), "waiting");
    gateway.until("limited_by", "data_loss").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_users_who_each_try_twice_get_exactly_500_coupons_in_order() {
    let (shop, redis, directory) = (Shop::start().await, Redis::start(), tempfile::tempdir().unwrap());
    let room = "limits.joins_per_minute = 0\n[rooms.shop]\nadmit = 1000\nevery = '1s'\nstock = 500\nclaims = true\nabsent_after = '1h'\nhold_turn = '1h'\n";
    let nodes = fleet(3, &shop, &redis.url(), &format!("{room}{}", identity())).await;
    nodes[0].pause(true).await;
    let client = client().build().unwrap();
    let devices = (0..10_000).map(|user| {
        [0, 1].map(|device| Visitor {
            client: client.clone(),
            ..nodes[(user + device) % 3].visitor().named(&user.to_string())
        })
    });
    let join = async |[mut a, mut b]: [Visitor; 2]| {
        tokio::join!(a.join(), b.join());
        [a, b]
    };
    let users: Vec<[Visitor; 2]> = futures_util::stream::iter(devices).map(join).buffered(32).collect().await;
    // A ticket that was issued while Redis lagged joins the line at its first poll.
    if nodes[0].room().await["waiting"] != 10_000 {
        futures_util::stream::iter(&users)
            .for_each_concurrent(32, async |[a, _]| drop(a.clone().poll().await))
            .await;
    }
    nodes[0].until("waiting", 10_000).await;
    let first_in_line: BTreeSet<String> =
        redis.cli("ZRANGE ropeline:{shop}:waiting 0 499").lines().map(String::from).collect();

    std::fs::write(directory.path().join("worker.py"), crate::support::code_in("sales.md", "python"))
        .unwrap();
    let mut command = std::process::Command::new("/usr/bin/python3");
    command.args(["worker.py", &redis.url(), "shop"]).current_dir(&directory);
    let mut worker = Process::spawn(&mut command);
    let group = || {
        redis
            .cli("XINFO GROUPS ropeline:{shop}:sales")
            .lines()
            .map(String::from)
            .collect::<Vec<_>>()
            .join(" ")
    };

    nodes[1].pause(false).await;
    let claim = async |visitor: &mut Visitor| loop {
        let answer = visitor.post("/_ropeline/claim").await;
        if ![202, 503].contains(&answer.status) {
            return (answer.state().to_owned(), answer.json["claim_id"].as_str().map(String::from));
        }
        pause(0.05).await;
    };
    let both = async |[mut a, mut b]: [Visitor; 2]| tokio::join!(claim(&mut a), claim(&mut b));
    let crash = async {
        eventually("the worker is midway", async || {
            group().contains("consumers 1") && !group().contains("pending 0")
        })
        .await;
        worker.kill();
        worker = Process::spawn(&mut command);
    };
    let (answers, ()) = tokio::join!(
        futures_util::stream::iter(users).map(both).buffer_unordered(64).collect::<Vec<_>>(),
        crash
    );

    assert!(answers.iter().all(|(a, b)| a == b && (a.1.is_some() || a.0 == "sold_out")));
    let claims: BTreeSet<&str> = answers.iter().filter_map(|(a, _)| a.1.as_deref()).collect();
    let mut sales = Vec::new();
    for _ in 0..3 {
        let after = sales.last().map_or("0", |sale: &Value| sale["id"].as_str().unwrap()).to_owned();
        sales.extend(
            nodes[2]
                .admin(Method::GET, &format!("/api/rooms/shop/sales?after={after}"), Value::Null)
                .await
                .json["sales"]
                .as_array()
                .unwrap()
                .clone(),
        );
    }
    let distinct = |field: &str| BTreeSet::from_iter(sales.iter().map(|sale| sale[field].as_str().unwrap()));
    assert_eq!((sales.len(), distinct("user").len(), distinct("claim_id")), (500, 500, claims));
    assert_eq!(distinct("visitor"), first_in_line.iter().map(String::as_str).collect());

    eventually("the worker has caught up", async || {
        group().contains("pending 0") && group().contains("lag 0")
    })
    .await;
    let count = "import sqlite3; print(*sqlite3.connect('coupons.db').execute('select count(distinct user), count(*) from coupons').fetchone())";
    let output = std::process::Command::new("/usr/bin/python3")
        .args(["-c", count])
        .current_dir(&directory)
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "500 500");
}

#[tokio::test]
async fn a_slow_confirmation_page_that_is_reloaded_is_one_sale() {
    let (_shop, gateway) =
        site(&format!("{OPEN_ROOM}done_when = [{{ path = '/slow', methods = ['GET'], status = [200] }}]"))
            .await;
    let buyer = gateway.line(1).await.remove(0);
    futures_util::future::join_all(
        [1, 2].map(async |seconds| buyer.clone().get(&format!("/slow?seconds={seconds}")).await),
    )
    .await;
    gateway.visitor().post("/sell?items=10").await;
    gateway.until("sold", 11).await;
}
