//! The board: a room's public news, which is the same for everyone and so can be cached.

use bytes::Bytes;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL};
use http::{HeaderValue, StatusCode};
use serde::Serialize;

use super::reply::{Content, JSON, Reply, reply};
use super::room_query::InRoom;
use crate::line::model::{LineId, Span, Timestamp, Window};
use crate::line::room::{Outcome, Snapshot, State, View};
use crate::node::{Node, RoomHandle};

/// In bytes of JSON. With it the board stays under 1 KB.
const MAX_MESSAGE: usize = 650;

#[derive(Serialize, utoipa::ToSchema)]
pub struct Board<'a> {
    room: &'a str,
    /// `early`, `waiting`, `closed` or `sold_out`. It is `admitted` while the room holds nobody.
    state: State,
    waiting: u64,
    paused: bool,
    /// A long one is cut, and ends in `…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    opens_in_seconds: Option<u64>,
    /// Present, and true, while the node that answers is overloaded. Read the board less often.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    overloaded: bool,
    progress: Progress,
}

/// Counts of the whole room, which say nothing of any one place.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Progress {
    /// In Unix seconds.
    at: u64,
    /// Counts of two editions cannot be compared. A loss of data, a reset or a new opening time starts another.
    edition: u32,
    /// Visitors who have reached the shop. A status also counts those who are about to, so that with no lanes
    /// its position has fallen by at least as much as the board's is higher.
    entered: u64,
    /// Visitors who have left the line in any way. No position has fallen by more than this has risen.
    moved: u64,
}

/// What a client needs to follow the board from where it now stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Bookmark {
    /// A client that reads the board may ask this late, or when `moved` has risen by half of its position.
    pub quiet_seconds: u64,
    /// Turns may go to those who come later, so `entered` does not count down a position.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    has_lanes: bool,
    progress: Progress,
}

impl Progress {
    fn of(view: &View, now: Timestamp) -> Self {
        let times = [view.born(), view.figures.reset_at.map(|at| at.time()), view.rules.opens_at];
        let mix = |edition: u32, time: Option<Timestamp>| {
            edition.wrapping_mul(31).wrapping_add(time.map_or(0, |time| time.as_micros() / 1000) as u32)
        };
        let totals = view.figures.totals;
        Self {
            at: now.seconds() as u64,
            edition: times.into_iter().fold(0, mix),
            entered: totals.entered,
            moved: totals.offered + totals.dropped,
        }
    }
}

impl Bookmark {
    pub fn of(Snapshot { view, now }: &Snapshot, outcome: &Outcome) -> Option<Self> {
        let quiet = outcome.quiet_for.filter(|_| matches!(outcome.state, State::Waiting | State::Early))?;
        let has_lanes = !view.rules.lanes.is_empty() || outcome.line != LineId::ORDINARY;
        let totals = view.figures.totals;
        let progress = Progress {
            entered: totals.offered.saturating_sub(totals.missed).max(totals.entered),
            ..Progress::of(view, *now)
        };
        Some(Self { quiet_seconds: quiet.seconds() as u64, has_lanes, progress })
    }
}

/// The room's public news. It needs and sets no cookie, and may be cached for a second.
#[utoipa::path(get, path = "/_ropeline/board", tag = "visitor", params(InRoom), responses(
    (status = 200, description = "The same for everyone", body = Board),
))]
pub fn board(node: &Node, handle: &RoomHandle) -> Reply {
    let snapshot = handle.room.snapshot();
    let json = handle.board.get_or_write(&snapshot, || write(node, handle, &snapshot));
    let mut reply = reply(StatusCode::OK, JSON, Content::Whole(json));
    let headers = reply.headers_mut();
    headers.insert(CACHE_CONTROL, const { HeaderValue::from_static("public, max-age=1") });
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, const { HeaderValue::from_static("*") });
    reply
}

fn write(node: &Node, handle: &RoomHandle, Snapshot { view, now }: &Snapshot) -> Bytes {
    let opens_in = view.rules.opens_at.map(|at| at - *now).filter(|opens_in| *opens_in > Span::ZERO);
    let state = match view.final_state(*now) {
        _ if view.rules.observe || !view.settings.gate.contains(*now) => State::Admitted,
        Some(state) => state,
        None if view.rules.window(*now) == Window::Before => State::Early,
        None => State::Waiting,
    };
    let board = Board {
        room: &handle.config.name,
        state,
        waiting: view.figures.waiting,
        paused: view.is_paused(),
        message: view.overrides.message.as_deref().map(cut),
        opens_in_seconds: opens_in.map(|opens_in| opens_in.seconds().ceil() as u64),
        overloaded: node.pacer.is_overloaded(),
        progress: Progress::of(view, *now),
    };
    // Plain fields cannot fail to be written.
    serde_json::to_vec(&board).unwrap_or_default().into()
}

fn cut(message: &str) -> String {
    let mut size = 0;
    let is_past_limit = |(_, character): &(usize, char)| {
        size += match character {
            '"' | '\\' => 2,
            '\0'..' ' => 6,
            _ => character.len_utf8(),
        };
        size > MAX_MESSAGE
    };
    match message.char_indices().find(is_past_limit) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.to_owned(),
    }
}
