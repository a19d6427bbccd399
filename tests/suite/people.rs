//! Turns are for people, and a user's place is theirs alone.

use crate::prelude::*;
use crate::support::jar::{FETCH, Jar, NAVIGATION};
use crate::support::visitor::login;

const PREVIEWER: &[(&str, &str)] = &[
    ("accept", "text/html"),
    ("upgrade-insecure-requests", "1"),
    ("user-agent", "Mozilla/5.0 (compatible; Discordbot/2.0)"),
];

/// The holds last an hour, so whoever gets in has not waited one out.
const LONG_HOLDS: &str = "[rooms.shop]\nhold_turn = '1h'\nabsent_after = '1h'\n";

async fn until_in(person: &Jar) {
    eventually("the person is in", async || person.open("/").await.status == 200).await;
}

#[tokio::test]
async fn monitors_and_previews_hold_neither_the_cap_nor_the_stock_against_a_person() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    for (limit, headers) in
        [("max_active = 20", &[][..]), ("max_active = 99\nstock = 20\nwaiting_per_item = 1", PREVIEWER)]
    {
        redis.cli("FLUSHALL");
        let gateway = fleet(1, &shop, &redis.url(), &format!("{LONG_HOLDS}{limit}")).await.remove(0);
        let before = shop.targets().len();
        for _ in 0..40 {
            gateway.visitor().with(Method::GET, "/monitor", headers).await;
        }
        gateway.until("waiting", 20).await;
        assert_eq!(shop.targets().len() - before, 20, "those in line did not reach the shop");
        until_in(&Jar::new(&gateway.url())).await;
        assert!(gateway.room().await["active"].as_u64() <= Some(20));
    }
}

#[tokio::test]
async fn a_script_keeps_its_turn_once_its_token_has_come_back_or_while_its_request_is_open() {
    let (shop, gateway) = site(&format!("{LONG_HOLDS}max_active = 5")).await;
    let [mut joined, mut polled, mut returned, mut slow, mut silent] = [(); 5].map(|()| gateway.visitor());
    joined.join().await;
    polled.get("/").await;
    polled.poll().await;
    returned.get("/").await;
    returned.get("/").await;
    let people = async {
        eventually("the slow request is open", async || shop.targets().len() == 4).await;
        silent.get("/").await;
        until_in(&Jar::new(&gateway.url())).await;
        let second = Jar::new(&gateway.url());
        second.open("/").await;
        gateway.until_its_clock_has_run(1.5).await;
        assert_eq!(second.open("/").await.state(), "waiting");
    };
    tokio::select! {
        answer = slow.get("/slow?seconds=25") => panic!("{answer:?}"),
        () = people => {}
    }
    for app in [&mut joined, &mut polled, &mut returned] {
        assert_eq!(app.get("/").await.status, 200);
    }
    assert_eq!(silent.get("/").await.state(), "waiting", "its pass ended with its turn");
}

#[tokio::test]
async fn a_scripts_ticket_that_was_passed_over_brings_back_its_place() {
    let (_shop, gateway) = paused_site(&format!("{LONG_HOLDS}max_active = 1")).await;
    let mut script = gateway.visitor();
    script.get("/").await;
    let mut people = gateway.line(2).await;
    gateway.until_its_clock_has_run(1.0).await;
    gateway.pause(false).await;
    people[0].until("admitted").await;
    assert_eq!((script.position().await, people[1].position().await), (1, 2));
}

#[tokio::test]
async fn a_browser_that_walks_in_has_taken_its_turn() {
    let (_shop, gateway) = site("[rooms.shop]\nmax_active = 1\nhold_turn = '1s'").await;
    let reader = Jar::new(&gateway.url());
    reader.open("/").await;
    let mut next = gateway.line(1).await.remove(0);
    gateway.until_its_clock_has_run(2.0).await;
    assert_eq!((next.poll().await.state(), reader.open("/").await.status), ("waiting", 200));
}

#[tokio::test]
async fn a_prefetch_takes_neither_a_turn_nor_a_place() {
    let (_shop, gateway) = site("[rooms.shop]\nmax_active = 1").await;
    let browser = Jar::new(&gateway.url());
    let prefetch = async |purpose| browser.send(Method::GET, "/", &[NAVIGATION, &[purpose]].concat()).await;
    assert_eq!(prefetch(("sec-purpose", "prefetch;prerender")).await.status, 200);
    gateway.pause(true).await;
    assert_eq!(prefetch(("x-moz", "prefetch")).await.status, 429);
    assert_eq!(
        (browser.line(), gateway.room().await["now"]["totals"]["joined"].take()),
        (String::new(), json!(0))
    );

    browser.open("/").await;
    gateway.pause(false).await;
    eventually("the turn has come", async || browser.fetch("/_ropeline/status").await.status == 200).await;
    assert_eq!(prefetch(("purpose", "prefetch")).await.status, 429);
    gateway.until_its_clock_has_run(0.3).await;
    assert_eq!(gateway.room().await["now"]["totals"]["entered"], 0);
    assert_eq!((browser.open("/").await.status, prefetch(("purpose", "prefetch")).await.status), (200, 200));
}

