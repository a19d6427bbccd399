//! `ropeline demo`, as a newcomer meets it on a small phone.

use std::io::{BufRead, BufReader};

use chromiumoxide::cdp::browser_protocol::input::{DispatchKeyEventParams, DispatchKeyEventType};

use crate::prelude::*;
use crate::support::browser::{Browser, Tab};
use crate::support::gateway::ropeline;
use crate::support::process::{Process, free_port};

const POSITION: &str = "[data-ropeline=position]";

struct Demo {
    process: Process,
    shop: String,
    /// With the admin token in its fragment.
    dashboard: String,
}

impl Demo {
    fn start(flags: &[&str]) -> Self {
        let [listen, admin] = [0; 2].map(|_| format!("127.0.0.1:{}", free_port()));
        let mut command = ropeline(&std::env::temp_dir());
        command.args(["demo", "--listen", &listen, "--admin-listen", &admin]).args(flags);
        let mut process = Process::spawn(command.stdout(std::process::Stdio::piped()));
        let mut links = BufReader::new(process.0.stdout.take().unwrap())
            .lines()
            .filter_map(|line| Some(format!("http{}", line.unwrap().split_once("http")?.1)));
        Self { shop: links.next().unwrap(), dashboard: links.next().unwrap(), process }
    }

    async fn admin(&self, method: Method, change: Value) -> Value {
        let (url, token) = self.dashboard.split_once("/#token=").unwrap();
        let mut operator = Visitor::new(url);
        let request = operator.request(method, "/api/rooms/demo").bearer_auth(token);
        operator.send(request.body(change.to_string())).await.json
    }
}

async fn press(tab: &Tab, key: &str) {
    let mut event = DispatchKeyEventParams::new(DispatchKeyEventType::KeyDown);
    event.key = Some(key.to_owned());
    (event.windows_virtual_key_code, event.text) = match key {
        "Enter" => (Some(13), Some("\r".to_owned())),
        "Tab" => (Some(9), None),
        _ => (None, None),
    };
    tab.0.execute(event).await.unwrap();
}

async fn until(tab: &Tab, condition: &str) {
    eventually(condition, async || tab.eval(condition).await == "true").await;
}

/// Ends the turn and clears its cookie, as time would.
async fn lose_the_pass(tab: &Tab) {
    tab.eval("fetch('/_ropeline/leave', { method: 'POST' }).then(() => window.left = true)").await;
    until(tab, "window.left").await;
}

async fn reload(tab: &Tab) {
    tab.eval("(window.stale = true, location.reload())").await;
    until(tab, "!window.stale && document.readyState == 'complete'").await;
}

/// The crowd may take a seat first, so this tries until it has one.
async fn hold_a_seat(tab: &Tab) {
    eventually("a seat is held", async || {
        tab.eval("window.stale = true").await;
        tab.click("button.free").await;
        until(tab, "!window.stale && document.readyState == 'complete'").await;
        tab.text("[role=alert]").await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_newcomer_waits_in_a_real_line_buys_seats_and_keeps_the_confirmation() {
    let (browser, demo) = (Browser::start().await, Demo::start(&[]));
    let tab = browser.open(&demo.shop).await;
    tab.shows("You’re in line").await;
    assert!(tab.text(POSITION).await.parse::<u32>().unwrap() > 50);
    eventually("the line has moved", async || {
        tab.text(POSITION).await.parse().is_ok_and(|position: u32| position < 80)
    })
    .await;
    tab.photograph("page").await;

    tab.resize(320, 568).await;
    tab.shows("You hold no seat yet").await;
    tab.photograph("box-office-empty").await;
    hold_a_seat(&tab).await;
    hold_a_seat(&tab).await;
    let is_usable =
        "(seat) => seat.offsetWidth >= 32 && seat.offsetHeight >= 32 && seat.innerText == seat.id";
    assert_eq!(
        tab.eval(&format!("[...document.querySelectorAll('.hall button')].every({is_usable})")).await,
        "true"
    );
    assert_eq!(tab.eval("document.documentElement.scrollWidth <= innerWidth").await, "true");
    assert_eq!(tab.eval("buy.getBoundingClientRect().bottom <= innerHeight").await, "true");
    tab.photograph("box-office").await;

    until(&tab, "document.activeElement.className == 'yours'").await;
    let pressed = tab.eval("document.activeElement.id").await;
    press(&tab, if pressed.starts_with('A') { "ArrowDown" } else { "ArrowUp" }).await;
    until(&tab, &format!("document.activeElement.id != '{pressed}'")).await;
    press(&tab, "Tab").await;
    until(&tab, "document.activeElement.id == 'buy'").await;
    let seats = tab.eval("buy.value.replace(' ', ', ')").await;
    press(&tab, "Enter").await;
    tab.shows(&format!("Your seats: {seats}")).await;
    tab.photograph("confirmation").await;

    lose_the_pass(&tab).await;
    reload(&tab).await;
    assert_eq!(tab.text("#seats").await, seats);
    tab.go(&format!("{}order/0123456789abcdef", demo.shop)).await;
    tab.shows("There is no such order").await;

    tab.resize(1440, 860).await;
    tab.go(&demo.dashboard).await;
    tab.shows("Limited by the rate").await;
    until(&tab, "document.querySelector('.line').getAttribute('d').split('L').length > 5").await;
    assert_eq!(tab.eval("location.hash").await, "");
}

#[tokio::test]
async fn a_user_signs_in_waits_claims_a_coupon_and_finds_it_again_later() {
    let (browser, mut demo) = (Browser::start().await, Demo::start(&["--coupons"]));
    let tab = browser.open(&demo.shop).await;
    tab.resize(320, 568).await;
    let sign_in = async |name| {
        tab.shows("Any name will do").await;
        tab.fill("input", name).await;
        tab.photograph("sign-in").await;
        tab.click("button").await;
    };
    sign_in("민수").await;
    tab.shows("You’re in line").await;
    demo.admin(Method::PATCH, json!({ "admit": 400 })).await;
    tab.shows("Claim my coupon").await;
    tab.click("#claim").await;
    tab.shows("Your coupon, 민수:").await;
    let code = tab.text("#code").await;
    assert!(code.starts_with("SAVE20-"), "{code}");
    tab.photograph("coupon").await;

    lose_the_pass(&tab).await;
    tab.eval("window.stale = true").await;
    tab.go(&demo.shop).await;
    until(&tab, &format!("!window.stale && code.innerText == '{code}'")).await;

    tab.click("a[href='/login']").await;
    sign_in("Ann").await;
    tab.shows("It’s your turn, Ann").await;
    lose_the_pass(&tab).await;
    tab.click("#claim").await;
    tab.shows("Your turn is over").await;
    tab.photograph("claim-refused").await;
    tab.click("#way-on a").await;
    tab.shows("It’s your turn, Ann").await;
    demo.process.kill();
    tab.click("#claim").await;
    tab.shows("No answer came").await;
    tab.photograph("claim-offline").await;
}
