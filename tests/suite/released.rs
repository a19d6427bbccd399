//! What the release at commit 1922f70 left behind: its data, tokens, secret file and config.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::prelude::*;
use crate::support::gateway::ropeline;

/// A minute after the room `draw` opens, in 2100.
const AFTER_THE_DRAW: i64 = 4_102_444_860;

static TOKENS: LazyLock<Value> = LazyLock::new(|| serde_json::from_str(&read("tokens.json")).unwrap());

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/1922f70").join(name)
}

fn read(name: &str) -> String {
    std::fs::read_to_string(fixture(name)).unwrap()
}

fn directory_with(names: &[&str]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for name in names {
        std::fs::copy(fixture(name), directory.path().join(name)).unwrap();
    }
    directory
}

fn saved_at() -> i64 {
    TOKENS["saved_at"].as_i64().unwrap()
}

/// The present binary, with the rooms of the fixtures.
struct Upgraded {
    gateway: Gateway,
    shop: Shop,
    _redis: Redis,
}

impl Upgraded {
    /// On the release's data, just after it was saved.
    async fn start() -> Self {
        Self::at_time(saved_at()).await
    }

    async fn at_time(time: i64) -> Self {
        let redis = Redis::at_time(time);
        redis.load(&fixture("data.redis"));
        Self::on(redis).await
    }

    async fn on(redis: Redis) -> Self {
        let shop = Shop::start().await;
        let config = format!("store.url = '{}'\n{}", redis.url(), read("rooms.toml"));
        let gateway = Gateway::start(&shop.url, &config).await;
        gateway.until("store_up", true).await;
        Self { gateway, shop, _redis: redis }
    }

    fn bearer(&self, room: &str, token: &Value) -> Visitor {
        Visitor { token: Some(token.as_str().unwrap().to_owned()), ..self.gateway.visitor().in_room(room) }
    }

    fn visitor(&self, room: &str, name: &str) -> Visitor {
        self.bearer(room, &TOKENS[room][name])
    }

    fn line(&self, room: &str) -> Vec<Visitor> {
        TOKENS[room]["line"].as_array().unwrap().iter().map(|token| self.bearer(room, token)).collect()
    }

    fn user(&self, name: &str) -> Visitor {
        self.gateway.visitor().in_room("drop").named(name)
    }
}

/// Asks from the back, so that the order of asking cannot explain the answer.
async fn stands_in_order(line: &mut [Visitor]) -> bool {
    let mut in_order = true;
    for (place, visitor) in line.iter_mut().enumerate().rev() {
        in_order &= visitor.poll().await.json["position"] == place + 1;
    }
    in_order
}

#[tokio::test]
async fn its_line_keeps_its_order_and_moves() {
    let site = Upgraded::start().await;
    site.gateway.until("waiting", 4).await;
    let mut line = site.line("shop");
    line.push(site.visitor("shop", "outage_ticket"));
    assert!(stands_in_order(&mut line).await);
    line.push(site.gateway.visitor().in_room("shop"));
    assert_eq!(line[5].join().await.json["position"], 6);

    site.visitor("shop", "taken").post("/sell?items=0").await;
    while !line.is_empty() {
        let mut next = line.remove(0);
        next.until("admitted").await;
        assert!(stands_in_order(&mut line).await);
        assert_eq!(next.post("/sell?items=0").await.status, 200);
    }
}

#[tokio::test]
async fn its_held_and_taken_turns_reach_the_shop_and_count_against_the_cap() {
    let site = Upgraded::start().await;
    site.gateway.until("active", 2).await;
    for name in ["taken", "offered_ticket", "held"] {
        let mut visitor = site.visitor("shop", name);
        let id = visitor.token_claim("sub");
        assert_eq!(visitor.get("/").await.json["headers"]["ropeline-visitor"][0], id, "{name}");
    }
    let answer = site.visitor("drop", "taken").get("/drop").await;
    assert_eq!(answer.json["headers"]["ropeline-user"][0], "%EA%B9%80%20%EB%AF%BC%EC%88%98");
    assert_eq!(site.line("shop")[0].get("/").await.state(), "waiting");
}

#[tokio::test]
async fn its_spent_tickets_and_finished_passes_buy_nothing() {
    let site = Upgraded::start().await;
    for name in ["spent_ticket", "finished"] {
        assert_eq!(site.visitor("shop", name).poll().await.state(), "done", "{name}");
        site.visitor("shop", name).post("/sell?items=1").await;
    }
    assert!(site.shop.targets().is_empty());
}

#[tokio::test]
async fn its_lottery_stays_secret_until_the_opening() {
    let site = Upgraded::start().await;
    for mut entrant in site.line("draw") {
        let answer = entrant.poll().await;
        assert_eq!((answer.state(), &answer.json["position"]), ("early", &Value::Null));
    }
    assert_eq!(site.gateway.report("draw").await["waiting"], 8);
}

