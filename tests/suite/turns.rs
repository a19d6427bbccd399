//! The end of a turn, where it meets a new turn, a slow checkout or a reload.

use std::time::{Duration, UNIX_EPOCH};

use futures_util::future::join_all;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::prelude::*;
use crate::support::visitor::LOGIN_SECRET;

fn room_of_users() -> String {
    format!("{OPEN_ROOM}identity.secret = \"{LOGIN_SECRET}\"\n")
}

#[tokio::test]
async fn a_user_who_left_and_came_back_shops_on_while_redis_restarts_empty() {
    let (shop, mut redis) = (Shop::start().await, Redis::start());
    let gateway = fleet(1, &shop, &redis.url(), &room_of_users()).await.remove(0);
    let mut user = gateway.visitor().named("kim");
    user.join().await;
    assert_eq!((user.get("/").await.status, user.post("/_ropeline/leave").await.status), (200, 200));
    user.token = None;
    assert_eq!(user.join().await.state(), "admitted");
    let turn = user.token_claim("n");

    let mut shop_until = async |what: &str, holds: &dyn Fn(Value) -> bool| {
        eventually(what, async || {
            let has_come = holds(gateway.room().await);
            assert_eq!(
                (user.get("/").await.status, &user.token_claim("n")),
                (200, &turn),
                "her turn was ended"
            );
            has_come
        })
        .await;
    };
    redis.process.kill();
    shop_until("the outage is noticed", &|room| room["store_up"] == false).await;
    redis.restart();
    shop_until("the loss is noticed", &|_| gateway.log().contains("rebuilding")).await;
    shop_until("the room is whole again", &|room| {
        room["store_up"] == true && room["rebuilding"] == false && room["active"] == 1
    })
    .await;
}

#[tokio::test]
async fn a_user_whose_turn_has_just_idled_out_gets_a_new_one() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let gateway =
        fleet(1, &shop, &redis.url(), &format!("{}idle_timeout = '1s'", room_of_users())).await.remove(0);
    // The store keeps a turn a little longer than its pass lasts, and these fall on both sides of that.
    let come_back = [0.05, 0.2, 0.35, 0.5, 0.8].map(async |late| {
        let mut user = gateway.visitor().named(&format!("{late} s late"));
        user.join().await;
        assert_eq!(user.get("/").await.status, 200);
        let (turn, expires_at) = (user.token_claim("n"), user.token_claim("exp").as_f64().unwrap());
        let comes_at = UNIX_EPOCH + Duration::from_secs_f64(expires_at + late);
        eventually("the pass has expired", async || comes_at.elapsed().is_ok()).await;

        eventually("the user has a new turn", async || {
            let answer = user.get("/").await;
            assert_ne!(answer.state(), "done", "{late} s after the turn idled out");
            answer.status == 200 && user.token_claim("n") != turn
        })
        .await;
    });
    join_all(come_back).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_checkouts_that_outlast_their_sessions_keep_their_items() {
    const STOCK: usize = 3000;
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let payments = CancellationToken::new();
    let paid = payments.clone();
    let checkout = async move || {
        paid.cancelled().await;
        [("ropeline-done", "1")]
    };
    let (shop, redis) = (Shop::serving(axum::Router::new().fallback(checkout)).await, Redis::start());
    let config = format!(
        "limits.joins_per_minute = 0\n{OPEN_ROOM}stock = {STOCK}\nmax_session = '1s'\nhold_turn = '1h'\nabsent_after = '1h'"
    );
    let gateway = fleet(1, &shop, &redis.url(), &config).await.remove(0);
    let (buyers, mut line) = (gateway.crowd(STOCK).await, gateway.line(20).await);
    gateway.until("active", STOCK).await;

    let mut checkouts = JoinSet::new();
    // In groups, so that no listener's backlog overflows.
    for group in buyers.chunks(100) {
        for mut buyer in group.iter().cloned() {
            checkouts.spawn(async move { buyer.post("/checkout").await.status });
        }
        eventually("the group is at the checkout", async || {
            shop.hits.lock().unwrap().len() == checkouts.len()
        })
        .await;
    }
    // A session lasts a second, and an item that nothing holds is released within two more.
    gateway.until_its_clock_has_run(4.0).await;
    assert_eq!(gateway.room().await["now"]["totals"]["offered"], STOCK, "an item was offered twice");

    payments.cancel();
    assert!(checkouts.join_all().await.iter().all(|status| *status == 200));
    gateway.until("sold", STOCK).await;
    line[0].until("sold_out").await;
    assert_eq!(gateway.room().await["now"]["totals"]["offered"], STOCK);
}

#[tokio::test]
async fn a_reload_that_shortens_idle_timeout_frees_the_turns_that_are_idle_already() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    for store in [on_redis(&redis.url()), String::new()] {
        let config =
            |idle_timeout| format!("{store}[rooms.shop]\nmax_active = 2\nidle_timeout = '{idle_timeout}'");
        let gateway = Gateway::start(&shop.url, &config("1h")).await;
        let mut line = gateway.line(4).await;
        let (shoppers, waiting) = line.split_at_mut(2);
        for shopper in &mut *shoppers {
            assert_eq!(shopper.get("/").await.status, 200);
        }
        eventually("both turns are taken", async || gateway.room().await["now"]["totals"]["entered"] == 2)
            .await;

        gateway.reload(&config("1s")).await;
        for visitor in waiting {
            visitor.until("admitted").await;
        }
        for shopper in shoppers {
            shopper.until("done").await;
        }
    }
}
