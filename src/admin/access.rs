//! Who may do what: the admin token allows everything, and the read-only one shows figures that name nobody.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::WWW_AUTHENTICATE;
use http::{Method, StatusCode};

use super::problem::Problem;
use crate::config::Config;
use crate::line::token::Keys;
use crate::node::Node;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Admin,
    Reader,
}

/// The token that the API takes.
pub fn token(config: &Config, keys: &Keys) -> String {
    config.admin.as_ref().and_then(|admin| admin.token.clone()).unwrap_or_else(|| keys.admin_token())
}

/// It changes with the admin token, and does not lead back to it.
pub fn read_only_token(admin_token: &str) -> String {
    Keys::new(admin_token, &[]).admin_token()
}

pub async fn authorize(State(node): State<Arc<Node>>, mut request: Request, next: Next) -> Response {
    let site = node.site.load_full();
    let (given, admin_token) =
        (crate::http::headers::bearer(request.headers()), token(&site.config, &site.keys));
    let is_given = |token: &str| verify_slices_are_equal(given.unwrap_or_default(), token.as_bytes()).is_ok();
    let role = if is_given(&admin_token) {
        Role::Admin
    } else if is_given(&read_only_token(&admin_token)) {
        Role::Reader
    } else {
        let fix = "send Authorization: Bearer with what `ropeline admin-token` prints";
        return ([(WWW_AUTHENTICATE, "Bearer")], Problem::new(StatusCode::UNAUTHORIZED, fix)).into_response();
    };
    if role == Role::Reader && !is_for_readers(&request) {
        let fix = "the read-only token shows figures and reports, and nothing else. Use the admin token";
        return Problem::new(StatusCode::FORBIDDEN, fix).into_response();
    }
    request.extensions_mut().insert(role);
    next.run(request).await
}

fn is_for_readers(request: &Request) -> bool {
    let segments: Vec<&str> = request.uri().path().split('/').skip(1).collect();
    matches!(*request.method(), Method::GET | Method::HEAD)
        && matches!(segments[..], ["node" | "rooms"] | ["rooms", _] | ["rooms", _, "history" | "report"])
}
