//! `gate_from` and `gate_until`.

use crate::prelude::*;
use crate::support::browser::Browser;

#[tokio::test]
async fn outside_its_times_a_room_gives_no_ticket_and_the_shop_is_simply_there() {
    let later = "[rooms.shop]\nmax_active = 1\nhosts = ['shop.example']\ngate_from = 2100-01-01T00:00:00Z\nopens_at = 2100-01-02T00:00:00Z";
    let (_shop, gateway) = site(later).await;
    let mut visitor = gateway.visitor().in_room("shop");
    for host in ["shop.example", "other.example"] {
        let answer = visitor.with(Method::GET, "/", &[("host", host)]).await;
        assert_eq!((answer.status, &answer.json["headers"]["ropeline-room"]), (200, &Value::Null));
    }
    assert_eq!(
        (visitor.join().await.state(), visitor.poll().await.state(), &visitor.token),
        ("admitted", "admitted", &None)
    );
    let room = gateway.room().await;
    assert_eq!(
        (&room["limited_by"], &room["waiting"], &room["eta_seconds"]),
        (&json!("not_gated"), &json!(0), &json!(0))
    );
    assert!(
        gateway
            .says(&["check", "--url", "https://shop.example/"])
            .contains("Room shop covers it from 2100-01-01")
    );
}

#[tokio::test]
async fn one_room_takes_a_path_over_from_another_with_no_gap() {
    let (shop, gateway) = site("limits.joins_per_minute = 0\n[defaults]\nmax_active = 1").await;
    let handover = in_seconds(4.0);
    gateway.make("first", json!({ "gate_until": handover })).await;
    gateway.make("second", json!({ "gate_from": handover })).await;
    for room in ["first", "second"] {
        gateway.set_in(room, json!({ "paused": true })).await;
    }
    eventually("the second room has the path", async || {
        let (request, join) = (gateway.visitor().get("/").await, gateway.visitor().join().await);
        assert_eq!([request.state(), join.state()], ["waiting"; 2]);
        request.json["room"] == "second"
    })
    .await;
    assert_eq!(shop.targets(), [""; 0]);
}

#[tokio::test]
async fn a_page_that_still_waits_goes_to_the_shop_when_its_room_ends_or_is_removed() {
    let ((_shop, gateway), browser) = tokio::join!(site("[defaults]\nmax_active = 1"), Browser::start());
    for is_removed in [false, true] {
        assert!(gateway.put("shop", json!({})).await.status < 300);
        gateway.pause(true).await;
        let tab = browser.open(&format!("{}/p", gateway.url())).await;
        gateway.until("waiting", 1).await;
        match is_removed {
            true => gateway.api(Method::DELETE, "shop?force=true").await,
            false => gateway.put("shop", json!({ "gate_until": in_seconds(0.5) })).await,
        };
        tab.shows("The shop").await;
    }
}

#[tokio::test]
async fn after_its_time_a_room_gives_no_coupon_and_support_is_told_that_it_is_over() {
    let room = |times: &str| format!("[rooms.shop]\nmax_active = 9\nclaims = true\nstock = 9\n{times}");
    let (_shop, gateway) = site(&room("")).await;
    let [mut buyer, mut late] = gateway.line(2).await.try_into().ok().unwrap();
    let claim_id = buyer.post("/_ropeline/claim").await.json["claim_id"].take();
    gateway.pause(true).await;
    let reference = gateway.line(1).await[0].reference().await;
    gateway.reload(&room("gate_until = 2020-01-01T00:00:00Z")).await;
    assert_eq!(late.post(&late.clone().in_room("shop").route("claim")).await.state(), "closed");
    assert_eq!(buyer.post(&buyer.clone().in_room("shop").route("claim")).await.json["claim_id"], claim_id);
    assert!(gateway.says(&["find", &reference]).contains("time is over"));
    assert!(gateway.says(&["find", &reference, "--admit"]).contains("no turn can be given"));
}
