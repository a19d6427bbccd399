//! Rules that read bodies and JSON answers, at the gate and in `check`.

use std::io::{Read, Write};

use axum::Router;
use axum::extract::Path;
use axum::routing::post;
use bytes::Bytes;
use tokio::io::AsyncWriteExt;

use crate::prelude::*;

const HOOK: &str = r#"
    [rooms.shop]
    max_active = 100
    max_session = "1h"
    bypass = [
      { path = "/hook", methods = ["POST"], except = [{ form = { rest_route = "{any}" } }] },
      { path = "/upload", methods = ["POST"] },
      { user_agent = "Googlebot", except = [{ path = "/checkout" }] },
    ]
"#;
const ORDERS: &str = r#"
    [[rooms.shop.done_when]]
    path = "/pay/{coding}"
    methods = ["POST"]
    json = { method = "order.create" }
    answer = { result = "success", "order.id" = "{order}", "order.count" = "{items}" }
"#;

fn pack(coding: &str, text: &[u8]) -> Vec<u8> {
    let (mut packed, level) = (Vec::new(), flate2::Compression::fast());
    match coding {
        "gzip" => drop(flate2::read::GzEncoder::new(text, level).read_to_end(&mut packed).unwrap()),
        "deflate" => drop(flate2::read::ZlibEncoder::new(text, level).read_to_end(&mut packed).unwrap()),
        "br" => brotli::CompressorWriter::new(&mut packed, 4096, 5, 20).write_all(text).unwrap(),
        "zstd" => ruzstd::encoding::compress(text, &mut packed, ruzstd::encoding::CompressionLevel::Fastest),
        _ => packed.extend(text),
    }
    packed
}

fn receipt(coding: &str) -> Vec<u8> {
    pack(coding, json!({ "result": "success", "order": { "id": coding, "count": 2 } }).to_string().as_bytes())
}

/// It answers an order in the coding that its path names, and anything else with the request's body.
fn shop() -> Router {
    let pay = async |Path(coding): Path<String>| ([("content-encoding", coding.clone())], receipt(&coding));
    Router::new().route("/pay/{coding}", post(pay)).fallback(async |body: Bytes| body)
}

async fn send(visitor: &mut Visitor, path: &str, body: impl Into<reqwest::Body>) -> (u16, String) {
    let answer = visitor.send(visitor.request(Method::POST, path).body(body)).await;
    (answer.status, answer.text)
}

fn in_chunks(text: &str) -> reqwest::Body {
    let chunks: Vec<Result<_, String>> =
        text.as_bytes().chunks(7000).map(|chunk| Ok(chunk.to_vec())).collect();
    reqwest::Body::wrap_stream(futures_util::stream::iter(chunks))
}

#[tokio::test]
async fn a_webhook_passes_unchanged_and_no_form_gets_through_with_it() {
    let shop = Shop::serving(shop()).await;
    let gateway = Gateway::start(&shop.url, HOOK).await;
    gateway.pause(true).await;
    let (mut sender, notice) = (gateway.visitor(), format!("id=7&note={}", "é%20".repeat(30_000)));
    assert!(send(&mut sender, "/hook", notice.clone()).await == (200, notice.clone()));
    assert!(send(&mut sender, "/hook", in_chunks(&notice)).await == (200, notice.clone()));
    assert_eq!(send(&mut sender, "/hook", "").await.0, 200);

    assert_eq!(send(&mut sender, "/hook", in_chunks(&format!("{notice}&rest.route=/wc"))).await.0, 429);
    assert_eq!(send(&mut sender, "/hook?rest_route=/wc", "").await.0, 429);
    let compressed = sender.request(Method::POST, "/hook").header("content-encoding", "gzip");
    assert_eq!(sender.send(compressed.body(pack("gzip", b"id=7"))).await.status, 429);
    assert_eq!(shop.targets().len(), 3);

    for (path, status) in [("/products", 200), ("/Checkout.json", 429)] {
        assert_eq!(sender.with(Method::GET, path, &[("user-agent", "Googlebot")]).await.status, status);
    }
}

#[tokio::test]
async fn a_body_past_the_limit_needs_a_turn_and_then_arrives_whole() {
    let shop = Shop::serving(shop()).await;
    let gateway = Gateway::start(&shop.url, HOOK).await;
    let (mut shopper, large) = (gateway.visitor(), "0123456789".repeat(60_000));
    shopper.join().await;
    gateway.pause(true).await;
    assert!(send(&mut shopper, "/hook", in_chunks(&large)).await == (200, large.clone()));
    assert!(send(&mut shopper, "/hook", large.clone()).await == (200, large));
    let mut stranger =
        connect(gateway.port, "POST /hook HTTP/1.1\r\nHost: a\r\nContent-Length: 600000\r\n\r\n").await;
    assert!(read_until(&mut stranger, "\r\n").await.contains(" 429 "));
}

#[tokio::test]
async fn a_body_that_no_rule_asks_about_is_not_waited_for() {
    let shop = Shop::serving(shop()).await;
    let gateway = Gateway::start(&shop.url, HOOK).await;
    let start = |path: &str| format!("POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nab");
    let mut read = connect(gateway.port, start("/hook")).await;
    let _unread = connect(gateway.port, start("/upload")).await;
    eventually("the upload reaches the shop", async || !shop.targets().is_empty()).await;
    assert_eq!(shop.targets(), ["/upload"]);
    read.write_all(b"cd").await.unwrap();
    assert!(read_until(&mut read, "abcd").await.ends_with("abcd"));
}