#[tokio::test]
async fn its_lottery_opens_in_the_order_that_it_drew() {
    let site = Upgraded::at_time(AFTER_THE_DRAW).await;
    let mut line = site.line("draw");
    line[0].until("admitted").await;
    assert!(stands_in_order(&mut line[1..]).await);
}

#[tokio::test]
async fn its_tickets_alone_bring_a_line_and_a_lottery_back() {
    let rebuild = async |room, time| {
        let site = Upgraded::on(Redis::at_time(time)).await;
        site.gateway.set_in(room, json!({ "paused": true })).await;
        let mut line = site.line(room);
        eventually("the line is whole and in order", async || {
            let report = site.gateway.report(room).await;
            let is_whole = report["waiting"] == line.len() && report["rebuilding"] == false;
            stands_in_order(&mut line).await && is_whole
        })
        .await;
    };
    tokio::join!(rebuild("shop", saved_at()), rebuild("draw", AFTER_THE_DRAW));
}

#[tokio::test]
async fn its_user_who_was_set_aside_gets_the_place_back_on_another_device() {
    let site = Upgraded::start().await;
    assert_eq!(site.user("sleeper").join().await.json["position"], 1);
    assert_eq!(site.visitor("drop", "ticket").position().await, 2);
    assert_eq!(site.user("waiter").join().await.json["position"], 2);
}

#[tokio::test]
async fn its_sales_claims_and_buyers_stand() {
    let site = Upgraded::start().await;
    for mut claimer in [site.visitor("drop", "claimed"), site.user("claimer")] {
        assert_eq!(claimer.post(&claimer.route("claim")).await.json["claim_id"], TOKENS["drop"]["claim_id"]);
    }
    for user in ["claimer", "buyer"] {
        assert_eq!(site.user(user).join().await.state(), "done", "{user}");
    }
    assert_eq!(site.gateway.report("drop").await["sold"], 3);
    let feed = site.gateway.admin(Method::GET, "/api/rooms/drop/sales", Value::Null).await.json;
    let (sales, released) = (feed["sales"].as_array().unwrap(), TOKENS["drop"]["sales"].as_array().unwrap());
    assert_eq!(sales.len(), released.len());
    for (sale, released) in sales.iter().zip(released) {
        assert_has_fields(sale, released);
    }

    let mut shopper = site.visitor("drop", "taken");
    eventually("a new claim is counted", async || shopper.post(&shopper.route("claim")).await.status == 200)
        .await;
    eventually("it adds to the old sales", async || site.gateway.report("drop").await["sold"] == 4).await;
}

#[tokio::test]
async fn its_overrides_totals_and_history_stand() {
    let site = Upgraded::start().await;
    let (shop, drop) = (site.gateway.report("shop").await, site.gateway.report("drop").await);
    assert_eq!(
        shop["overrides"],
        json!({ "admit": 50, "message": "Your place is safe. 자리는 그대로입니다." })
    );
    assert_eq!(drop["overrides"], json!({ "paused": true, "stock": 12 }));
    assert_has_fields(&shop, &json!({ "admit": 50, "sold": 2, "rebuilding": false }));
    assert_has_fields(
        &shop["now"]["totals"],
        &json!({ "joined": 7, "offered": 3, "entered": 2, "ended": 1 }),
    );
    assert_has_fields(&drop, &json!({ "stock": 12, "limited_by": "pause" }));

    let history = site.gateway.admin(Method::GET, "/api/rooms/shop/history", Value::Null).await.json;
    assert_has_fields(&history[0], &TOKENS["first_point"]);
}

#[tokio::test]
async fn its_secret_file_is_kept_and_verifies_its_ticket() {
    let (shop, directory) = (Shop::start().await, directory_with(&["ropeline.secret"]));
    let gateway = Gateway::start_in(directory, &shop.url, &read("embedded.toml"), |command| command).await;
    let token = TOKENS["embedded"]["ticket"].as_str().map(String::from);
    assert_eq!(Visitor { token, ..gateway.visitor() }.poll().await.state(), "early");
    assert_eq!(std::fs::read_to_string(gateway.path("ropeline.secret")).unwrap(), read("ropeline.secret"));
}

#[test]
fn its_config_passes_the_check() {
    let directory = directory_with(&["config.toml", "page.html", "logo.svg"]);
    crate::support::certificates(directory.path());
    let output = ropeline(directory.path()).arg("check").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A later release may add fields, at any depth.
fn assert_has_fields(found: &Value, expected: &Value) {
    for (name, value) in expected.as_object().unwrap() {
        if value.is_object() {
            assert_has_fields(&found[name], value);
        } else {
            assert_eq!(&found[name], value, "{name} in {found}");
        }
    }
}
