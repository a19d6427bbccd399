//! Past a limit comes a quick refusal, and everyone else is still served.

use std::process::Command;

use crate::prelude::*;

const BRIEF: &str = "limits = { head_timeout = '1s', keep_alive = '1s', stall_timeout = '1s' }\n";

async fn metric(gateway: &Gateway, name: &str) -> u64 {
    let text = gateway.admin(Method::GET, "/metrics", Value::Null).await.text;
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap().parse().unwrap()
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
    assert!(gateway.log().contains("allows 768 connections"));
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
