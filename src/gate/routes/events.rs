//! Server-sent events. A stream reads this node's snapshot, and costs the store nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderValue, StatusCode};

use super::room_query::InRoom;
use crate::gate::answer::{Content, Reply, Status, reply, report, set_state};
use crate::gate::session::Session;
use crate::line::model::{SECOND, Span, Timestamp, poll};
use crate::line::room::{Outcome, Purpose, Room, Snapshot, State};
use crate::line::token::Token;
use crate::node::Node;

/// A browser drops an event that has no data, so this one has some.
const REFRESH: &[u8] = b"event: refresh\ndata: {}\n\n";

struct Watcher {
    node: Arc<Node>,
    room: Arc<Room>,
    token: Token,
    opened_at: Timestamp,
    /// The last status sent, without the fields that change by themselves.
    sent: Option<Vec<u8>>,
    ended: bool,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.node.event_streams.fetch_sub(1, Relaxed);
    }
}

/// The status as server-sent events, until a `refresh` event says to call `status`.
#[utoipa::path(get, path = "/_ropeline/events", operation_id = "events", tag = "visitor", params(InRoom), responses(
    (status = 200, description = "Each message is a status", content_type = "text/event-stream", body = String),
    (status = 401, description = "`none` or `login_required`", body = Status),
    (status = 429, description = "`limited`: poll instead", body = Status),
))]
pub fn open(session: &Session<'_>, token: &Token) -> Reply {
    let Session { request, handle, .. } = *session;
    let node = request.node;
    let streams = node.event_streams.fetch_add(1, Relaxed);
    let (room, opened_at) = (handle.room.clone(), handle.room.now());
    let watcher =
        Watcher { node: node.clone(), room, token: token.clone(), opened_at, sent: None, ended: false };
    if streams >= request.site.config.limits.max_event_streams
        || request.site.limiters.requests.check(&token.id).is_err()
    {
        return report(session, &State::Limited.into());
    }
    let state =
        handle.room.visits.recall(token, Purpose::Watch).map_or(State::Waiting, |outcome| outcome.state);
    if state == State::None {
        return report(session, &state.into());
    }
    let stream =
        futures_util::stream::unfold(watcher, async |mut watcher| Some((watcher.next().await?, watcher)));
    let kind = HeaderValue::from_static("text/event-stream");
    let mut reply = reply(StatusCode::OK, kind, "").map(|_| Content::Stream(stream.boxed()));
    set_state(&mut reply, state);
    // nginx would hold the events back.
    reply.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}

impl Watcher {
    async fn next(&mut self) -> Option<Bytes> {
        while !self.ended {
            if self.sent.is_some() {
                let pause = SECOND.min(self.room.snapshot().view.rules.first_lease() / 4);
                tokio::time::sleep(pause.duration()).await;
            }
            let events = self.new_events();
            if !events.is_empty() {
                return Some(events.into());
            }
        }
        None
    }

    fn new_events(&mut self) -> Vec<u8> {
        let outcome = self.room.visits.recall(&self.token, Purpose::Watch);
        let snapshot = self.room.snapshot();
        let mut events = Vec::new();
        if let Some(outcome) = &outcome {
            let status = Status::new(self.room.name(), &snapshot, outcome);
            let gist =
                Some(Status { poll_after_seconds: None, closes_in_seconds: None, ..status.clone() }.json());
            if self.sent != gist {
                self.sent = gist;
                events = [b"data: ", &status.json()[..], b"\n\n"].concat();
            }
        }
        let waits = matches!(outcome, Some(Outcome { state: State::Waiting | State::Early, .. }));
        self.ended = !waits || self.needs_renewal(&snapshot) || self.node.draining.is_cancelled();
        if self.ended {
            events.extend(REFRESH);
        }
        events
    }

    fn needs_renewal(&self, snapshot: &Snapshot) -> bool {
        let (rules, token) = (&snapshot.view.rules, &self.token);
        let longest = Span::from_seconds(poll::longest(rules));
        if snapshot.view.outage.is_some() {
            return snapshot.now >= self.opened_at + longest;
        }
        let lasts = if token.is_fresh() { longest.min(rules.first_lease() / 3) } else { longest };
        snapshot.now >= token.reported_at + lasts
            || snapshot.view.figures.recovery.may_have_lost(token.reported_at)
    }
}