#[tokio::test]
async fn a_page_load_through_a_service_worker_gets_the_page() {
    let (_shop, gateway) = paused_site(OPEN_ROOM).await;
    let through_worker =
        [("accept", "text/html"), ("sec-fetch-dest", "empty"), ("sec-fetch-mode", "same-origin")];
    let kind = async |headers| {
        gateway.visitor().with(Method::GET, "/", headers).await.header("content-type").to_owned()
    };
    assert!(kind(&through_worker).await.starts_with("text/html"));
    assert_eq!(kind(FETCH).await, "application/json");
}

#[tokio::test]
async fn the_wait_route_leads_only_to_this_site_and_the_routes_can_move() {
    let (shop, gateway) =
        paused_site(&format!("route_prefix = '/tickets/_line/'\n{OPEN_ROOM}paths = ['/tickets']")).await;
    let browser = Jar::new(&gateway.url());
    let htmx = [("hx-request", "true"), ("hx-current-url", "https://shop.test/events?city=7")];
    let refusal = browser.send(Method::POST, "/tickets/cart", &[FETCH, &htmx].concat()).await;
    let wait = refusal.header("hx-redirect");
    assert_eq!(wait, "/tickets/_line/wait?room=shop&to=%2Fevents%3Fcity%3D7&note=not_sent");
    assert!(browser.open(wait).await.text.contains("/tickets/_line"));
    assert_eq!(browser.fetch("/tickets/_line/status").await.json["position"], 1);
    assert_eq!(browser.fetch("/_ropeline/health").await.json["status"], "ok");
    assert_eq!(shop.targets(), [""; 0]);

    gateway.pause(false).await;
    let wait = wait.trim_end_matches("&note=not_sent");
    eventually("the page leads on", async || browser.open(wait).await.header("location") == "/events?city=7")
        .await;
    for elsewhere in ["//evil.test", "/%5Cevil.test", "/%09/evil.test", "https://evil.test"] {
        let location =
            browser.open(&format!("/tickets/_line/wait?to={elsewhere}")).await.header("location").to_owned();
        let target = reqwest::Url::parse("https://shop.test").unwrap().join(&location).unwrap();
        assert_eq!(target.host_str(), Some("shop.test"), "{location}");
    }
}

#[tokio::test]
async fn whoever_uses_a_browser_after_its_user_signed_out_gets_neither_their_turn_nor_their_coupon() {
    let identity =
        format!("identity = {{ secret = \"{LOGIN_SECRET}\", cookie = 'session', login_url = '/login' }}");
    let (shop, gateway) = paused_site(&format!("{OPEN_ROOM}stock = 9\nclaims = true\n{identity}")).await;
    let browser = Jar::new(&gateway.url());
    let sign_in = |user: Option<&str>| browser.set("session", user.map(login).as_deref());
    sign_in(Some("ann"));
    let ticket = browser.open("/").await.header("ropeline-token").to_owned();
    sign_in(None);
    gateway.pause(false).await;
    eventually("her turn has come", async || browser.fetch("/_ropeline/status").await.status == 200).await;

    let is_refused = async || {
        let claim = browser.send(Method::POST, "/_ropeline/claim", FETCH).await;
        (browser.open("/").await.header("location"), claim.state()) == ("/login", "login_required")
    };
    assert!(is_refused().await && shop.targets().is_empty());
    sign_in(Some("ann"));
    assert_eq!(browser.open("/").await.status, 200);
    sign_in(None);
    assert!(is_refused().await);

    browser.send(Method::POST, "/_ropeline/leave", FETCH).await;
    let mut her_app = Visitor { token: Some(ticket), ..gateway.visitor() };
    assert_eq!((her_app.get("/").await.status, her_app.post("/_ropeline/claim").await.status), (200, 200));
}

#[tokio::test]
async fn where_only_scripts_can_send_the_login_a_page_load_needs_none() {
    let (_shop, gateway) = site(&format!("{OPEN_ROOM}identity.secret = \"{LOGIN_SECRET}\"")).await;
    let (browser, bearer) = (Jar::new(&gateway.url()), format!("Bearer {}", login("ann")));
    browser.send(Method::POST, "/_ropeline/join", &[FETCH, &[("authorization", &bearer)]].concat()).await;
    assert_eq!((browser.open("/").await.status, browser.submit("/cart").await.status), (200, 200));
    assert_eq!(browser.send(Method::POST, "/cart", FETCH).await.state(), "login_required");
}
