//! An order that 0.1.0 counted is not counted again.

use super::fixtures::{Upgraded, V0_1_0, assert_has_fields};
use crate::prelude::*;

const SOLD: u64 = 73;

async fn report(site: &Upgraded, sale: Value) {
    assert_eq!(site.gateway.admin(Method::POST, "/api/rooms/orders/sales", sale).await.status, 200);
}

/// With a sale of nothing new, which the store gets behind all that this node has yet to send.
async fn sold(site: &Upgraded) -> u64 {
    report(site, json!({ "order": "nothing", "items": 0 })).await;
    site.gateway.report("orders").await["sold"].as_u64().unwrap()
}

/// They are of 61 items.
async fn repeat_reports(site: &Upgraded) {
    report(site, json!({ "order": "A1", "items": 1 })).await;
    report(site, json!({ "order": "C1", "items": 20 })).await;
    report(site, json!({ "visitor": site.tokens["orders"]["reported"], "items": 40 })).await;
}

/// They are of 11 items. Each turn may show one order, so `B2` is a repeat of `B1`.
async fn reload_pages(site: &Upgraded) {
    for (name, page) in [("late", "/thanks/B2?event=7"), ("shown", "/sell?event=7&items=10")] {
        assert_eq!(site.visitor("orders", name).get(page).await.status, 200);
    }
}

#[tokio::test]
async fn its_receipts_in_redis_make_each_kind_of_repeat_count_once() {
    let without_receipts = V0_1_0.redis_at(V0_1_0.saved_at());
    assert_eq!(without_receipts.cli("DEL ropeline:{orders}:receipts"), "1");
    // The 40 items without an order's name are known by their buyer, with or without a receipt.
    let sites = [(Upgraded::start(V0_1_0).await, 0), (Upgraded::on(V0_1_0, without_receipts).await, 32)];
    for (site, counted_again) in sites {
        site.assert_same_sales("orders").await;
        reload_pages(&site).await;
        repeat_reports(&site).await;
        assert_eq!(sold(&site).await, SOLD + counted_again);
    }
}

#[tokio::test]
async fn its_receipts_in_the_data_file_make_a_repeat_count_once() {
    let site = Upgraded::on_data_file(V0_1_0).await;
    repeat_reports(&site).await;
    site.assert_same_sales("orders").await;
    report(&site, json!({ "order": "D1", "items": 2 })).await;
    assert_eq!(sold(&site).await, SOLD + 2);
}

#[tokio::test]
async fn its_order_frees_no_second_turn() {
    let site = Upgraded::start(V0_1_0).await;
    let mut shopper = site.newcomer("orders");
    shopper.join().await;
    shopper.until("admitted").await;
    shopper.get("/?event=7").await;
    assert_eq!(shopper.get("/thanks/A1?event=7").await.status, 200);
    assert_eq!(sold(&site).await, SOLD);
    assert_eq!(shopper.poll().await.state(), "admitted");
}

#[tokio::test]
async fn its_sealed_confirmation_answers_a_second_click() {
    let site = Upgraded::start(V0_1_0).await;
    let answer = site.visitor("orders", "buyer").post("/checkout?event=7").await;
    assert_has_fields(&answer.json, &json!({ "ordered": true, "confirmation": "/receipt/17" }));
    assert!(answer.headers.get_all("set-cookie").iter().any(|cookie| cookie == "order=17"));
    assert!(site.shop.targets().is_empty());
}
