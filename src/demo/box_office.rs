//! A concert box office. All it knows of the gateway is `Ropeline-Visitor` and `Ropeline-Done`.

use std::sync::Arc;

use axum::extract::{Form, RawQuery, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::HeaderMap;
use minijinja::context;
use parking_lot::Mutex;
use serde::Deserialize;

use super::page;
use super::seats::{HOLD, Hall, MAX_PER_VISITOR, PER_ROW, label};
use crate::visitor::headers;

const PRICE: usize = 45;

/// Each check and the change that follows it happen under this one lock.
type Shared = State<Arc<Mutex<Hall>>>;

#[derive(Deserialize)]
struct Choice {
    seat: usize,
}

pub fn router() -> Router {
    Router::new()
        .route("/", get(seat_map))
        .route(
            "/seats",
            get(async |State(hall): Shared, request: HeaderMap| Json(hall.lock().map(visitor(&request)))),
        )
        .route("/hold", post(hold))
        .route("/checkout", post(checkout))
        .route("/thanks", get(thanks))
        .with_state(Arc::default())
}

fn visitor(request: &HeaderMap) -> &str {
    request.get(headers::VISITOR).and_then(|id| id.to_str().ok()).unwrap_or_default()
}

fn labels(seats: Vec<usize>) -> Vec<String> {
    seats.into_iter().map(label).collect()
}

async fn seat_map(State(hall): Shared, RawQuery(problem): RawQuery, request: HeaderMap) -> Html<String> {
    let (map, yours) = {
        let hall = hall.lock();
        (hall.map(visitor(&request)), labels(hall.seats_seen_as(visitor(&request), "yours")))
    };
    let seats: Vec<_> =
        map.into_iter().enumerate().map(|(seat, kind)| context! { kind, label => label(seat) }).collect();
    let (total, minutes) = (yours.len() * PRICE, HOLD.as_secs() / 60);
    let variables = context! { seats, yours, total, minutes, problem => problem.unwrap_or_default(), per_row => PER_ROW, most => MAX_PER_VISITOR };
    page(include_str!("box_office.html"), variables)
}

async fn hold(State(hall): Shared, request: HeaderMap, Form(Choice { seat }): Form<Choice>) -> Redirect {
    Redirect::to(if hall.lock().toggle(visitor(&request), seat) { "/" } else { "/?unavailable" })
}

async fn checkout(State(hall): Shared, request: HeaderMap) -> Response {
    let bought = hall.lock().buy(visitor(&request));
    match bought {
        0 => Redirect::to("/?lapsed").into_response(),
        _ => ([(headers::DONE, bought.to_string())], Redirect::to("/thanks")).into_response(),
    }
}

async fn thanks(State(hall): Shared, request: HeaderMap) -> Html<String> {
    let seats = labels(hall.lock().seats_seen_as(visitor(&request), "bought"));
    let text = "<h1>See you there</h1><p>Your seats: <b id=seats>{{ seats | join(', ') }}</b></p>\
                <p>Your purchase ended your turn, so the next visitor is already in.</p>";
    page(text, context! { seats })
}

#[cfg(test)]
mod tests {
    use axum::body::Body;
    use tower::ServiceExt;

    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn two_hundred_visitors_who_fight_for_ten_seats_buy_each_once() {
        let shop = router();
        let buyers = (0..200).map(|buyer| {
            let shop = shop.clone();
            tokio::spawn(async move {
                let post = |path, body: String| {
                    let request = http::Request::post(path).header(headers::VISITOR, buyer);
                    shop.clone().oneshot(
                        request
                            .header("content-type", "application/x-www-form-urlencoded")
                            .body(Body::from(body))
                            .unwrap(),
                    )
                };
                post("/hold", format!("seat={}", buyer % 10)).await.unwrap();
                let answer = post("/checkout", String::new()).await.unwrap();
                answer.headers().contains_key(headers::DONE).then_some(buyer % 10)
            })
        });
        let mut sold: Vec<i32> =
            futures_util::future::try_join_all(buyers).await.unwrap().into_iter().flatten().collect();
        sold.sort();
        assert_eq!(sold, Vec::from_iter(0..10));
    }
}
