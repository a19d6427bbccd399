//! The routes that show a room and steer it.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use bytes::Bytes;
use http::StatusCode;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::Role;
use super::change;
use super::named::{self, Named};
use super::problem::{Problem, changing};
use super::room_status::{Knobs, RoomReport};
use crate::line::model::Change;
use crate::line::room::Point;
use crate::node::{Node, RoomHandle};

type Answer<T> = Result<Json<T>, Problem>;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Ropeline",
        description = "Routes tagged `visitor` are on the public listener, and those tagged `admin` on the admin listener."
    ),
    paths(node, rooms, room, change, clear_overrides, history, reset)
)]
pub struct Description;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NodeReport {
    /// The caller's token is the read-only one.
    read_only: bool,
    /// What is wrong with this node, whatever the room.
    pub problems: Vec<String>,
}

/// What concerns the node that answers, and no one room.
#[utoipa::path(get, path = "/api/node", tag = "admin", security(("admin_token" = [])), responses(
    (status = 200, description = "The node", body = NodeReport),
))]
pub async fn node(State(node): State<Arc<Node>>, Extension(role): Extension<Role>) -> Json<NodeReport> {
    let troubles = [
        (
            node.site.load().by_api.are_unknown,
            "Redis has yet to say which rooms were made by API. This node answers 503 where it knows of no room",
        ),
        (
            node.rooms_differ(),
            "The rooms differ between nodes, and a node serves ungated the paths of a room that it lacks. Give every node the same config",
        ),
        (
            node.is_cut_off(),
            "This node is cut off from Redis while others work, and so fails `health`. Check its link",
        ),
    ];
    let troubles =
        troubles.into_iter().filter(|(applies, _)| *applies).map(|(_, trouble)| trouble.to_owned());
    Json(NodeReport {
        read_only: role == Role::Reader,
        problems: troubles.chain(halted_rooms(&node)).chain(node.disk_failures()).collect(),
    })
}

fn halted_rooms(node: &Node) -> Option<String> {
    let site = node.site.load();
    let views = site.handles().map(|handle| handle.room.snapshot().view);
    let are_paused: Vec<bool> =
        views.filter(|view| view.figures.recovery.is_halted()).map(|view| view.rules.paused).collect();
    // `--halted` leaves alone a room that the operator has paused too.
    let commands = match (are_paused.contains(&false), are_paused.contains(&true)) {
        (false, false) => return None,
        (true, false) => "`ropeline resume --halted`",
        (true, true) => "`ropeline resume --halted`, and `ropeline resume ROOM` for each that is paused too",
        (false, true) => "`ropeline resume ROOM` for each, which also ends its pause",
    };
    Some(format!(
        "Redis has lost data, and {} room(s) with stock wait for you. Check their sales against the shop, and then run {commands}",
        are_paused.len()
    ))
}

/// Every room.
#[utoipa::path(get, path = "/api/rooms", tag = "admin", security(("admin_token" = [])), responses(
    (status = 200, description = "Those of the file in its order, and then those made by API", body = [RoomReport]),
))]
pub async fn rooms(State(node): State<Arc<Node>>) -> Json<Vec<RoomReport>> {
    Json(node.site.load().handles().map(|handle| RoomReport::of(&node, handle)).collect())
}

/// One room.
#[utoipa::path(get, path = "/api/rooms/{room}", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), responses(
    (status = 200, description = "The room", body = RoomReport),
    (status = 404, description = "No such room", body = Problem),
))]
pub async fn room(State(node): State<Arc<Node>>, Path(name): Path<String>) -> Answer<RoomReport> {
    Ok(Json(RoomReport::of(&node, &*named::find(&node.site.load(), &name)?)))
}

