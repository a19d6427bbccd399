//! What an operator's actions, and the limits of a config, must not cost.

use crate::prelude::*;

const DEFAULTS: &str = "[defaults]\nmax_active = 9";

#[tokio::test]
async fn sales_and_a_report_are_given_up_only_by_force() {
    let (_shop, gateway) = site(DEFAULTS).await;
    gateway.make("shop", json!({})).await;
    gateway.line(1).await[0].post("/sell?items=2").await;
    gateway.until("sold", 2).await;
    assert!(gateway.says(&["reset", "--confirm", "shop"]).contains("has sold 2 item(s)"));
    assert!(gateway.says(&["room", "delete", "shop"]).contains("its report would go with it"));
    assert_eq!(gateway.report("shop").await["sold"], 2);
    assert!(gateway.command(&["reset", "--confirm", "shop", "--force"]).status.success());
    assert_eq!(gateway.says(&["room", "delete", "shop"]), "Removed shop.\n");
}

#[tokio::test]
async fn a_checkout_that_outlasts_its_room_is_recorded() {
    let (arrived, released) = (std::sync::Arc::new(tokio::sync::Notify::new()), tokio::sync::Notify::new());
    let (released, redis) = (std::sync::Arc::new(released), Redis::start());
    let (at_shop, may_answer) = (arrived.clone(), released.clone());
    let pay = move || async move {
        at_shop.notify_one();
        may_answer.notified().await;
        [("ropeline-done", "1"), ("ropeline-order", "A-1")]
    };
    let shop = Shop::serving(axum::Router::new().route("/pay", axum::routing::post(pay))).await;
    let gateway = Gateway::start(&shop.url, &format!("{}{DEFAULTS}", on_redis(&redis.url()))).await;
    gateway.make("shop", json!({ "checkout": [{ "path": "/pay" }] })).await;
    let mut buyer = gateway.line(1).await.remove(0);
    let remove = async {
        arrived.notified().await;
        let release = async {
            eventually("the room is gone", async || gateway.api(Method::GET, "shop").await.status == 404)
                .await;
            released.notify_one();
        };
        tokio::join!(gateway.api(Method::DELETE, "shop?force=true"), release).0
    };
    let (paid, removed) = tokio::join!(buyer.post("/pay"), remove);
    assert_eq!((paid.status, &removed.json["sales_kept"]), (200, &json!(1)));
    assert_eq!(gateway.api(Method::GET, "shop/sales").await.json["sales"][0]["order"], "A-1");
    assert_eq!(redis.cli("KEYS ropeline:{shop}:*"), "ropeline:{shop}:sales");
}

#[tokio::test]
async fn a_wipe_halts_only_the_rooms_that_may_have_sold_and_one_command_resumes_them() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let rooms = "[rooms.shop]\nstock = 9\n[rooms.jazz]\nstock = 9\npaths = ['/jazz']\n\
                 [rooms.later]\nstock = 9\npaths = ['/later']\ngate_from = 2100-01-01T00:00:00Z";
    let gateway = Gateway::start(&shop.url, &format!("{}{DEFAULTS}\n{rooms}", on_redis(&redis.url()))).await;
    redis.cli("FLUSHALL");
    eventually("each room has found the loss", async || {
        gateway.log().matches("rebuilding the line").count() == 3
    })
    .await;
    let problems = async || gateway.admin(Method::GET, "/api/node", Value::Null).await.text;
    eventually("two are halted", async || problems().await.contains("2 room(s) with stock")).await;
    assert_eq!(gateway.says(&["resume", "--halted"]), "Resumed shop, jazz.\n");
    assert!(!problems().await.contains("with stock"));
    assert_eq!(gateway.api(Method::GET, "later").await.json["paused"], false);
}

#[tokio::test]
async fn a_pass_that_was_not_yet_used_keeps_its_item_through_a_wipe() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let room = "[rooms.shop]\nstock = 1\nabsent_after = '6s'\nhold_turn = '10m'";
    let gateway = Gateway::start(&shop.url, &format!("{}{DEFAULTS}\n{room}", on_redis(&redis.url()))).await;
    let (mut first, mut second) = (gateway.visitor(), gateway.visitor());
    first.join().await;
    first.until("admitted").await;
    second.join().await;
    gateway.until("waiting", 1).await;
    redis.cli("FLUSHALL");
    gateway.until("halted", true).await;
    gateway.says(&["resume", "--halted"]);
    // Past the round of polls, and the quiet time after it.
    for _ in 0..12 {
        assert_eq!(second.poll().await.state(), "waiting");
        gateway.until_its_clock_has_run(1.0).await;
    }
    assert_eq!(first.get("/sell?items=1").await.status, 200);
    second.until("sold_out").await;
}

#[tokio::test]
async fn a_rooms_secrets_are_stored_sealed_and_outlast_a_change_of_the_secret() {
    let (old, new, password) = ("o".repeat(40), "n".repeat(40), "the-monitors-own-password");
    let (_shop, mut gateway) = site(&format!("secret = '{old}'\n{DEFAULTS}")).await;
    gateway.make("shop", json!({ "bypass": [{ "header": { "X-Monitor": password } }] })).await;
    gateway.pause(true).await;
    let stored = std::fs::read_to_string(gateway.path("ropeline.rooms")).unwrap();
    assert!(stored.contains("sealed") && !stored.contains(password), "{stored}");
    for secrets in [format!("secret = '{new}'\nprevious_secrets = ['{old}']"), format!("secret = '{new}'")] {
        gateway.configure(&format!("{secrets}\n{DEFAULTS}"));
        gateway.restart().await;
        for (sent, status) in [(password, 200), ("a guess", 429)] {
            assert_eq!(gateway.visitor().with(Method::GET, "/", &[("x-monitor", sent)]).await.status, status);
        }
    }
}

#[tokio::test]
async fn a_room_that_would_take_too_much_memory_is_refused_and_many_rules_are_not_all_compared() {
    let (_shop, gateway) = site(DEFAULTS).await;
    let names = |form: fn(usize) -> String| Vec::from_iter((0..1400).map(form));
    let huge = json!({ "hosts": names(|n| format!("h{n}.test")), "paths": names(|n| format!("/p{n}")) });
    let refused = gateway.put("shop", huge).await;
    assert!(refused.status == 400 && refused.text.contains("wildcard host"), "{}", refused.text);
    let rules = |rule: fn(usize) -> Value| Vec::from_iter((0..2000).map(rule));
    let bypass = rules(|n| json!({ "path": format!("/b{n}"), "methods": ["POST"] }));
    let done_when = rules(|n| json!({ "path": format!("/d{n}"), "methods": ["POST"], "status": [200] }));
    let taken = gateway.put("shop", json!({ "bypass": bypass, "done_when": done_when })).await;
    assert!(taken.status == 201 && taken.text.contains("too many rules to check"), "{}", taken.text);
}
