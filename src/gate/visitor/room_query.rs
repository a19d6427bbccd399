//! Which room a route under `/_ropeline/` is about.

use std::sync::Arc;

use http::header::LOCATION;
use http::{HeaderValue, StatusCode};

use super::asker::Asker;
use super::headers;
use super::reply::{Content, JSON, Reply, error, reply};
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

pub fn choose_room<'a>(asker: &Asker<'a>) -> Result<&'a Arc<RoomHandle>, Box<Reply>> {
    let site = asker.site;
    let mut query = form_urlencoded::parse(asker.head.uri.query().unwrap_or_default().as_bytes());
    if let Some((_, name)) = query.find(|(key, _)| key == "room") {
        return match site.handle(&name) {
            Some(handle) => usable(asker, handle),
            None if site.by_api.removed.contains(&*name) && is_asking_to_enter(asker) => {
                Err(no_gate(asker, &name).into())
            }
            None if site.by_api.are_unknown => Err(asker.not_ready().into()),
            None => Err(error(StatusCode::NOT_FOUND, "there is no room of that name").into()),
        };
    }
    let router = &site.router;
    if let Some(handle) =
        router.only_room_on(asker.hosts()).or_else(|| router.only_room_ever_on(asker.hosts()))
    {
        return usable(asker, handle);
    }
    Err(Box::new(match router.has_room_on(asker.hosts()) {
        true => error(StatusCode::BAD_REQUEST, "this host has several rooms. Name one with ?room=NAME"),
        false if site.by_api.are_unknown => asker.not_ready(),
        false => error(StatusCode::NOT_FOUND, "this host has no room. Name one with ?room=NAME"),
    }))
}

fn usable<'a>(asker: &Asker<'_>, handle: &'a Arc<RoomHandle>) -> Result<&'a Arc<RoomHandle>, Box<Reply>> {
    if handle.config.fault().is_some() { Err(asker.not_ready().into()) } else { Ok(handle) }
}

/// A page that is still waiting for a room that has been removed is sent on to the shop.
fn no_gate(asker: &Asker<'_>, room: &str) -> Reply {
    let status = serde_json::json!({
        "room": room, "state": State::Admitted, "position": null, "waiting": 0,
        "eta_seconds": null, "poll_after_seconds": null, "paused": false,
    });
    let mut reply = reply(StatusCode::OK, JSON, Content::Whole(status.to_string().into()));
    reply.headers_mut().insert(headers::STATE, HeaderValue::from_static(State::Admitted.name()));
    if asker.is_page_load() {
        *reply.status_mut() = StatusCode::SEE_OTHER;
        reply.headers_mut().insert(LOCATION, asker.onward_location());
    }
    reply
}

fn is_asking_to_enter(asker: &Asker<'_>) -> bool {
    let route = asker.head.uri.path().trim_end_matches('/').rsplit('/').next();
    matches!(route, Some("status" | "join" | "wait" | "check"))
}
