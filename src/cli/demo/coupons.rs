//! A coupon shop: a sign-in page, and a worker that issues coupons from the sales feed at its own pace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Form, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use http::HeaderMap;
use http::header::{COOKIE, SET_COOKIE};
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use minijinja::context;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::JoinSet;

use super::layout::{not_found, page};
use crate::http::headers;
use crate::http::parse::cookies;
use crate::line::room::Room;
use crate::line::store::SaleId;

pub const STOCK: u64 = 1000;
const LONGEST_NAME: usize = 40;

const SIGN_IN: &str = "<h1>Sign in</h1><p>Any name will do. Each gets one place, and one coupon.</p>\
    <form method=post class=sign-in><label>Name <input name=name required maxlength={{ longest }} pattern='.*\\S.*' autofocus></label>\
    <button>Sign in</button></form>";
const COUPON: &str = "<h1>20% off</h1><p>Your coupon, {{ user }}: <b id=code>{{ code }}</b></p>\
    <p>This page needs no turn, so it works for as long as the demo runs.</p><p><a href=/login>Sign in as someone else</a></p>";

struct Shop {
    /// Signs logins.
    secret: String,
    /// Coupons by user. The room's stock bounds it.
    issued: Mutex<HashMap<String, String>>,
}

type Shared = State<Arc<Shop>>;

#[derive(Deserialize)]
struct SignIn {
    name: String,
}

#[derive(Clone, Deserialize)]
struct Login {
    sub: String,
}

/// The room's own settings. It covers only the page with the button, so a coupon can be read at any time.
pub fn room(secret: &str) -> String {
    format!(
        "title = 'Coupon drop'\npaths = ['/drop']\nstock = {STOCK}\nclaims = true\n\
         identity = {{ secret = '{secret}', cookie = 'session', login_url = '/login' }}"
    )
}

pub fn login_token(secret: &str, user: &str) -> Option<String> {
    let claims = serde_json::json!({ "sub": user, "exp": jiff::Timestamp::now().as_second() + 24 * 3600 });
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes()).ok()?).ok()
}

pub fn router(secret: String, room: Arc<Room>, tasks: &mut JoinSet<()>) -> Router {
    let shop = Arc::new(Shop { secret, issued: Mutex::default() });
    tasks.spawn(issue(room, shop.clone()));
    Router::new()
        .route("/", get(start))
        .route("/login", get(async || page(SIGN_IN, context! { longest => LONGEST_NAME })).post(sign_in))
        .route("/drop", get(claim_page))
        .route("/coupon", get(coupon))
        .fallback(async || not_found("There is no such page"))
        .with_state(shop)
}

impl Shop {
    /// The user who is signed in, and their coupon if one has been issued.
    fn coupon(&self, request: &HeaderMap) -> Option<(String, String)> {
        let key = DecodingKey::from_secret(self.secret.as_bytes()).ok()?;
        let lines = request.get_all(COOKIE).into_iter();
        let mut logins = lines.flat_map(|line| cookies::values(line.as_bytes(), "session"));
        let login = logins
            .find_map(|login| jsonwebtoken::decode::<Login>(login, &key, &Validation::default()).ok())?;
        let code = self.issued.lock().get(&login.claims.sub)?.clone();
        Some((login.claims.sub, code))
    }
}

async fn start(State(shop): Shared, request: HeaderMap) -> Redirect {
    Redirect::to(if shop.coupon(&request).is_some() { "/coupon" } else { "/drop" })
}

async fn sign_in(State(shop): Shared, Form(SignIn { name }): Form<SignIn>) -> Response {
    let name: String = name.trim().chars().take(LONGEST_NAME).collect();
    let cookie =
        format!("session={}; Path=/; HttpOnly", login_token(&shop.secret, &name).unwrap_or_default());
    ([(SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

async fn claim_page(State(shop): Shared, request: HeaderMap) -> Response {
    if shop.coupon(&request).is_some() {
        return Redirect::to("/coupon").into_response();
    }
    let user = request.get(headers::USER).map(|user| user.as_bytes()).unwrap_or_default();
    let user = percent_encoding::percent_decode(user).decode_utf8_lossy();
    page(include_str!("coupons.html"), context! { user, script => include_str!("coupons.js") })
        .into_response()
}

async fn coupon(State(shop): Shared, request: HeaderMap) -> Response {
    match shop.coupon(&request) {
        Some((user, code)) => page(COUPON, context! { user, code }).into_response(),
        None => not_found("No coupon has been issued to you"),
    }
}

async fn issue(room: Arc<Room>, shop: Arc<Shop>) {
    let mut after = SaleId::default();
    loop {
        for sale in room.sales.feed(&after).await.unwrap_or_default() {
            after = sale.id.parse().unwrap_or(after);
            shop.issued.lock().extend(sale.user.zip(sale.claim_id.map(|claim| format!("SAVE20-{claim}"))));
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
