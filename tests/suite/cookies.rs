//! Our cookies never break a site, and a request without them never costs a place.

use crate::prelude::*;
use crate::support::jar::{FETCH, Jar, NAVIGATION};

fn rooms(count: usize, settings: &str) -> String {
    (0..count)
        .map(|room| format!("[rooms.event-{room}]\npaths = ['/e{room}']\nmax_active = 1\n{settings}\n"))
        .collect()
}

#[tokio::test]
async fn a_request_whose_cookies_were_stripped_costs_neither_a_pass_nor_a_place() {
    for headers in [FETCH, NAVIGATION] {
        let (_shop, gateway) = site("[rooms.shop]\nmax_active = 1").await;
        let (shopper, waiting) = (Jar::new(&gateway.url()), Jar::new(&gateway.url()));
        shopper.open("/").await;
        waiting.open("/").await;
        gateway.line(2).await;
        for browser in [&shopper, &waiting, &shopper, &waiting] {
            browser.keep(&Jar::new(&gateway.url()).send(Method::GET, "/theme/seats.json", headers).await);
        }
        assert_eq!(shopper.open("/").await.status, 200);
        assert_eq!(waiting.fetch("/_ropeline/status").await.json["position"], 1);
        for browser in [&shopper, &waiting] {
            assert_eq!(browser.cookies.lock().unwrap().len(), 2, "{}", browser.line());
        }
    }
}

#[tokio::test]
async fn a_script_that_comes_first_gets_the_browser_its_turn() {
    let (shop, gateway) = site("[rooms.shop]\nmax_active = 1").await;
    let browser = Jar::new(&gateway.url());
    assert_eq!((browser.fetch("/seats.json").await.status, browser.open("/").await.status), (200, 200));
    let hits = shop.hits.lock().unwrap();
    assert_eq!(hits[0].visitor, hits[1].visitor);
    assert!(browser.line().contains("ropeline_shop=") && !browser.line().contains(".new="));
}

#[tokio::test]
async fn two_tabs_opened_at_once_keep_the_better_place_and_give_up_the_other() {
    let (_shop, gateway) = paused_site(OPEN_ROOM).await;
    let browser = Jar::new(&gateway.url());
    gateway.line(5).await;
    let first_tab = browser.send_only(Method::GET, "/", NAVIGATION).await;
    gateway.line(6).await;
    let second_tab = browser.send_only(Method::GET, "/", NAVIGATION).await;
    for answer in [first_tab, second_tab] {
        browser.keep(&answer);
        assert_eq!(browser.fetch("/_ropeline/status").await.json["position"], 6);
    }
    gateway.until("waiting", 12).await;
}

#[tokio::test]
async fn forty_quiet_rooms_leave_under_3_kb_of_cookies_and_every_place_in_line() {
    let (_shop, gateway) = site(&rooms(43, "")).await;
    let browser = Jar::new(&gateway.url());
    for busy in 40..43 {
        gateway.set_in(&format!("event-{busy}"), json!({ "paused": true })).await;
        browser.open(&format!("/e{busy}")).await;
        gateway.visitor().in_room(&format!("event-{busy}")).join().await;
    }
    for quiet in 0..40 {
        assert_eq!(browser.open(&format!("/e{quiet}")).await.status, 200);
        assert!(browser.line().len() < 3000, "{} bytes after room {quiet}", browser.line().len());
    }
    assert_eq!(browser.open("/e38").await.status, 200, "the latest passes are kept too");
    for busy in 40..43 {
        assert_eq!(browser.fetch(&format!("/_ropeline/status?room=event-{busy}")).await.json["position"], 1);
    }
}

#[tokio::test]
async fn a_browser_in_too_many_lines_is_refused_another_and_keeps_those_it_has() {
    let (_shop, gateway) = site(&rooms(30, "opens_at = 2100-01-01T00:00:00Z")).await;
    let (browser, mut states) = (Jar::new(&gateway.url()), Vec::new());
    for room in 0..30 {
        states.push(browser.open(&format!("/e{room}")).await.state().to_owned());
    }
    let lines = states.iter().take_while(|state| *state == "early").count();
    assert!(lines >= 15 && states[lines..].iter().all(|state| state == "limited"), "{states:?}");
    assert!(browser.line().len() < 6000);
    for room in 0..lines {
        assert_eq!(browser.fetch(&format!("/_ropeline/status?room=event-{room}")).await.state(), "early");
    }
    gateway.until_logged("so many lines").await;
}

#[tokio::test]
async fn a_host_that_is_not_under_the_cookies_domain_gets_a_cookie_that_it_can_keep() {
    let (_shop, gateway) = site(&format!("cookie.domain = 'shop.test'\n{OPEN_ROOM}")).await;
    for (host, has_domain) in [("WWW.shop.test:8443", true), ("myshop.test", false)] {
        let answer =
            gateway.visitor().with(Method::GET, "/", &[NAVIGATION, &[("host", host)]].concat()).await;
        assert_eq!(answer.header("set-cookie").contains("; Domain=shop.test"), has_domain, "{host}");
    }
    gateway.until_logged("not under `cookie.domain`").await;
}
