//! Lanes, presales and staff.

use crate::prelude::*;
use crate::support::jar::Jar;
use crate::support::visitor::login_with;

const LANES: &str = "[rooms.shop]\nmax_active = 1\nlanes = [{ name = 'access' }, { name = 'fans' }]\n";

async fn invited(gateway: &Gateway, lane: &str, key: &str) -> Visitor {
    let mut visitor = gateway.visitor();
    assert!(visitor.join_with(&gateway.invite(lane, key).await).await.status < 300);
    visitor.poll().await;
    visitor
}

/// Each in turn is the only one to be admitted. Returns the lanes that the shop was told.
async fn enter_in_order(visitors: &mut [Visitor]) -> Vec<Value> {
    let mut lanes = Vec::new();
    for place in 0..visitors.len() {
        eventually("the next is admitted", async || {
            for later in &mut visitors[place + 1..] {
                assert_eq!(later.poll().await.state(), "waiting");
            }
            visitors[place].poll().await.state() == "admitted"
        })
        .await;
        let seen = visitors[place].with(Method::GET, "/", &[("ropeline-lane", "forged")]).await;
        lanes.push(seen.json["headers"]["ropeline-lane"][0].clone());
        visitors[place].post("/_ropeline/leave").await;
    }
    lanes
}

#[tokio::test]
async fn lanes_go_in_order_and_positions_count_them_also_after_a_wipe() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let nodes = fleet(2, &shop, &redis.url(), LANES).await;
    nodes[0].pause(true).await;
    nodes[1].until("paused", true).await;
    let mut ordinary = nodes[0].line(1).await.remove(0);
    let (fan, later_fan) = (invited(&nodes[1], "fans", "a").await, invited(&nodes[0], "fans", "b").await);
    let access = invited(&nodes[1], "access", "c").await;
    let status = ordinary.poll().await.json;
    assert_eq!(
        [&status["position"], &status["others_first"], &status["lane"]],
        [&json!(4), &json!(3), &Value::Null]
    );
    let mut all = [access, fan, later_fan, ordinary];
    assert_eq!(all[2].poll().await.json["lane"], "fans");

    redis.cli("FLUSHALL");
    eventually("the lanes are back", async || {
        for visitor in all.iter_mut().rev() {
            assert_eq!(visitor.poll().await.state(), "waiting");
        }
        let lanes = nodes[1].room().await["lanes"].take();
        let stored = redis.cli("--json KEYS *:waiting*").matches("waiting").count();
        stored == 3 && lanes.as_array().unwrap().iter().map(|lane| &lane["waiting"]).eq([1, 2, 1].iter())
    })
    .await;
    nodes[0].pause(false).await;
    assert_eq!(enter_in_order(&mut all).await, [json!("access"), json!("fans"), json!("fans"), Value::Null]);
}

#[tokio::test]
async fn a_presale_and_the_general_sale_share_a_url() {
    let lanes = "lanes = [{ name = 'fans', opens_at = 2020-01-01T00:00:00Z }, { name = 'later', opens_at = 2099-01-01T00:00:00Z }]";
    let (_shop, gateway) =
        site(&format!("[rooms.shop]\nmax_active = 9\nopens_at = 2100-01-01T00:00:00Z\n{lanes}")).await;
    let general = gateway.visitor().join().await.json;
    let later = invited(&gateway, "later", "a").await.poll().await.json;
    assert_eq!([&general["state"], &later["state"]], ["early"; 2]);
    let sooner_by =
        general["opens_in_seconds"].as_u64().unwrap() - later["opens_in_seconds"].as_u64().unwrap();
    assert_eq!(sooner_by / 86_400, 365);
    assert_eq!(invited(&gateway, "fans", "b").await.get("/").await.status, 200);
}

#[tokio::test]
async fn a_claim_of_the_login_stands_in_for_an_invitation() {
    let (_shop, gateway) = paused_site(&format!(
        "[rooms.shop]\nmax_active = 1\ninvite_only = true\nidentity.secret = {LOGIN_SECRET:?}\n\
         lanes = [{{ name = 'gold', claim = {{ tier = 'gold' }} }}, {{ name = 'fans' }}]"
    ))
    .await;
    let user = |name, tier| Visitor { login: Some(login_with(name, "tier", tier)), ..gateway.visitor() };
    assert_eq!(gateway.visitor().join().await.state(), "login_required");
    assert_eq!(user("ann", json!("gold")).join().await.json["lane"], "gold");
    assert_eq!(user("bob", json!(["x", "gold"])).join().await.json["lane"], "gold");
    let refused = user("cy", json!("golden")).get("/").await;
    assert_eq!((refused.status, refused.state()), (403, "invitation_required"));

    // With logins, an invitation belongs to the first user who brings it.
    let code = gateway.invite("fans", "a").await;
    assert_eq!(user("ann", json!("gold")).join_with(&code).await.json["lane"], "gold");
    assert_eq!(user("cy", Value::Null).join_with(&code).await.json["lane"], "fans");
    assert_eq!(user("di", Value::Null).join_with(&code).await.json["reason"], "invitation_used");
}

#[tokio::test]
async fn staff_make_a_test_purchase_in_a_paused_room_that_has_not_opened() {
    let (_shop, gateway) = paused_site(
        "[rooms.shop]\nmax_active = 1\nstock = 9\nopens_at = 2100-01-01T00:00:00Z\nearly = 'refuse'",
    )
    .await;
    let printed = gateway.command(&[
        "invite",
        "--lane",
        "staff",
        "--count",
        "2",
        "--to",
        &format!("{}/a?b=c", gateway.url()),
    ]);
    let links = String::from_utf8(printed.stdout).unwrap();
    assert_eq!(links.lines().count(), 2);
    let browsers = [Jar::new(""), Jar::new("")];
    for (browser, link) in browsers.iter().zip(links.lines()) {
        assert_eq!(browser.open(link).await.header("location"), "/a?b=c");
        assert_eq!(
            browser.at(&gateway.url()).open("/a?b=c").await.json["headers"]["ropeline-lane"][0],
            "staff"
        );
    }
    gateway.until("staff", 2).await;
    assert_eq!(browsers[0].at(&gateway.url()).submit("/sell?items=1").await.text, "sold");
    gateway.until("sold", 1).await;
    assert_eq!(gateway.visitor().get("/").await.state(), "not_open");
}

#[tokio::test]
async fn while_redis_is_down_staff_enter_only_a_room_with_no_stock() {
    for (stock, state) in [("", "admitted"), ("stock = 9", "full")] {
        let (shop, mut redis) = (Shop::start().await, Redis::start());
        let gateway = fleet(1, &shop, &redis.url(), &format!("{LANES}{stock}")).await.remove(0);
        let code = gateway.invite("staff", "a").await;
        redis.process.kill();
        gateway.until("store_up", false).await;
        assert_eq!(gateway.visitor().join_with(&code).await.state(), state);
    }
}