/// Overrides settings, on every node and across restarts. Null takes a field back to the file.
#[utoipa::path(patch, path = "/api/rooms/{room}", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), request_body = Knobs, responses(
    (status = 200, description = "The room after the change", body = RoomReport),
    (status = 400, description = "A bad value", body = Problem),
    (status = 503, description = "Redis is down", body = Problem),
))]
pub async fn change(State(node): State<Arc<Node>>, Named(handle): Named, body: Bytes) -> Answer<RoomReport> {
    let change = change::read(&body, &handle.room.snapshot().view)?;
    if change.set.observe == Some(true) {
        for risk in node.site.load().config.risks_of_observing(&handle.config) {
            tracing::warn!(room = handle.room.name(), "{risk}");
        }
    }
    adjust(&node, &handle, &change).await
}

/// Goes back to the file.
#[utoipa::path(delete, path = "/api/rooms/{room}/overrides", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), responses(
    (status = 200, description = "The room after the change", body = RoomReport),
    (status = 503, description = "Redis is down", body = Problem),
))]
pub async fn clear_overrides(State(node): State<Arc<Node>>, Named(handle): Named) -> Answer<RoomReport> {
    adjust(&node, &handle, &Change { unset: change::FIELDS.into(), ..Change::default() }).await
}

async fn adjust(node: &Node, handle: &RoomHandle, change: &Change) -> Answer<RoomReport> {
    let (room, before) = (&handle.room, handle.room.snapshot().view.overrides.clone());
    changing(room, room.controls.adjust(change)).await?;
    tracing::info!(room = room.name(), set = %change.set, unset = ?change.unset, "changed through the admin API");
    if let Some(text) = change::in_words(change, &before) {
        handle.journal.note(text).await;
    }
    Ok(Json(RoomReport::of(node, handle)))
}

/// About the last 15 minutes, a point every 2 seconds.
#[utoipa::path(get, path = "/api/rooms/{room}/history", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), responses(
    (status = 200, description = "Oldest first", body = [Point]),
))]
pub async fn history(Named(handle): Named) -> Answer<Vec<Point>> {
    Ok(Json(
        handle
            .room
            .surveyor
            .history()
            .await?
            .iter()
            .filter_map(|point| serde_json::from_str(point).ok())
            .collect(),
    ))
}

#[derive(Deserialize, ToSchema)]
struct Confirmation {
    /// The room's name.
    confirm: String,
    /// Needed if the room has sales.
    #[serde(default)]
    force: bool,
}

/// Empties the room between sales: voids its tickets and passes, and forgets its sales, buyers and report. Overrides stay.
#[utoipa::path(post, path = "/api/rooms/{room}/reset", tag = "admin", security(("admin_token" = [])), params(("room" = String, Path)), request_body = Confirmation, responses(
    (status = 200, description = "The room after the reset", body = RoomReport),
    (status = 400, description = "Not confirmed", body = Problem),
    (status = 409, description = "The room has sales, and `force` is not set", body = Problem),
))]
pub async fn reset(State(node): State<Arc<Node>>, Named(handle): Named, body: Bytes) -> Answer<RoomReport> {
    let room = &handle.room;
    let confirmed =
        serde_json::from_slice::<Confirmation>(&body).ok().filter(|given| given.confirm == room.name());
    let fix =
        "must be the room's name, since a reset voids every ticket, and forgets the report and every sale";
    let Confirmation { force, .. } = confirmed.ok_or_else(|| Problem::in_field("confirm", fix))?;
    room.surveyor.refresh().await;
    let before = RoomReport::of(&node, &handle);
    if before.sold > 0 && !force {
        let fix = format!(
            "the room has sold {} item(s). A reset forgets those sales, and lets their buyers and invitations buy again. \
             If you mean that, save the report and add `force`",
            before.sold
        );
        return Err(Problem::new(StatusCode::CONFLICT, fix));
    }
    changing(room, room.controls.reset()).await?;
    handle.journal.note("The room was reset").await;
    tracing::warn!(
        room = room.name(),
        before.waiting,
        before.active,
        before.sold,
        "reset through the admin API"
    );
    Ok(Json(RoomReport::of(&node, &handle)))
}
