//! A concert box office. All it knows of the gateway is `Ropeline-Visitor`, `Ropeline-Done` and `Ropeline-Order`.

use std::sync::Arc;

use axum::extract::{Form, Path, RawQuery, State};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use minijinja::context;
use minijinja::value::Serde;
use parking_lot::Mutex;
use serde::Deserialize;

use super::layout::{not_found, page};
use super::seats::{HOLD, Hall, MAX_PER_VISITOR, PER_ROW, Refusal, Status, label, labelled};
use crate::http::headers;

/// The room's own settings. A confirmation needs no turn, so it can be read at any time.
pub const ROOM: &str = "title = 'The Night Ferries, live'
max_active = 200
max_session = '10m'
checkout = [{ path = '/checkout', methods = ['POST'] }]
bypass = [{ path = '/order', methods = ['GET', 'HEAD'] }]";

const PRICE: usize = 45;

/// Each check and the change that follows it happen under this one lock.
type Shared = State<Arc<Mutex<Hall>>>;

/// Every form names its seats by their labels, with spaces between.
#[derive(Deserialize)]
struct Choice {
    seats: String,
}

impl Choice {
    fn seats(&self) -> Result<Vec<usize>, StatusCode> {
        self.seats.split(' ').map(|text| labelled(text).ok_or(StatusCode::BAD_REQUEST)).collect()
    }

    fn seat(&self) -> Result<usize, StatusCode> {
        labelled(&self.seats).ok_or(StatusCode::BAD_REQUEST)
    }
}

pub fn router() -> Router {
    Router::new()
        .route("/", get(seat_map))
        .route("/seats", get(seat_list))
        .route("/hold", post(hold))
        .route("/release", post(release))
        .route("/checkout", post(checkout))
        .route("/order/{order}", get(confirmation))
        .fallback(async || not_found("There is no such page"))
        .with_state(Arc::default())
}

fn visitor(request: &HeaderMap) -> &str {
    request.get(headers::VISITOR).and_then(|id| id.to_str().ok()).unwrap_or_default()
}

fn labels(seats: Vec<usize>) -> Vec<String> {
    seats.into_iter().map(label).collect()
}

/// The seat map, with a message about what was refused.
fn map_url(refusal: Option<Refusal>) -> &'static str {
    match refusal {
        None => "/",
        Some(Refusal::Taken) => "/?taken",
        Some(Refusal::TooMany) => "/?too-many",
        Some(Refusal::Lapsed) => "/?lapsed",
    }
}

/// The fragment keeps the scroll position and the keyboard's focus where they were.
fn back_to(seat: usize, refusal: Option<Refusal>) -> Redirect {
    Redirect::to(&format!("{}#{}", map_url(refusal), label(seat)))
}

async fn seat_map(State(hall): Shared, RawQuery(refusal): RawQuery, request: HeaderMap) -> Html<String> {
    let hall = hall.lock();
    let (map, yours) = (hall.map(visitor(&request)), labels(hall.held_by(visitor(&request))));
    drop(hall);
    let seats: Vec<_> = map
        .iter()
        .enumerate()
        .map(|(seat, status)| context! { status => Serde(status), label => label(seat) })
        .collect();
    let variables = context! {
        seats,
        total => yours.len() * PRICE,
        yours,
        refusal,
        any_free => map.contains(&Status::Free),
        minutes => HOLD.as_secs() / 60,
        per_row => PER_ROW,
        most => MAX_PER_VISITOR,
        script => include_str!("box_office.js"),
    };
    page(include_str!("box_office.html"), variables)
}

async fn seat_list(State(hall): Shared, request: HeaderMap) -> Json<Vec<Status>> {
    Json(hall.lock().map(visitor(&request)))
}

async fn hold(State(hall): Shared, request: HeaderMap, choice: Form<Choice>) -> Result<Redirect, StatusCode> {
    let seat = choice.seat()?;
    let refusal = hall.lock().hold(visitor(&request), seat).err();
    Ok(back_to(seat, refusal))
}

async fn release(
    State(hall): Shared,
    request: HeaderMap,
    choice: Form<Choice>,
) -> Result<Redirect, StatusCode> {
    let seat = choice.seat()?;
    hall.lock().release(visitor(&request), seat);
    Ok(back_to(seat, None))
}

async fn checkout(
    State(hall): Shared,
    request: HeaderMap,
    choice: Form<Choice>,
) -> Result<Response, StatusCode> {
    let seats = choice.seats()?;
    let mut hall = hall.lock();
    let order = match hall.buy(visitor(&request), &seats) {
        Ok(order) => order,
        Err(refusal) => return Ok(Redirect::to(map_url(Some(refusal))).into_response()),
    };
    let confirmation = Redirect::to(&format!("/order/{order}"));
    let sale = [(headers::DONE, hall.sold_in(&order).len().to_string()), (headers::ORDER, order)];
    Ok((sale, confirmation).into_response())
}

async fn confirmation(State(hall): Shared, Path(order): Path<String>) -> Response {
    let seats = labels(hall.lock().sold_in(&order));
    if seats.is_empty() {
        return not_found("There is no such order");
    }
    let text = "<h1>See you there</h1><p>Your seats: <b id=seats>{{ seats | join(', ') }}</b></p>\
                <p>Your purchase ended your turn. This page needs none, so it works for as long as the demo runs.</p>\
                <p><a href=/>Back to the box office</a></p>";
    page(text, context! { seats }).into_response()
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
                let choice = format!("seats={}", label(buyer % 10));
                post("/hold", choice.clone()).await.unwrap();
                let answer = post("/checkout", choice).await.unwrap();
                answer.headers().contains_key(headers::DONE).then_some(buyer % 10)
            })
        });
        let mut sold: Vec<usize> =
            futures_util::future::try_join_all(buyers).await.unwrap().into_iter().flatten().collect();
        sold.sort();
        assert_eq!(sold, Vec::from_iter(0..10));
    }
}
