//! Which room a route under `/_ropeline/` is about.

use std::sync::Arc;

use http::StatusCode;

use super::asker::Asker;
use super::reply::{Reply, error};
use crate::site::Entrance;

/// The room to ask about.
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it describes the query for OpenAPI")]
pub struct InRoom {
    /// Optional when the host has one room.
    room: Option<String>,
}

pub fn choose_room<'a>(asker: &Asker<'a>) -> Result<&'a Arc<Entrance>, Box<Reply>> {
    let site = asker.site;
    let mut query = form_urlencoded::parse(asker.head.uri.query().unwrap_or_default().as_bytes());
    if let Some((_, name)) = query.find(|(key, _)| key == "room") {
        return site
            .entrance(&name)
            .ok_or_else(|| error(StatusCode::NOT_FOUND, "there is no room of that name").into());
    }
    site.only_room_on(asker.hosts()).ok_or_else(|| {
        let (code, message) = match site.has_room_on(asker.hosts()) {
            true => (StatusCode::BAD_REQUEST, "this host has several rooms. Name one with ?room=NAME"),
            false => (StatusCode::NOT_FOUND, "this host has no room. Name one with ?room=NAME"),
        };
        error(code, message).into()
    })
}
