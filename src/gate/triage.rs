//! What the config alone says of a request, before any token is read. The gate acts on it, and
//! `ropeline check --url` prints it.

use std::sync::Arc;

use http::{Method, StatusCode};

use super::answer::NOT_READY;
use super::request::RequestContext;
use super::routes;
use crate::config::RoomConfig;
use crate::http::rule::Target;
use crate::node::RoomHandle;
use crate::node::routing::Route;

pub enum Triage<'a> {
    OurRoute,
    Refused(StatusCode, &'static str),
    Uncovered,
    Exempt(&'a Arc<RoomHandle>, Exemption<'a>),
    Gated(&'a Arc<RoomHandle>),
    /// It needs a turn in any one of the rooms that share its path.
    Shared,
}

/// Why a request that a room covers needs no turn.
pub enum Exemption<'a> {
    AlwaysOpen,
    /// The rule's place in the room's `bypass`.
    Bypass(usize),
    /// Of any room, since one room may cover the page where the visitors of another sign in.
    LoginPage(&'a RoomConfig),
}

pub fn triage<'a>(request: &RequestContext<'a>, target: &Target<'_>) -> Triage<'a> {
    if target.method == Method::CONNECT {
        return Triage::Refused(StatusCode::METHOD_NOT_ALLOWED, "this is not a forward proxy");
    }
    if request.site.routes.may_fit(&target.path, false) || target.path.text() == routes::HEALTH {
        return Triage::OurRoute;
    }
    if !request.has_clear_host() {
        return Triage::Refused(StatusCode::BAD_REQUEST, "the request must name one valid host");
    }
    let router = &request.site.router;
    match router.route(request.hosts(), target, router.now()) {
        Route::Uncovered if request.node.knows_all_rooms(request.site) => Triage::Uncovered,
        Route::Uncovered | Route::Misdirected if target.is_always_open() => Triage::Uncovered,
        Route::Uncovered => Triage::Refused(StatusCode::SERVICE_UNAVAILABLE, NOT_READY),
        Route::Room(handle) if handle.config.fault().is_some() => {
            Triage::Refused(StatusCode::SERVICE_UNAVAILABLE, NOT_READY)
        }
        Route::Misdirected => Triage::Refused(
            StatusCode::MISDIRECTED_REQUEST,
            "this host is in no room's `hosts`, nor in `ungated_hosts`",
        ),
        Route::Ambiguous => Triage::Refused(
            StatusCode::BAD_REQUEST,
            "this request could be for more than one room. Send one host, a plain path and a plain query",
        ),
        Route::Shared(_) => triage_shared(request, target),
        Route::Room(handle) => match exemption(request, &handle.config, target) {
            Some(exemption) => Triage::Exempt(handle, exemption),
            None => Triage::Gated(handle),
        },
    }
}

/// Anyone could get a turn in the quietest of the rooms, so the bypass of any one of them is enough.
fn triage_shared<'a>(request: &RequestContext<'a>, target: &Target<'_>) -> Triage<'a> {
    let mut rooms = request.site.router.rooms_sharing(request.hosts(), target);
    rooms.retain(|handle| handle.config.fault().is_none());
    let exempt = |handle: &'a Arc<RoomHandle>| {
        Some(Triage::Exempt(handle, exemption(request, &handle.config, target)?))
    };
    match rooms.is_empty() {
        true => Triage::Refused(StatusCode::SERVICE_UNAVAILABLE, NOT_READY),
        false => rooms.into_iter().find_map(exempt).unwrap_or(Triage::Shared),
    }
}

fn exemption<'a>(
    request: &RequestContext<'a>,
    room: &RoomConfig,
    target: &Target<'_>,
) -> Option<Exemption<'a>> {
    if target.is_always_open() {
        return Some(Exemption::AlwaysOpen);
    }
    let by_rule = room.bypass_for(target).map(Exemption::Bypass);
    by_rule
        .or_else(|| request.site.router.room_signing_in_at(request.hosts(), target).map(Exemption::LoginPage))
}
