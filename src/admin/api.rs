//! The routes under `/api`.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query, State};
use bytes::Bytes;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::change;
use super::problem::Problem;
use super::report::{Knobs, RoomReport};
use crate::queue::Change;
use crate::room::{Point, Room};
use crate::site::Node;
use crate::store::{Sale, SaleId};

/// Of the rooms that an error names.
const MAX_LISTED: usize = 20;

type Answer<T> = Result<Json<T>, Problem>;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Ropeline",
        description = "Routes tagged `visitor` are on the public listener, and those tagged `admin` on the admin listener."
    ),
    paths(rooms, room, change, clear_overrides, sales, history, reset)
)]
pub struct Description;

/// The room that the path names.
pub struct Named(pub Arc<Room>);

impl FromRequestParts<Arc<Node>> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut http::request::Parts, node: &Arc<Node>) -> Result<Self, Problem> {
        let path = Path::<HashMap<String, String>>::from_request_parts(parts, node).await;
        let name = path.ok().and_then(|Path(mut path)| path.remove("room")).unwrap_or_default();
        let site = node.site.load();
        site.entrance(&name).map(|entrance| Self(entrance.room.clone())).ok_or_else(|| {
            let mut names: Vec<&str> =
                site.entrances().take(MAX_LISTED).map(|entrance| entrance.room.name()).collect();
            names.extend(site.entrances().nth(MAX_LISTED).map(|_| "and more"));
            Problem::new(
                StatusCode::NOT_FOUND,
                format!("there is no room of that name. The rooms are {}", names.join(", ")),
            )
        })
    }
}

/// Every room.
#[utoipa::path(get, path = "/api/rooms", tag = "admin", security(("admin_token" = [])), responses(
    (status = 200, description = "In the file's order", body = [RoomReport]),
))]
pub async fn rooms(State(node): State<Arc<Node>>) -> Json<Vec<RoomReport>> {
    Json(node.site.load().entrances().map(|entrance| RoomReport::of(&entrance.room)).collect())
}

/// One room.
#[utoipa::path(get, path = "/api/rooms/{room}", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), responses(
    (status = 200, description = "The room", body = RoomReport),
    (status = 404, description = "No such room", body = Problem),
))]
pub async fn room(Named(room): Named) -> Json<RoomReport> {
    Json(RoomReport::of(&room))
}

/// Overrides settings, on every node and across restarts. Null takes a field back to the file.
#[utoipa::path(patch, path = "/api/rooms/{room}", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), request_body = Knobs, responses(
    (status = 200, description = "The room after the change", body = RoomReport),
    (status = 400, description = "A bad value", body = Problem),
    (status = 503, description = "The store is down", body = Problem),
))]
pub async fn change(Named(room): Named, body: Bytes) -> Answer<RoomReport> {
    let change = change::read(&body, &room.snapshot().view)?;
    adjust(&room, &change).await
}

/// Goes back to the file.
#[utoipa::path(delete, path = "/api/rooms/{room}/overrides", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), responses(
    (status = 200, description = "The room after the change", body = RoomReport),
    (status = 503, description = "The store is down", body = Problem),
))]
pub async fn clear_overrides(Named(room): Named) -> Answer<RoomReport> {
    adjust(&room, &Change { unset: change::FIELDS.into(), ..Change::default() }).await
}

async fn adjust(room: &Room, change: &Change) -> Answer<RoomReport> {
    room.adjust(change).await?;
    tracing::info!(room = room.name(), set = %change.set, unset = ?change.unset, "changed through the admin API");
    Ok(Json(RoomReport::of(room)))
}

#[derive(Serialize, ToSchema)]
pub struct SalesPage {
    /// Oldest first, and at most 250. Empty when there are no more.
    sales: Vec<Sale>,
    /// The `after` of the next page.
    next: String,
}

/// The sales feed.
#[utoipa::path(get, path = "/api/rooms/{room}/sales", tag = "admin", security(("admin_token" = [])),
    params(("room" = String, Path), ("after" = Option<String>, Query, description = "The id of the last sale that was read")),
    responses((status = 200, description = "One page", body = SalesPage), (status = 400, description = "A bad id", body = Problem)),
)]
pub async fn sales(Named(room): Named, Query(query): Query<HashMap<String, String>>) -> Answer<SalesPage> {
    let after = query
        .get("after")
        .filter(|after| !after.is_empty())
        .map_or(Ok(SaleId::default()), |after| after.parse());
    let after = after
        .ok()
        .filter(|after| after.millisecond >= 0)
        .ok_or_else(|| Problem::in_field("after", "must be a sale's id, such as 1804000000000-0"))?;
    let sales = room.sales(&after).await?;
    Ok(Json(SalesPage { next: sales.last().map_or(after.to_string(), |sale| sale.id.clone()), sales }))
}

/// About the last 15 minutes, a point every 2 seconds.
#[utoipa::path(get, path = "/api/rooms/{room}/history", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), responses(
    (status = 200, description = "Oldest first", body = [Point]),
))]
pub async fn history(Named(room): Named) -> Answer<Vec<Point>> {
    Ok(Json(room.history().await?.iter().filter_map(|point| serde_json::from_str(point).ok()).collect()))
}

#[derive(Deserialize, ToSchema)]
struct Confirmation {
    /// The room's name.
    confirm: String,
}

/// Empties the room between sales: voids its tickets and passes, and forgets its sales and buyers. Overrides stay.
#[utoipa::path(post, path = "/api/rooms/{room}/reset", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), request_body = Confirmation, responses(
    (status = 200, description = "The room after the reset", body = RoomReport),
    (status = 400, description = "Not confirmed", body = Problem),
))]
pub async fn reset(Named(room): Named, body: Bytes) -> Answer<RoomReport> {
    if !serde_json::from_slice(&body).is_ok_and(|Confirmation { confirm }| confirm == room.name()) {
        return Err(Problem::in_field(
            "confirm",
            "must be the room's name, since a reset voids every ticket and forgets every sale",
        ));
    }
    let before = RoomReport::of(&room);
    room.reset().await?;
    tracing::warn!(
        room = room.name(),
        before.waiting,
        before.active,
        before.sold,
        "reset through the admin API"
    );
    Ok(Json(RoomReport::of(&room)))
}
