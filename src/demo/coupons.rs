//! A coupon shop: a sign-in page, and a worker that issues coupons from the sales feed at its own pace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Form;
use axum::response::Redirect;
use axum::routing::get;
use http::HeaderMap;
use http::header::SET_COOKIE;
use jsonwebtoken::{EncodingKey, Header};
use minijinja::context;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::task::JoinSet;

use super::page;
use crate::room::Room;
use crate::store::SaleId;
use crate::visitor::headers;

const SIGN_IN: &str = "<h1>Sign in</h1><p>Any name will do. Each gets one place, and one coupon.</p>\
    <form method=post><input name=name aria-label=Name placeholder=Name required maxlength=40 autofocus> <button>Sign in</button></form>";

/// By user. The room's stock bounds it.
type Issued = Arc<Mutex<HashMap<String, String>>>;

#[derive(Deserialize)]
struct SignIn {
    name: String,
}

pub fn login_token(secret: &str, user: &str) -> Option<String> {
    let claims = serde_json::json!({ "sub": user, "exp": jiff::Timestamp::now().as_second() + 24 * 3600 });
    jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes()).ok()?).ok()
}

pub fn router(secret: String, room: Arc<Room>, tasks: &mut JoinSet<()>) -> Router {
    let issued = Issued::default();
    tasks.spawn(issue(room, issued.clone()));
    let sign_in = async move |Form(SignIn { name }): Form<SignIn>| {
        let cookie =
            format!("session={}; Path=/; HttpOnly", login_token(&secret, name.trim()).unwrap_or_default());
        ([(SET_COOKIE, cookie)], Redirect::to("/"))
    };
    let coupon = async move |request: HeaderMap| {
        let user = request
            .get(headers::USER)
            .map(|user| percent_encoding::percent_decode(user.as_bytes()).decode_utf8_lossy());
        let user = user.unwrap_or_default().into_owned();
        let code = issued.lock().get(&user).cloned().unwrap_or_default();
        page(include_str!("coupons.html"), context! { user, code })
    };
    Router::new()
        .route("/", get(coupon))
        .route("/login", get(async || page(SIGN_IN, context! {})).post(sign_in))
}

async fn issue(room: Arc<Room>, issued: Issued) {
    let mut after = SaleId::default();
    loop {
        for sale in room.sales(&after).await.unwrap_or_default() {
            after = sale.id.parse().unwrap_or(after);
            issued.lock().extend(sale.user.zip(sale.claim_id.map(|claim| format!("SAVE20-{claim}"))));
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
