//! A rolling upgrade under load, from the last release to the present binary, with one node rolled back on the way.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::Value;

use crate::support::gateway::{Gateway, binary, on_redis, run_in};
use crate::support::redis::Redis;
use crate::support::shop::Shop;
use crate::support::visitor::LOGIN_SECRET;
use crate::visitors::{Tally, Visitors};

const SHOP_RATE: f64 = 125.0;
const SHOPPERS: usize = 7_500;
const DROP_RATE: f64 = 25.0;
const STOCK: usize = 1_500;
const CLAIMERS: usize = 1_800;
const ARRIVAL_SECONDS: f64 = 50.0;
/// Both rooms have a line throughout this stretch, and every node is replaced within it.
const MEASURED: (f64, f64) = (5.0, 55.0);
const LAST_SECOND: f64 = 120.0;

pub async fn run() {
    let released =
        std::env::var_os("ROPELINE_RELEASED_BINARY").expect("benches/run names the released binary");
    let (released, present) = (PathBuf::from(released), binary());
    let (shop, redis) = (Shop::start().await, Redis::start());
    let config = format!(
        "{}limits.joins_per_minute = 0
         [rooms.shop]
         admit = {SHOP_RATE}
         every = '1s'
         [rooms.drop]
         paths = ['/drop']
         admit = {DROP_RATE}
         every = '1s'
         stock = {STOCK}
         claims = true
         identity.secret = \"{LOGIN_SECRET}\"",
        on_redis(&redis.url())
    );
    let start = async |_| {
        let directory = tempfile::tempdir().unwrap();
        let command = run_in(&released, directory.path());
        Gateway::start_in(directory, &shop.url, &config, |_| command).await
    };
    let mut nodes = join_all((0..3).map(start)).await;

    let (shoppers, claimers) = (Visitors::of("shop", &nodes), Visitors::of("drop", &nodes));
    let shopping = shoppers.arrive(SHOPPERS, ARRIVAL_SECONDS, Visitors::shop);
    let claiming = claimers.arrive(CLAIMERS, ARRIVAL_SECONDS, Visitors::claim);
    for (second, node, binary) in [
        (10.0, 0, &present),
        (18.0, 1, &present),
        (28.0, 0, &released),
        (36.0, 0, &present),
        (46.0, 2, &present),
    ] {
        shoppers.until(second).await;
        nodes[node].replace_with(binary).await;
    }
    let unfinished =
        shoppers.drain(shopping, LAST_SECOND).await + claimers.drain(claiming, LAST_SECOND).await;
    let (sold, feed) = (nodes[0].report("drop").await["sold"].take(), claim_ids_in_feed(&nodes[0]).await);

    let (shoppers, claimers) = (shoppers.tally(), claimers.tally());
    let rooms = [("shop", &*shoppers, SHOP_RATE), ("drop", &*claimers, DROP_RATE)];
    for (room, tally, rate) in rooms {
        println!(
            "{room}: {} entered; {} places lost, {} second turns, {} failed requests; the slowest answer took {:.2} s",
            tally.entries.len(),
            tally.lost,
            tally.second_turns.len(),
            tally.shoppers_failed,
            tally.slowest
        );
        println!(
            "{room}: {:.1} entries a second, of {rate}; at most {:.0} ahead of the rate, where the burst allows {rate}",
            tally.entry_rate(MEASURED.0, MEASURED.1),
            most_ahead(tally, rate)
        );
    }
    let claims = BTreeSet::from_iter(&claimers.claim_ids);
    println!(
        "drop: {sold} sold of {STOCK}, {} distinct claims, {} sales in the feed; {} were told that it had sold out",
        claims.len(),
        feed.len(),
        claimers.told_sold_out
    );

    assert_eq!(unfinished, 0, "the lines did not drain");
    for (room, tally, rate) in rooms {
        let faults = (tally.lost, tally.second_turns.len(), tally.shoppers_failed);
        assert_eq!(faults, (0, 0, 0), "{room}: places lost, second turns and failed requests");
        assert!(
            (tally.entry_rate(MEASURED.0, MEASURED.1) / rate - 1.0).abs() < 0.04,
            "{room}: the rate did not hold"
        );
        assert!(most_ahead(tally, rate) <= rate, "{room}: more entered than the rate and the burst allow");
    }
    assert!(
        sold == STOCK && feed.len() == STOCK && claimers.claim_ids.len() == STOCK,
        "sales and claims differ"
    );
    assert!(claims == BTreeSet::from_iter(&feed), "the feed has other claims than the visitors");
}

/// The most by which the entries so far exceeded what the rate alone had allowed.
fn most_ahead(tally: &Tally, rate: f64) -> f64 {
    let ahead = tally.entries.iter().zip(1..).map(|(entry, count)| f64::from(count) - rate * entry.at);
    ahead.fold(0.0, f64::max)
}

async fn claim_ids_in_feed(node: &Gateway) -> Vec<String> {
    let (mut ids, mut after) = (Vec::new(), "0".to_owned());
    loop {
        let page =
            node.admin(Method::GET, &format!("/api/rooms/drop/sales?after={after}"), Value::Null).await.json;
        let sales = page["sales"].as_array().unwrap();
        let Some(last) = sales.last() else { return ids };
        after = last["id"].as_str().unwrap().to_owned();
        ids.extend(sales.iter().map(|sale| sale["claim_id"].as_str().unwrap().to_owned()));
    }
}
