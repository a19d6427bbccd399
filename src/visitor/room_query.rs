//! Which room a route under `/_ropeline/` is about.

use http::StatusCode;

use super::asker::Asker;
use super::reply::{Reply, error};

/// The room to ask about.
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it describes the query for OpenAPI")]
pub struct InRoom {
    /// Optional when the host has one room.
    room: Option<String>,
}

pub fn choose_room(asker: &Asker<'_>) -> Result<usize, Box<Reply>> {
    let site = asker.site;
    let mut query = form_urlencoded::parse(asker.head.uri.query().unwrap_or_default().as_bytes());
    if let Some((_, name)) = query.find(|(key, _)| key == "room") {
        let room = site.entrances.iter().position(|entrance| entrance.config.name == name);
        return room.ok_or_else(|| error(StatusCode::NOT_FOUND, "there is no room of that name").into());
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
