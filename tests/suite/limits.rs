//! Past a limit comes a quick refusal, and everyone else is still served.

use std::process::Command;

use tokio::sync::watch;

use crate::prelude::*;
use crate::support::visitor;

const BRIEF: &str = "limits = { head_timeout = '1s', keep_alive = '1s', stall_timeout = '1s' }\n";

pub async fn metric(gateway: &Gateway, name: &str) -> u64 {
    let text = gateway.admin(Method::GET, "/metrics", Value::Null).await.text;
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap().parse().unwrap()
}

async fn until_metric(gateway: &Gateway, name: &str, value: u64) {
    eventually(&format!("{name} is {value}"), async || metric(gateway, name).await == value).await;
}

fn descriptors(gateway: &Gateway) -> usize {
    std::fs::read_dir(format!("/proc/{}/fd", gateway.process.0.id())).unwrap().count()
}

/// A visitor at 127.0.0.`host`.
fn visitor_from(gateway: &Gateway, host: u8) -> Visitor {
    let client = visitor::client().local_address(std::net::IpAddr::from([127, 0, 0, host]));
    Visitor { client: client.build().unwrap(), ..gateway.visitor() }
}

/// Each `POST /order` sells one item, but is not answered until the sender is set to true.
async fn shop_that_holds_orders() -> (Shop, watch::Sender<bool>) {
    let (release, mut released) = watch::channel(false);
    let order = async move || {
        let _ = released.wait_for(|released| *released).await;
        [("ropeline-done", "1")]
    };
    let routes =
        axum::Router::new().route("/order", axum::routing::post(order)).fallback(async || "the shop");
    (Shop::serving(routes).await, release)
}

#[tokio::test]
async fn a_head_that_is_too_large_is_refused() {
    let (_shop, gateway) = site(OPEN_ROOM).await;
    for (headers, status) in [
        (format!("\r\nA: {}", "x".repeat(60_000)), "200"),
        (format!("\r\nA: {}", "x".repeat(200_000)), "431"),
        ("\r\nA: x".repeat(90), "200"),
        ("\r\nA: x".repeat(101), "431"),
    ] {
        assert_eq!(&raw(gateway.port, format!("GET / HTTP/1.1\r\nHost: a{headers}")).await[9..12], status);
    }
}

#[tokio::test]
async fn whatever_stalls_is_closed_but_a_slow_shop_is_waited_for() {
    let (_shop, gateway) = site(&format!("{BRIEF}{OPEN_ROOM}")).await;
    let get = |path| format!("GET {path} HTTP/1.1\r\nHost: a\r\n\r\n");
    let cases = [
        (String::new(), ""),
        ("GET / HTT".into(), ""),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0".into(), ""),
        (get("/slow?seconds=3"), "HTTP/1.1 200"),
        ("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf".into(), "HTTP/1.1 408"),
    ];
    let _never_reads = connect(gateway.port, get("/mebibytes?count=1024")).await;
    futures_util::future::join_all(cases.iter().map(async |(sent, start)| {
        let answer = read_until(&mut connect(gateway.port, sent).await, "").await;
        assert!(answer.starts_with(start), "{sent}: {answer}");
    }))
    .await;
    eventually("every connection is closed", async || metric(&gateway, "ropeline_connections").await == 0)
        .await;

    crate::support::certificates(gateway.directory.path());
    gateway.reload(&format!("{BRIEF}tls = {{ cert = 'cert.pem', key = 'key.pem' }}\n{OPEN_ROOM}")).await;
    assert_eq!(read_until(&mut connect(gateway.port, [0x16, 3, 1]).await, "").await, "");
}

#[tokio::test]
async fn five_thousand_slow_connections_do_not_disturb_a_shopper() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let (_shop, gateway) =
        site(&format!("limits = {{ head_timeout = '20s', requests_per_second = 0 }}\n{OPEN_ROOM}")).await;
    let (mut shopper, mut slow) = (gateway.visitor(), Vec::new());
    for count in 0..5000 {
        slow.push(connect(gateway.port, "GET / HTTP/1.1\r\nHost: a\r\nX-Slow: ").await);
        if count % 50 == 49 {
            assert_eq!(shopper.get("/").await.status, 200);
        }
    }
    assert!(metric(&gateway, "ropeline_connections").await > 1000);
    for stream in &mut slow {
        assert_eq!(read_until(stream, "").await, "");
    }
}

#[tokio::test]
async fn two_thousand_idle_connections_do_not_exhaust_a_thousand_descriptors() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let shop = Shop::start().await;
    let limited = |command: Command| {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -n 1024 && exec \"$0\" \"$@\""]).arg(command.get_program());
        shell
    };
    let gateway = Gateway::start_in(
        tempfile::tempdir().unwrap(),
        &shop.url,
        &format!("limits.head_timeout = '1h'\n{OPEN_ROOM}"),
        limited,
    )
    .await;
    let mut idle = Vec::new();
    for _ in 0..2000 {
        idle.push(connect(gateway.port, "").await);
    }
    for _ in 0..20 {
        assert_eq!(gateway.visitor().get("/").await.status, 200);
    }
    gateway.until_logged("allows 768 connections").await;
}

