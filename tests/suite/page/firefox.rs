//! The main scenes in Firefox.

use super::going_in::AT_SEATS;
use super::*;
use crate::support::firefox::Firefox;

#[tokio::test]
async fn firefox_goes_from_the_draw_to_the_fragment_behind_a_service_worker() {
    let (mut firefox, sale) = (Firefox::start(true).await, Sale::paused(FAR_OFF).await);
    firefox.go(&sale.url("/form")).await;
    firefox.shows("The form").await;
    firefox.eval("navigator.serviceWorker.register('/worker.js')").await;
    firefox.until("navigator.serviceWorker.controller !== null").await;
    firefox.go(&sale.url("/seats?row=1#seats")).await;
    firefox.shows("You’re in the draw").await;
    sale.reload("").await;
    firefox.shows("The line is paused").await;
    sale.gateway.set(json!({ "stock": 0 })).await;
    firefox.shows("Sold out").await;
    assert_eq!(sale.front.count("/seats"), 1, "the refresh has not been turned off");

    firefox.go(&sale.url("/form")).await;
    firefox.shows("The form").await;
    sale.gateway.set(json!({ "stock": 5 })).await;
    firefox.eval("history.back()").await;
    firefox.shows("You’re in line").await;
    sale.gateway.pause(false).await;
    firefox.until(AT_SEATS).await;
    assert_eq!(firefox.eval("location.href").await, sale.url("/seats?row=1#seats"));
    assert_eq!(sale.joined().await, 1);
}

#[tokio::test]
async fn firefox_gets_in_without_javascript() {
    let (mut firefox, sale) = (Firefox::start(false).await, Sale::paused("").await);
    firefox.go(&sale.url("/seats#seats")).await;
    sale.front.until_more(1, "/check").await;
    firefox.shows("You’re in line").await;
    sale.gateway.pause(false).await;
    firefox.shows("The shop").await;
    assert_eq!((sale.front.count("/status"), sale.joined().await), (0, json!(1)));
}
