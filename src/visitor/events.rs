//! Server-sent events. A stream reads this node's snapshot, and costs the store nothing.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderValue, StatusCode};

use super::answer::Extra;
use super::asker::Asker;
use super::headers;
use super::reply::{Content, Reply, reply};
use super::room_query::InRoom;
use super::status::Status;
use crate::queue::{Micros, SECOND, duration, micros, poll};
use crate::room::{Moment, Outcome, Purpose, Room, State};
use crate::site::{Entrance, Node};
use crate::token::Token;

/// A browser drops an event that has no data, so this one has some.
const REFRESH: &[u8] = b"event: refresh\ndata: {}\n\n";

struct Watcher {
    node: Arc<Node>,
    room: Arc<Room>,
    token: Token,
    opened_at: Micros,
    /// The last status sent, without its jittered field.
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
pub fn open(asker: &Asker<'_>, node: &Arc<Node>, entrance: &Entrance, token: &Token) -> Reply {
    let streams = node.event_streams.fetch_add(1, Relaxed);
    let (room, opened_at) = (entrance.room.clone(), entrance.room.clock.now());
    let watcher =
        Watcher { node: node.clone(), room, token: token.clone(), opened_at, sent: None, ended: false };
    if streams >= asker.site.config.limits.max_event_streams
        || asker.site.limiters.requests.check(&token.id).is_err()
    {
        return asker.tell(entrance, &State::Limited.into(), Extra::default());
    }
    let state =
        entrance.room.moment().recall(token, Purpose::Watch).map_or(State::Waiting, |outcome| outcome.state);
    if state == State::None {
        return asker.tell(entrance, &state.into(), Extra::default());
    }
    let stream =
        futures_util::stream::unfold(watcher, async |mut watcher| Some((watcher.next().await?, watcher)));
    let mut reply = reply(StatusCode::OK, "text/event-stream", Content::Stream(stream.boxed()));
    reply.headers_mut().insert(headers::STATE, HeaderValue::from_static(state.name()));
    // nginx would hold the events back.
    reply.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    reply
}

impl Watcher {
    async fn next(&mut self) -> Option<Bytes> {
        while !self.ended {
            if self.sent.is_some() {
                let pause = SECOND.min(self.room.view.load().rules.first_lease() / 4);
                tokio::time::sleep(duration(pause)).await;
            }
            let events = self.look();
            if !events.is_empty() {
                return Some(events.into());
            }
        }
        None
    }

    fn look(&mut self) -> Vec<u8> {
        let moment = self.room.moment();
        let outcome = moment.recall(&self.token, Purpose::Watch);
        let mut events = Vec::new();
        if let Some(outcome) = &outcome {
            let status = Status::new(&self.room.name, &moment, outcome);
            let gist = Some(Status { poll_after_seconds: None, ..status.clone() }.json());
            if self.sent != gist {
                self.sent = gist;
                events = [b"data: ", &status.json()[..], b"\n\n"].concat();
            }
        }
        let waits = matches!(outcome, Some(Outcome { state: State::Waiting | State::Early, .. }));
        self.ended = !waits || self.needs_renewal(&moment) || self.node.draining.is_cancelled();
        if self.ended {
            events.extend(REFRESH);
        }
        events
    }

    fn needs_renewal(&self, moment: &Moment<'_>) -> bool {
        let (rules, token) = (&moment.view.rules, &self.token);
        let longest = micros(poll::longest(rules));
        if self.room.outage.is_on() {
            return moment.now >= self.opened_at + longest;
        }
        let lasts = if token.is_fresh() { longest.min(rules.first_lease() / 3) } else { longest };
        moment.now >= token.reported_at + lasts || token.reported_at < moment.view.figures.repaired_at
    }
}
