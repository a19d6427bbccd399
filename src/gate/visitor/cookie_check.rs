//! Finding out, with no script, whether a browser keeps our cookie.
//!
//! A browser that refuses it looks like a newcomer on each refresh, and would take a ticket each time. So a
//! page that sets the first cookie refreshes by way of this route, which takes no ticket.

use http::header::LOCATION;
use http::{HeaderValue, StatusCode};

use super::asker::Asker;
use super::page::Answer;
use super::reply::{Content, HTML, Reply, reply};
use super::room_query::InRoom;
use super::status::Status;
use crate::line::room::{Outcome, State};
use crate::node::RoomHandle;

/// For the waiting page without JavaScript: leads to `to` if the room's cookie has come along.
#[utoipa::path(get, path = "/_ropeline/check", tag = "visitor", params(
    InRoom,
    ("to" = Option<String>, Query, description = "A path on this site. The default is /"),
), responses(
    (status = 303, description = "The browser keeps cookies"),
    (status = 429, description = "A page that asks for cookies, with the room's `waiting_status`"),
))]
pub fn check(asker: &Asker<'_>, handle: &RoomHandle) -> Reply {
    if asker.has_cookie(handle) {
        let to = asker.destination().and_then(|to| to.try_into().ok());
        let mut reply = reply(StatusCode::SEE_OTHER, HTML, Content::Whole(Default::default()));
        reply.headers_mut().insert(LOCATION, to.unwrap_or(HeaderValue::from_static("/")));
        return reply;
    }
    let (snapshot, outcome) = (handle.room.snapshot(), &Outcome::from(State::None));
    let status = &Status::new(&handle.config.name, &snapshot, outcome);
    let code = if asker.is_link_previewer() { StatusCode::OK } else { handle.config.waiting_status };
    Answer { asker, handle, outcome, status, no_cookies: true }.reply(code)
}
