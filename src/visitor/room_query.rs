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
    let mut rooms = site.rooms_on(asker.hosts());
    match (rooms.next(), rooms.next()) {
        (Some(room), None) => Ok(room),
        (None, _) => {
            Err(error(StatusCode::NOT_FOUND, "this host has no room. Name one with ?room=NAME").into())
        }
        _ => {
            Err(error(StatusCode::BAD_REQUEST, "this host has several rooms. Name one with ?room=NAME")
                .into())
        }
    }
}
