//! The routes that make and remove rooms. A definition may hold secrets, so no route gives it back.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use bytes::Bytes;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::named;
use super::problem::Problem;
use super::room_status::RoomReport;
use crate::config::Definition;
use crate::node::{Node, Put, RoomHandle};

/// Room for thousands of paths and rules.
pub const MAX_BODY: usize = 256 << 10;

#[derive(utoipa::OpenApi)]
#[openapi(paths(put, remove))]
pub struct Description;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PutRoom {
    #[serde(flatten)]
    pub room: RoomReport,
    /// What `ropeline check` would warn of.
    pub warnings: Vec<String>,
}

/// Makes a room on every node, or replaces its settings. Its line and its overrides stay.
#[utoipa::path(put, path = "/api/rooms/{room}", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)),
    request_body(content = Object, description = "The keys of `[rooms.NAME]` in a config file"),
    responses(
        (status = 201, description = "The room is new", body = PutRoom),
        (status = 200, description = "The room was there already", body = PutRoom),
        (status = 400, description = "Every mistake, one a line. `field` is the key of the first", body = Problem),
        (status = 409, description = "It is a room of the file, or the rooms made by API are too many or keep changing", body = Problem),
        (status = 503, description = "Redis is down", body = Problem),
    ),
)]
pub async fn put(
    State(node): State<Arc<Node>>,
    Path(name): Path<String>,
    body: Bytes,
) -> Result<(StatusCode, Json<PutRoom>), Problem> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
    let definition: Definition = serde_json::from_slice(body).map_err(|error| {
        let fix = format!(
            "the body must be a JSON object, such as {{\"paths\": [\"/rock\"], \"max_active\": 500}}: {error}"
        );
        Problem::new(StatusCode::BAD_REQUEST, fix)
    })?;
    to_the_end(async move {
        let Put { is_new, warnings } = node.put_room(&name, definition).await?;
        tracing::info!(room = name, is_new, "put through the admin API");
        warnings.iter().for_each(|warning| tracing::warn!(room = name, "{warning}"));
        let handle = named::find(&node.site.load(), &name)?;
        handle
            .journal
            .note(if is_new { "The room was made" } else { "The room's settings were replaced" })
            .await;
        let status = if is_new { StatusCode::CREATED } else { StatusCode::OK };
        Ok((status, Json(PutRoom { room: RoomReport::of(&node, &handle), warnings })))
    })
    .await
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Removal {
    /// Free the sales too, even if no worker has read them.
    #[serde(default)]
    discard_sales: bool,
    /// Needed if the room has had visitors, since its report goes with it. `discard_sales` implies it.
    #[serde(default)]
    force: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Removed {
    removed: bool,
    /// Those that a worker may have yet to read. They can still be read, and a later DELETE looks at them again.
    pub sales_kept: u64,
}

/// Removes a room that was made by API. Whoever is in its line goes straight to the shop.
#[utoipa::path(delete, path = "/api/rooms/{room}", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path), Removal), responses(
    (status = 200, description = "Also for a room that was removed earlier", body = Removed),
    (status = 404, description = "There never was such a room", body = Problem),
    (status = 409, description = "It is a room of the file, or it has a report and `force` is not set", body = Problem),
    (status = 503, description = "Redis is down", body = Problem),
))]
pub async fn remove(
    State(node): State<Arc<Node>>,
    Path(name): Path<String>,
    Query(Removal { discard_sales, force }): Query<Removal>,
) -> Result<Json<Removed>, Problem> {
    to_the_end(async move {
        let handle = node.site.load().handle(&name).filter(|handle| handle.config.by_api.is_some()).cloned();
        if let Some(handle) = handle.as_ref().filter(|_| !force && !discard_sales) {
            refuse_to_lose_report(handle).await?;
        }
        let waiting = handle.map(|handle| handle.room.snapshot().view.figures.waiting);
        let sales_kept = node.remove_room(&name, discard_sales).await?;
        tracing::warn!(room = name, waiting, sales_kept, "removed through the admin API");
        Ok(Json(Removed { removed: true, sales_kept }))
    })
    .await
}

async fn refuse_to_lose_report(handle: &RoomHandle) -> Result<(), Problem> {
    let visits = handle.journal.read().await?.tallies.total().visits(None);
    let fix = "the room has had visitors or sales, and its report would go with it. Save the report, and add `force`";
    if visits.arrived + visits.orders == 0 { Ok(()) } else { Err(Problem::new(StatusCode::CONFLICT, fix)) }
}

/// A caller who hangs up must not leave a change half made.
async fn to_the_end<T: Send + 'static>(
    change: impl Future<Output = Result<T, Problem>> + Send + 'static,
) -> Result<T, Problem> {
    tokio::spawn(change)
        .await
        .map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the change failed. This is a bug"))?
}
