//! A sale with stock, logins, a lane and a draw goes through the same faults, and is judged from the shop's ledger.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::HeaderMap;
use axum::routing::post;
use reqwest::Method;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::fleet::{Fleet, Network, WITNESS};
use crate::rig::seconds_until;
use crate::support::gateway::{Gateway, Operator};
use crate::support::shop::Shop;
use crate::support::visitor::{LOGIN_SECRET, Visitor, login_with};
use crate::support::{in_seconds, pause};
use crate::visitors::Visitors;

const STOCK: usize = 3_500;
const RATE: f64 = 40.0;
/// They come within `EARLY_SECONDS`, and are in the draw.
const EARLY_USERS: usize = 4_000;
const EARLY_SECONDS: f64 = 8.0;
const LATE_USERS: usize = 1_000;
/// One early user in this many has a login for the lane.
const GOLD_EVERY: usize = 10;
/// From the fleet's start. The first kill comes just after it.
const OPENING_SECONDS: f64 = 13.0;
const LAST_SECOND: f64 = 300.0;

/// The visitor of each order, as the shop was told. An order's name is its index.
type Ledger = Arc<Mutex<Vec<String>>>;

/// It sells to whoever reaches it.
async fn shop(ledger: Ledger) -> Shop {
    let sell = async move |headers: HeaderMap| {
        let mut ledger = ledger.lock().unwrap();
        let order = ledger.len().to_string();
        ledger.push(headers["ropeline-visitor"].to_str().unwrap().to_owned());
        ([("ropeline-done", "1".to_owned()), ("ropeline-order", order)], "sold")
    };
    Shop::serving(Router::new().route("/buy", post(sell))).await
}

pub async fn run(network: Network) {
    let ledger = Ledger::default();
    let shop = shop(ledger.clone()).await;
    // Starting Sentinel takes a while, so the opening is set afterwards.
    let fleet = Fleet::start(network, &shop.url, &room("2100-01-01T00:00:00Z")).await;
    fleet.reload(&room(&in_seconds(OPENING_SECONDS))).await;

    let visitors = Visitors::of("shop", &fleet.nodes);
    let early = visitors.arrive(EARLY_USERS, EARLY_SECONDS, buy);
    fleet.start_flapping(&visitors).await;
    visitors.until(OPENING_SECONDS - 1.0).await;
    let drawn = drawn_order(&fleet);
    visitors.until(OPENING_SECONDS).await;
    let late = visitors.arrive(LATE_USERS, 110.0, buy);
    let operator = async |name, _, node: &Gateway| resume_if_halted(name, node, &ledger).await;
    let _back_office =
        AbortOnDropHandle::new(tokio::spawn(settle_orders(fleet.nodes[WITNESS].operator(), ledger.clone())));
    let fleet = fleet.break_things(&visitors, operator).await;
    let unfinished = visitors.drain(early, LAST_SECOND).await + visitors.drain(late, LAST_SECOND).await;

    let sold = fleet.nodes[WITNESS].room().await["sold"].take();
    let (orders, lost) = (ledger.lock().unwrap().clone(), visitors.tally().lost);
    let buyers = HashSet::<&String>::from_iter(&orders);
    // A node that is cut off may have entrants that Redis had yet to hear of. They have lots too, and may have won.
    let listed_winners =
        STOCK - buyers.iter().filter(|buyer| !drawn.contains(buyer)).count().min(EARLY_USERS - drawn.len());
    let passed_over = drawn.iter().take(listed_winners).filter(|winner| !buyers.contains(winner)).count();
    println!(
        "The shop took {} orders for {STOCK} items, from {} users, in {:.0} s. The room counts {sold}",
        orders.len(),
        buyers.len(),
        visitors.now()
    );
    println!(
        "{} of {EARLY_USERS} were in the draw a second before it. Winners with no item: {passed_over}; places lost: {lost}; \
         visits that had not ended: {unfinished}",
        drawn.len()
    );
    assert_eq!((orders.len(), buyers.len()), (STOCK, STOCK), "orders and buyers");
    assert_eq!((passed_over, lost, unfinished), (0, 0, 0), "passed over, lost and unfinished");
}

