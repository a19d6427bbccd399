//! The admin listener: the API, the dashboard and metrics. None of it is on the public listener.

mod access;
pub mod api;
mod change;
mod dashboard_files;
pub mod invitations;
mod metrics;
mod named;
mod openapi;
pub mod orders;
pub mod plot;
mod problem;
pub mod report;
mod reported_sales;
pub mod room_status;
pub mod rooms;
pub mod sales;
pub mod visitors;

use std::sync::Arc;

pub use access::{read_only_token, token};
use axum::extract::{DefaultBodyLimit, State};
use axum::handler::Handler;
use axum::response::Response;
use axum::routing::{delete, get, post};
use axum::{Json, Router, middleware};
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use http::{HeaderValue, StatusCode};
pub use metrics::ConnectionCounts;
use problem::Problem;

use crate::node::Node;

const MAX_BODY: usize = 64 << 10;

pub fn router(
    node: Arc<Node>,
    count_connections: impl Fn() -> ConnectionCounts + Clone + Send + Sync + 'static,
) -> Router {
    let put_room = rooms::put.layer(DefaultBodyLimit::max(rooms::MAX_BODY));
    let api = Router::new()
        .route("/node", get(api::node))
        .route("/rooms", get(api::rooms))
        .route("/rooms/{room}", get(api::room).patch(api::change).put(put_room).delete(rooms::remove))
        .route("/rooms/{room}/overrides", delete(api::clear_overrides))
        .route("/rooms/{room}/sales", get(sales::sales).post(reported_sales::report))
        .route("/rooms/{room}/orders", get(orders::unknown_orders))
        .route("/rooms/{room}/orders/{order}", delete(orders::cancel_order))
        .route("/rooms/{room}/history", get(api::history))
        .route("/rooms/{room}/report", get(report::report))
        .route("/rooms/{room}/reset", post(api::reset))
        .route(
            "/rooms/{room}/invitations",
            post(invitations::issue).layer(DefaultBodyLimit::max(invitations::MAX_BODY)),
        )
        .route("/rooms/{room}/invitations/{key}", delete(invitations::revoke))
        .route("/rooms/{room}/visitors/{reference}", get(visitors::find).delete(visitors::send_away))
        .route("/rooms/{room}/visitors/{reference}/admit", post(visitors::admit))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "no such route. /openapi.json lists them"))
        .layer(middleware::from_fn_with_state(node.clone(), access::authorize));
    Router::new()
        .nest("/api", api)
        .route(
            "/metrics",
            get(async move |State(node): State<Arc<Node>>| metrics::render(node, count_connections()).await),
        )
        .route("/openapi.json", get(async || Json(openapi::description())))
        .fallback_service(get(dashboard_files::serve))
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .layer(middleware::map_response(async |mut response: Response| {
            response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response.headers_mut().insert(CONTENT_SECURITY_POLICY, dashboard_files::POLICY.clone());
            response
        }))
        .with_state(node)
}
