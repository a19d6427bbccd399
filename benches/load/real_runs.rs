//! Whole sales on real Redis, counted from outside.

use std::collections::BTreeMap;
use std::time::Instant;

use futures_util::future::join_all;
use serde_json::Value;

use crate::rig::{HIGH_LIMITS, percentile};
use crate::support::browser::Browser;
use crate::support::gateway::{Gateway, on_redis};
use crate::support::pause;
use crate::support::redis::Redis;
use crate::support::shop::{Httpbin, Shop};
use crate::support::visitor::{Visitor, client};

/// 2,000 clients and one Chromium queue for httpbin, whose own access log does the counting.
pub async fn httpbin() {
    let (redis, log, browser) =
        (Redis::start(), tempfile::NamedTempFile::new().unwrap(), Browser::start().await);
    let httpbin = Httpbin::start(&[
        &format!("--access-logfile={}", log.path().display()),
        "--access-logformat=%(t)s|%(U)s|%({ropeline-visitor}i)s",
    ]);
    let config =
        format!("{}{HIGH_LIMITS}[rooms.shop]\nadmit = 500\nevery = '10s'\nburst = 1", on_redis(&redis.url()));
    let gateway = Gateway::start(&format!("http://127.0.0.1:{}", httpbin.port), &config).await;
    gateway.pause(true).await;
    let (client, mut line, mut tab) = (client().build().unwrap(), Vec::new(), None);
    for place in 0..=2000 {
        let path = format!("/anything/{place}");
        if place == 1000 {
            tab.insert(browser.open(&(gateway.url() + &path)).await).shows("1,001").await;
            continue;
        }
        let mut visitor = Visitor { client: client.clone(), ..gateway.visitor() };
        assert_eq!(visitor.get(&path).await.json["position"], place + 1);
        line.push((visitor, path));
    }
    gateway.pause(false).await;
    join_all(line.iter_mut().map(async |(visitor, path)| {
        pause(rand::random()).await;
        assert_eq!((visitor.wait().await.status, visitor.get(path).await.status), (200, 200));
    }))
    .await;
    tab.unwrap().shows("/anything/1000").await;

    let log = std::fs::read_to_string(log).unwrap();
    let hits = Vec::from_iter(
        log.lines()
            .map(|line| Vec::from_iter(line.split('|')))
            .filter(|hit| hit[1].starts_with("/anything/")),
    );
    let place = |hit: &[&str]| hit[1]["/anything/".len()..].parse::<usize>().unwrap();
    let mut seconds = BTreeMap::<&str, u32>::new();
    hits.iter().for_each(|hit| *seconds.entry(hit[0]).or_default() += 1);
    let tens = Vec::from_iter(
        Vec::from_iter(seconds.into_values())[1..].chunks(10).map(|ten| ten.iter().sum::<u32>()),
    );
    println!("httpbin saw {} visitors. In each 10 s after the first second, of 500: {tens:?}", hits.len());
    let worst = hits.iter().enumerate().map(|(arrival, hit)| arrival.abs_diff(place(hit))).max().unwrap();
    println!(
        "Chromium, with ticket 1,001, arrived as number {}",
        hits.iter().position(|hit| place(hit) == 1000).unwrap() + 1
    );
    let places = BTreeMap::from_iter(hits.iter().map(|hit| (hit[2], place(hit))));
    let offers = redis.cli("XRANGE ropeline:{shop}:log - +");
    let offers = Vec::from_iter(
        offers.lines().filter_map(|line| Some(places[&line.strip_prefix("\"offered\",\"")?[..14]])),
    );
    println!(
        "{} turns were offered in ticket order: {}. Polling moved an arrival by at most {worst} places",
        offers.len(),
        offers.is_sorted()
    );
}

/// The same sale, predicted and then run.
pub async fn rehearsal() {
    let (shop, redis) = (Shop::start().await, Redis::start());
    let room = "[rooms.shop]\nadmit = 40\nevery = '1s'\nmax_active = 150\nidle_timeout = '3s'\nhold_turn = '5s'\nabsent_after = '10s'";
    let gateway = Gateway::start(&shop.url, &format!("{}{HIGH_LIMITS}{room}", on_redis(&redis.url()))).await;
    let flags = "rehearse --json --visitors 2000 --arrive-over 10s --stay 4s --give-up 20% --buy 60%";
    let predicted: Value =
        serde_json::from_slice(&gateway.command(&Vec::from_iter(flags.split(' '))).stdout).unwrap();

    let (client, started, shopping) =
        (client().build().unwrap(), Instant::now(), std::cell::Cell::new((0, 0)));
    let entries = join_all((0..2000).map(async |arrival| {
        pause(f64::from(arrival) / 200.0).await;
        let (mut visitor, arrived) =
            (Visitor { client: client.clone(), ..gateway.visitor() }, Instant::now());
        let position = visitor.join().await.json["position"].as_f64();
        if let Some(position) = position.filter(|_| rand::random_bool(0.2)) {
            let patience = std::time::Duration::from_secs_f64(rand::random::<f64>() * position / 35.0);
            let _ = tokio::time::timeout(patience, visitor.wait()).await;
            return None;
        }
        visitor.wait().await;
        let entry = (arrived.elapsed().as_secs_f64(), started.elapsed().as_secs_f64());
        shopping.update(|(now, peak)| (now + 1, peak.max(now + 1)));
        let step = rand::random_range(2.0..6.0) / 4.0;
        for _ in 0..4 {
            visitor.get("/").await;
            pause(step).await;
        }
        visitor.get(if rand::random_bool(0.6) { "/sell?items=1" } else { "/" }).await;
        shopping.update(|(now, peak)| (now - 1, peak));
        Some(entry)
    }));
    let (waits, times): (Vec<f64>, Vec<f64>) = entries.await.into_iter().flatten().unzip();
    println!("| Figure | Predicted | Real |");
    for (name, pointer, real) in [
        ("Visitors who get in", "/entered", waits.len() as f64),
        ("Median wait, s", "/wait_seconds/p50", percentile(&waits, 50)),
        ("p90 wait, s", "/wait_seconds/p90", percentile(&waits, 90)),
        ("Peak in the shop", "/peak_shopping", shopping.get().1.into()),
        ("The line ends, s", "/line_ends_seconds", percentile(&times, 100)),
    ] {
        println!("| {name} | {:.0} | {real:.0} |", predicted.pointer(pointer).unwrap().as_f64().unwrap());
    }
}