#[tokio::test]
async fn a_sale_is_read_from_an_answer_in_any_coding_which_arrives_as_it_was_sent() {
    let shop = Shop::serving(shop()).await;
    let gateway = Gateway::start(&shop.url, &format!("{OPEN_ROOM}{ORDERS}")).await;
    for (coding, count) in ["identity", "gzip", "deflate", "br", "zstd"].into_iter().zip(1..) {
        let mut buyer = gateway.visitor();
        send(&mut buyer, &format!("/pay/{coding}"), r#"{"method": "order.quote"}"#).await;
        assert_eq!(buyer.poll().await.state(), "admitted");
        let order =
            buyer.request(Method::POST, &format!("/pay/{coding}")).body(r#"{"method": "order.create"}"#);
        assert_eq!(order.send().await.unwrap().bytes().await.unwrap(), receipt(coding));
        gateway.until("sold", 2 * count).await;
        buyer.until("done").await;
    }
}

#[tokio::test]
async fn the_layer_reads_bodies_and_answers_too() {
    let config = format!("{}{ORDERS}", HOOK.replace("100", "1"));
    let shop =
        Shop::serving(shop().layer(ropeline::GateLayer::new(config.parse().unwrap()).await.unwrap())).await;
    let (mut first, mut second) = (Visitor::new(&shop.url), Visitor::new(&shop.url));
    first.join().await;
    assert_eq!(send(&mut second, "/hook", "id=7").await, (200, "id=7".into()));
    assert_eq!(send(&mut second, "/hook", "rest_route=/wc").await.0, 429);
    second.join().await;
    assert_eq!(send(&mut first, "/pay/br", r#"{"method": "order.create"}"#).await.0, 200);
    second.until("admitted").await;
}

#[tokio::test]
async fn forward_auth_opens_nothing_that_a_body_could_close_and_check_says_so() {
    let (_shop, gateway) =
        paused_site(&format!("forward_auth = true\ntrusted_proxies = ['127.0.0.1']\n{HOOK}")).await;
    for (path, status) in [("/hook", 429), ("/upload", 200)] {
        let asked = [
            ("x-forwarded-method", "POST"),
            ("x-forwarded-uri", path),
            ("x-forwarded-host", "shop.test"),
            ("content-length", "0"),
        ];
        assert_eq!(gateway.visitor().with(Method::GET, "/_ropeline/auth", &asked).await.status, status);
    }
    assert!(gateway.says(&["check"]).contains("bypass rule 1 opens no POST that is asked about"));
    assert!(gateway.says(&["check", "--url", "/hook", "-d", "id=7"]).contains("its body is not seen"));
}

#[tokio::test]
async fn check_takes_a_body() {
    let (_shop, gateway) = site(&format!("{HOOK}{ORDERS}")).await;
    std::fs::write(gateway.path("large"), "a".repeat(300_000)).unwrap();
    for (path, body, said) in [
        ("/hook", "id=7", "with no turn, by bypass rule 1"),
        ("/hook", "rest.route=/wc", "may fit its exception: any path with the form field rest_route={any}"),
        ("/hook", "@large", "over 256 KiB"),
        ("/hook", "@missing", "cannot read missing"),
        ("/pay/br", r#"{"method": "order.create"}"#, "It is a checkout"),
    ] {
        let printed = gateway.says(&["check", "--url", path, "--data", body]);
        assert!(printed.contains(said), "{body}: {printed}");
    }
    assert!(gateway.says(&["check", "-X", "POST", "--url", "/pay/br"]).contains("depends on its body"));
}

#[tokio::test]
async fn a_preset_guards_the_rooms_own_exemptions_in_a_room_made_by_api() {
    let (_shop, gateway) = site("[defaults]\nmax_active = 5").await;
    let bypass = json!([{ "path": "/hook", "methods": "POST" }, { "path": "/staff", "from": "127.0.0.1" }]);
    let identity = json!({ "secret": LOGIN_SECRET, "login_url": "/login" });
    gateway.make("shop", json!({ "preset": "woocommerce", "bypass": bypass, "identity": identity })).await;
    gateway.pause(true).await;
    let mut stranger = gateway.visitor();
    for (path, form, status) in [
        ("/hook", "id=7", 200),
        ("/hook", "rest_route=/wc/store/v1/checkout", 429),
        ("/login", "name=a", 200),
        ("/login", "add-to-cart=5", 429),
        ("/staff", "add-to-cart=5", 200),
        ("/wp-json/paypal/v1/incoming", "{}", 200),
    ] {
        assert_eq!(send(&mut stranger, path, form).await.0, status, "{path} {form}");
    }
    let preflight = [("origin", "https://app.test"), ("access-control-request-method", "POST")];
    for (target, status) in [("/wp-json/wc/store/v1/cart", 200), ("/?add-to-cart=5", 429)] {
        assert_eq!(stranger.with(Method::OPTIONS, target, &preflight).await.status, status, "{target}");
    }
}
