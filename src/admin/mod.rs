//! The admin listener: the API, the dashboard and metrics. None of it is on the public listener.

mod api;
mod change;
pub mod invitations;
mod metrics;
mod problem;
pub mod report;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
pub use metrics::ConnectionCounts;
use problem::Problem;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

use crate::config::Config;
use crate::site::Node;
use crate::token::Keys;

const MAX_BODY: usize = 64 << 10;
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'";

pub fn router(
    node: Arc<Node>,
    count_connections: impl Fn() -> ConnectionCounts + Clone + Send + Sync + 'static,
) -> Router {
    let api = Router::new()
        .route("/rooms", get(api::rooms))
        .route("/rooms/{room}", get(api::room).patch(api::change))
        .route("/rooms/{room}/overrides", delete(api::clear_overrides))
        .route("/rooms/{room}/sales", get(api::sales))
        .route("/rooms/{room}/history", get(api::history))
        .route("/rooms/{room}/reset", post(api::reset))
        .route(
            "/rooms/{room}/invitations",
            post(invitations::issue).layer(DefaultBodyLimit::max(invitations::MAX_BODY)),
        )
        .route("/rooms/{room}/invitations/{key}", delete(invitations::revoke))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "no such route. /openapi.json lists them"))
        .layer(middleware::from_fn_with_state(node.clone(), authorize));
    let file = |kind: &'static str, text: &'static str| get(async move || ([(CONTENT_TYPE, kind)], text));
    Router::new()
        .nest("/api", api)
        .route("/", file("text/html; charset=utf-8", include_str!("dashboard/index.html")))
        .route("/dashboard.css", file("text/css; charset=utf-8", include_str!("dashboard/dashboard.css")))
        .route(
            "/dashboard.js",
            file("text/javascript; charset=utf-8", include_str!("dashboard/dashboard.js")),
        )
        .route("/fairness.js", file("text/javascript; charset=utf-8", include_str!("dashboard/fairness.js")))
        .route("/chart.js", file("text/javascript; charset=utf-8", include_str!("dashboard/chart.js")))
        .route(
            "/metrics",
            get(async move |State(node): State<Arc<Node>>| metrics::render(node, count_connections()).await),
        )
        .route("/openapi.json", get(async || Json(description())))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::map_response(async |mut response: Response| {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
            response
        }))
        .with_state(node)
}

/// The token that the API takes.
pub fn token(config: &Config, keys: &Keys) -> String {
    config.admin.as_ref().and_then(|admin| admin.token.clone()).unwrap_or_else(|| keys.admin_token())
}

async fn authorize(State(node): State<Arc<Node>>, request: Request, next: Next) -> Response {
    let site = node.site.load_full();
    let given = crate::visitor::headers::bearer(request.headers()).unwrap_or_default();
    if aws_lc_rs::constant_time::verify_slices_are_equal(given, token(&site.config, &site.keys).as_bytes())
        .is_ok()
    {
        return next.run(request).await;
    }
    let problem = Problem::new(
        StatusCode::UNAUTHORIZED,
        "send Authorization: Bearer with what `ropeline admin-token` prints",
    );
    ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}

fn description() -> utoipa::openapi::OpenApi {
    let mut description = api::Description::openapi()
        .merge_from(invitations::Description::openapi())
        .merge_from(crate::visitor::routes::Description::openapi());
    description.info.license = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("admin_token", bearer);
    description
}
