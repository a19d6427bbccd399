//! The WooCommerce recipe of docs/shops.md, as printed. The shop is a stand-in: it has WooCommerce's
//! URLs and the shape of its answers, and is not WordPress.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};

use crate::prelude::*;
use crate::support::code_in_section;

const CLASSIC: &str = "/?wc-ajax=checkout";
const WITHOUT_SCRIPT: &str = "/checkout/";
const BLOCK: &str = "/wp-json/wc/store/v1/checkout?_locale=site";

#[derive(Default)]
struct Till {
    orders: AtomicUsize,
    checkouts_under_way: AtomicUsize,
    most_at_once: AtomicUsize,
}

/// A checkout whose body is `declined` fails. Any other URL gets a page.
async fn stand_in(State(till): State<Arc<Till>>, method: Method, uri: Uri, body: String) -> Response {
    let target = uri.to_string();
    if method != Method::POST || ![CLASSIC, WITHOUT_SCRIPT, BLOCK].contains(&target.as_str()) {
        return "A page".into_response();
    }
    till.most_at_once.fetch_max(till.checkouts_under_way.fetch_add(1, SeqCst) + 1, SeqCst);
    pause(0.2).await;
    till.checkouts_under_way.fetch_sub(1, SeqCst);
    if body == "declined" {
        return match target.as_str() {
            BLOCK => (reqwest::StatusCode::BAD_REQUEST, Json(json!({ "code": "declined" }))).into_response(),
            CLASSIC => Json(json!({ "result": "failure" })).into_response(),
            _ => "The form again".into_response(),
        };
    }
    let order = 101 + till.orders.fetch_add(1, SeqCst);
    let url = format!("https://shop.example/checkout/order-received/{order}/?key=wc_order_a1B2c3");
    match target.as_str() {
        BLOCK => Json(json!({ "payment_result": { "redirect_url": url } })).into_response(),
        CLASSIC => Json(json!({ "result": "success", "redirect": url })).into_response(),
        _ => (reqwest::StatusCode::FOUND, Redirect::to(&url)).into_response(),
    }
}

async fn start() -> (Shop, Gateway, Arc<Till>) {
    let till = Arc::<Till>::default();
    let shop = Shop::serving(Router::new().fallback(stand_in).with_state(till.clone())).await;
    let recipe =
        code_in_section("shops.md", "WooCommerce", "toml").replace("max_active = 200", "max_active = 1");
    let gateway = Gateway::start(&shop.url, &format!("trusted_proxies = ['127.0.0.1']\n{recipe}")).await;
    (shop, gateway, till)
}

/// Returns the page that the browser would load next, if an order was made.
async fn check_out(buyer: &mut Visitor, checkout: &str, body: &'static str) -> Option<String> {
    let answer = buyer.send(buyer.request(Method::POST, checkout).body(body)).await;
    assert_eq!(answer.state(), "", "the shop did not get {checkout}");
    let in_json = answer.json["redirect"].as_str().or(answer.json["payment_result"]["redirect_url"].as_str());
    in_json.unwrap_or(answer.header("location")).strip_prefix("https://shop.example").map(str::to_owned)
}

#[tokio::test]
async fn each_kind_of_checkout_keeps_its_turn_when_it_fails_and_is_one_sale_when_it_succeeds() {
    let (_shop, gateway, till) = start().await;
    let mut line = gateway.line(4).await;
    for (sold, checkout) in [CLASSIC, WITHOUT_SCRIPT, BLOCK].into_iter().enumerate() {
        let mut buyer = line.remove(0);
        buyer.until("admitted").await;
        assert_eq!(buyer.post("/?wc-ajax=add_to_cart").await.text, "A page");
        assert_eq!(check_out(&mut buyer, checkout, "declined").await, None);
        assert_eq!(line[0].poll().await.state(), "waiting");

        let confirmation = check_out(&mut buyer, checkout, "paid").await.unwrap();
        for _ in 0..3 {
            assert_eq!(buyer.get(&confirmation).await.text, "A page");
        }
        // The confirmation's own script asks for this, and must not put the buyer in line again.
        assert_eq!(buyer.post("/?wc-ajax=get_refreshed_fragments").await.text, "A page");
        line[0].until("admitted").await;
        assert_eq!(line[0].get(&confirmation).await.text, "A page");
        gateway.until("sold", sold + 1).await;
    }
    let feed = gateway.admin(Method::GET, "/api/rooms/shop/sales", Value::Null).await.json;
    let orders: Vec<&Value> = feed["sales"].as_array().unwrap().iter().map(|sale| &sale["order"]).collect();
    assert_eq!(orders, ["101", "102", "103"]);
    assert_eq!(till.orders.load(SeqCst), 3);
    assert_eq!(line[0].poll().await.state(), "admitted");
}

#[tokio::test]
async fn one_turn_has_one_checkout_in_flight_whatever_their_kinds() {
    let (_shop, gateway, till) = start().await;
    let buyer = gateway.line(1).await.remove(0);
    let attempts = [CLASSIC, WITHOUT_SCRIPT, BLOCK].map(async |checkout| {
        assert_eq!(check_out(&mut buyer.clone(), checkout, "declined").await, None);
    });
    futures_util::future::join_all(attempts).await;
    assert_eq!(till.most_at_once.load(SeqCst), 1);
}

#[tokio::test]
async fn in_a_pause_staff_webhooks_and_confirmations_get_through_and_no_way_to_order_does() {
    let (_shop, gateway, _) = start().await;
    gateway.pause(true).await;
    let reaches_shop = async |request: &str, address| {
        let (method, target) = request.split_once(' ').unwrap();
        let headers = [("x-forwarded-for", address)];
        gateway.visitor().with(method.parse().unwrap(), target, &headers).await.state().is_empty()
    };
    let (stranger, staff) = ("192.0.2.1", "203.0.113.9");
    for request in [
        "POST /?wc-api=wc_stripe",
        "POST /wc-api/wc_gateway_paypal/",
        "GET /checkout/order-received/77/?key=wc_order_a1B2c3",
        "GET /checkout/order-received/77/?key=wc_order_a1B2c3&utm_nooverride=1",
        "GET /wp-content/plugins/woocommerce/assets/css/woocommerce.css?ver=9.8.1",
        "GET /wp-includes/js/jquery/jquery.min.js?ver=3.7.1",
    ] {
        assert!(reaches_shop(request, stranger).await, "{request}");
    }
    for request in
        ["POST /wp-login.php", "GET /wp-admin/admin.php?page=wc-orders", "GET /wp-json/wc/v3/orders"]
    {
        assert!(reaches_shop(request, staff).await, "{request}");
        assert!(!reaches_shop(request, stranger).await, "{request}");
    }
    for request in [
        "GET /",
        "GET /shop/?add-to-cart=7",
        "POST /?wc-ajax=checkout",
        "POST /?wc-api=wc_stripe&wc-ajax=checkout",
        "POST /wc-api/wc_gateway_paypal/?wc-ajax=checkout",
        "POST /?wc-ajax=get_refreshed_fragments&wc-ajax=checkout",
        "GET /checkout/order-received/77/?key=a&add-to-cart=7",
        "POST /checkout/order-received/77/?key=a",
        "GET /wp-content/missing.css?add-to-cart=7",
        "POST /wp-admin/admin-ajax.php?action=woocommerce_checkout",
        "POST /wp-json/wc/store/v1/checkout",
        "POST /?rest_route=/wc/store/v1/checkout",
    ] {
        assert!(!reaches_shop(request, stranger).await, "{request}");
    }
    assert_eq!(gateway.room().await["sold"], 0);
}