fn room(opens_at: &str) -> String {
    format!(
        "[rooms.shop]
         admit = {RATE}
         every = '1s'
         stock = {STOCK}
         opens_at = {opens_at}
         early = 'lottery'
         lanes = [{{ name = 'gold', claim = {{ tier = 'gold' }} }}]
         checkout = [{{ path = '/buy', methods = ['POST'] }}]
         identity.secret = \"{LOGIN_SECRET}\""
    )
}

/// The lane and then the ordinary line, as Redis has them. No visitor can read their lot.
fn drawn_order(fleet: &Fleet) -> Vec<String> {
    let redis = &fleet.sentinels.servers[0];
    let lane = redis.cli("KEYS ropeline:{shop}:waiting:*");
    let lines =
        [lane.as_str(), "ropeline:{shop}:waiting"].map(|key| redis.cli(&format!("ZRANGE {key} 0 -1")));
    lines.iter().flat_map(|line| line.lines()).map(String::from).collect()
}

/// Does as the docs tell an operator: corrects `stock` by the shop's count, and resumes.
async fn resume_if_halted(outage: &str, node: &Gateway, ledger: &Ledger) {
    if seconds_until(12.0, async || node.room().await["halted"] == true).await.is_none() {
        return;
    }
    // Turns that are under way end first.
    pause(5.0).await;
    let counted = node.room().await["sold"].as_u64().unwrap() as usize;
    let taken = ledger.lock().unwrap().len();
    println!("After the {outage} the room halted. It counted {counted} of the shop's {taken} orders");
    node.set(json!({ "stock": STOCK + counted - taken, "paused": false })).await;
}

/// Does as the docs tell an operator: reports each order with no answer that the shop has, and cancels the others.
async fn settle_orders(operator: Operator, ledger: Ledger) {
    loop {
        pause(1.0).await;
        let listed = operator.ask(Method::GET, "/api/rooms/shop/orders", Value::Null).await.json;
        for unknown in listed["unknown"].as_array().into_iter().flatten() {
            let visitor = &unknown["visitor"];
            let order = ledger.lock().unwrap().iter().position(|buyer| visitor == buyer);
            let answer = match order {
                Some(order) => {
                    let sale = json!({ "visitor": visitor, "order": order.to_string(), "items": 1 });
                    operator.ask(Method::POST, "/api/rooms/shop/sales", sale).await
                }
                None => {
                    let path = format!("/api/rooms/shop/orders/{}", unknown["order"].as_str().unwrap());
                    operator.ask(Method::DELETE, &path, Value::Null).await
                }
            };
            let action = if order.is_some() { "reported" } else { "cancelled" };
            println!("An order with no answer was {action}, with status {}", answer.status);
        }
    }
}

/// Logs in, waits and buys. Then tries to buy again with the pass, with the old ticket, and with the login alone.
async fn buy(visitors: Arc<Visitors>, visitor: Visitor) {
    static USERS: AtomicUsize = AtomicUsize::new(0);
    let user = USERS.fetch_add(1, Relaxed);
    let tier = if user < EARLY_USERS && user.is_multiple_of(GOLD_EVERY) { "gold" } else { "plain" };
    let mut visitor = Visitor { login: Some(login_with(&user.to_string(), "tier", tier.into())), ..visitor };
    let with_login = visitor.clone();
    let Some(with_ticket) = visitors.wait_for_turn(&mut visitor).await else { return };
    let with_pass = visitor.clone();
    while matches!(visitors.send(&mut visitor, Method::POST, "/buy").await.status, 409 | 429 | 503) {
        if matches!(
            visitors.send(&mut visitor, Method::GET, "/_ropeline/status").await.state(),
            "done" | "sold_out"
        ) {
            break;
        }
        pause(1.0).await;
    }
    for mut cheat in [with_pass, with_ticket, with_login] {
        visitors.send(&mut cheat, Method::POST, "/buy").await;
        pause(rand::random_range(0.5..10.0)).await;
    }
}