#[tokio::test]
async fn at_the_cap_a_newcomer_is_refused_and_requests_under_way_finish() {
    let (shop, gateway) = site(&format!("limits.max_connections = 2\n{OPEN_ROOM}")).await;
    let request = "GET /slow?seconds=3 HTTP/1.0\r\n\r\n";
    let mut busy = [connect(gateway.port, request).await, connect(gateway.port, request).await];
    eventually("both have reached the shop", async || shop.targets().len() == 2).await;
    assert!(read_until(&mut connect(gateway.port, "").await, "").await.starts_with("HTTP/1.1 503"));
    for stream in &mut busy {
        assert!(read_until(stream, "").await.contains(" 200 OK"));
    }
    assert_eq!(metric(&gateway, "ropeline_refused_connections_total").await, 1);
}

#[tokio::test]
async fn abandoned_orders_are_bounded_counted_and_still_recorded_in_both_http_versions() {
    for client in [visitor::client().http1_only(), visitor::client().http2_prior_knowledge()] {
        let (shop, release) = shop_that_holds_orders().await;
        let gateway = Gateway::start(&shop.url, &format!("limits.max_connections = 10\n{OPEN_ROOM}")).await;
        let mut impatient = Visitor { client: client.build().unwrap(), ..gateway.visitor() };
        let descriptors_at_rest = descriptors(&gateway);
        for count in 1..=10 {
            // Dropping the request closes its connection or, in HTTP/2, resets its stream.
            tokio::select! {
                answer = impatient.post("/order") => panic!("{answer:?}"),
                () = eventually("the shop has the order", async || shop.targets().len() == count) => {}
            }
            until_metric(&gateway, "ropeline_abandoned_shop_requests", count as u64).await;
        }
        for _ in 10..150 {
            let answer = impatient.post("/order").await;
            assert_eq!((answer.status, answer.header("retry-after")), (503, "2"));
            assert!(answer.text.contains("was not sent"), "{}", answer.text);
        }
        assert_eq!(shop.targets().len(), 10);
        assert!(descriptors(&gateway) < descriptors_at_rest + 25);
        assert_eq!(metric(&gateway, "ropeline_shop_requests").await, 10);
        assert_eq!(metric(&gateway, "ropeline_refused_shop_requests_total").await, 140);
        assert_eq!(visitor_from(&gateway, 2).get("/").await.text, "the shop");

        release.send_replace(true);
        gateway.until("sold", 10).await;
        until_metric(&gateway, "ropeline_abandoned_shop_requests", 0).await;
        // The first refusal brought a pass, and none was held against the shop.
        assert!(impatient.token.is_some());
        assert_eq!(impatient.get("/").await.text, "the shop");
        let metrics = gateway.admin(Method::GET, "/metrics", Value::Null).await.text;
        assert!(metrics.contains("ropeline_shop_errors_total{room=\"shop\"} 0"), "{metrics}");
    }
}

#[tokio::test]
async fn unread_downloads_are_bounded_and_one_address_gets_only_half_of_the_bound() {
    let (_shop, gateway) = site(&format!("limits.max_shop_requests = 20\n{OPEN_ROOM}")).await;
    let download =
        async |visitor: &Visitor| visitor.request(Method::GET, "/mebibytes?count=1024").send().await.unwrap();
    let (greedy, mut unread) = (visitor_from(&gateway, 1), Vec::new());
    for _ in 0..30 {
        unread.push(download(&greedy).await);
    }
    unread.retain(|response| response.status() == 200);
    assert_eq!(unread.len(), 10);

    for host in 2..12 {
        unread.push(download(&visitor_from(&gateway, host)).await.error_for_status().unwrap());
    }
    let mut latecomer = visitor_from(&gateway, 12);
    assert_eq!(latecomer.get("/").await.status, 503);
    assert_eq!(latecomer.poll().await.state(), "admitted");
    assert_eq!(metric(&gateway, "ropeline_shop_requests").await, 20);
    eventually("the log names the limit", async || gateway.log().contains("`limits.max_shop_requests`"))
        .await;

    drop(unread);
    until_metric(&gateway, "ropeline_shop_requests", 0).await;
    assert_eq!(latecomer.get("/").await.status, 200);
}

#[tokio::test]
async fn one_pass_cannot_hold_three_hundred_unread_downloads() {
    let (_shop, gateway) = site(&format!("limits.requests_per_second = 0\n{OPEN_ROOM}")).await;
    let (mut greedy, mut unread) = (gateway.visitor(), Vec::new());
    greedy.get("/").await;
    for _ in 0..300 {
        unread.push(greedy.request(Method::GET, "/mebibytes?count=1024").send().await.unwrap());
    }
    unread.retain(|response| response.status() == 200);
    assert_eq!(unread.len(), 200);
    assert_eq!(gateway.visitor().get("/").await.status, 200, "another pass at the same address");

    drop(unread);
    until_metric(&gateway, "ropeline_shop_requests", 0).await;
    assert_eq!(greedy.get("/").await.status, 200);
}
