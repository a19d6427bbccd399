//! Which room a route under `/_ropeline/` is about.

use std::sync::Arc;

use http::StatusCode;
use http::header::LOCATION;

use crate::gate::answer::{JSON, Reply, error, not_ready, onward_location, reply, set_state};
use crate::gate::request::{RequestContext, client};
use crate::line::room::State;
use crate::node::RoomHandle;

/// The room to ask about.
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it describes the query for OpenAPI")]
pub struct InRoom {
    /// Optional when the host has one room.
    room: Option<String>,
}

pub fn choose_room<'a>(request: &RequestContext<'a>) -> Result<&'a Arc<RoomHandle>, Box<Reply>> {
    let (site, router) = (request.site, &request.site.router);
    let mut query = form_urlencoded::parse(request.head.uri.query().unwrap_or_default().as_bytes());
    let name = query.find(|(key, _)| key == "room").map(|(_, name)| name);
    let handle = match &name {
        Some(name) => site.handle(name),
        None => router.only_room_on(request.hosts()).or_else(|| router.only_room_ever_on(request.hosts())),
    };
    Err(Box::new(match (handle, name.as_deref()) {
        (Some(handle), _) if handle.config.fault().is_none() => return Ok(handle),
        (Some(_), _) => not_ready(request),
        (_, Some(name)) if site.by_api.removed.contains(name) && is_asking_to_enter(request) => {
            admit_to_removed_room(request, name)
        }
        (_, None) if router.has_room_on(request.hosts()) => {
            error(StatusCode::BAD_REQUEST, "this host has several rooms. Name one with ?room=NAME")
        }
        _ if site.by_api.are_unknown => not_ready(request),
        (_, Some(_)) => error(StatusCode::NOT_FOUND, "there is no room of that name"),
        (_, None) => error(StatusCode::NOT_FOUND, "this host has no room. Name one with ?room=NAME"),
    }))
}

/// A page that is still waiting for a room that has been removed is sent on to the shop.
fn admit_to_removed_room(request: &RequestContext<'_>, room: &str) -> Reply {
    let status = serde_json::json!({
        "room": room, "state": State::Admitted, "position": null, "waiting": 0,
        "eta_seconds": null, "poll_after_seconds": null, "paused": false,
    });
    let mut reply = reply(StatusCode::OK, JSON, status.to_string());
    set_state(&mut reply, State::Admitted);
    if client::is_page_load(request) {
        *reply.status_mut() = StatusCode::SEE_OTHER;
        reply.headers_mut().insert(LOCATION, onward_location(request));
    }
    reply
}

fn is_asking_to_enter(request: &RequestContext<'_>) -> bool {
    let route = request.head.uri.path().trim_end_matches('/').rsplit('/').next();
    matches!(route, Some("status" | "join" | "wait" | "check"))
}
