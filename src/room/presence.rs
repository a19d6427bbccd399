//! The requests, streams and tunnels that are open through this node. The connection limit bounds them.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Moment, Room};
use crate::queue::{MILLISECOND, MINUTE, Micros, VisitorId, duration};
use crate::token::{Stage, Token};

/// A request that is answered sooner is over long before its item could be released.
const BUSY_AFTER: Micros = 200 * MILLISECOND;
/// An upload that never ends must not hold an item for ever.
const BUSY_AT_MOST: Micros = 10 * MINUTE;
const MAX_BUSY: usize = 2000;
const TUNNEL_CHECK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
struct Open {
    id: VisitorId,
    number: Micros,
    taken_at: Micros,
    since: Micros,
    counted_at: Micros,
    answered: bool,
    /// Until the answer comes, it is unknown whose slowness the wait is.
    uploads: bool,
}

#[derive(Default)]
pub struct Presence(Mutex<(u64, HashMap<u64, Open>)>);

/// Keeps a turn alive for as long as one of its requests is open.
pub struct Attendance {
    room: Arc<Room>,
    key: u64,
    since: Micros,
    pub token: Token,
}

impl Attendance {
    pub fn begin(room: Arc<Room>, token: Token, now: Micros, uploads: bool) -> Self {
        let taken_at = if let Stage::Taken { at } = token.stage { at } else { now };
        let open = Open {
            id: token.id,
            number: token.number,
            taken_at,
            since: now,
            counted_at: now,
            answered: false,
            uploads,
        };
        let key = {
            let (last_key, all) = &mut *room.presence.0.lock();
            *last_key += 1;
            all.insert(*last_key, open);
            *last_key
        };
        Self { room, key, since: now, token }
    }

    /// The shop's answer has begun.
    pub fn answered(&self, failed: bool, uploading: Duration) {
        let latency = duration(self.room.clock.now() - self.since).saturating_sub(uploading);
        self.room.record_answer(latency.as_micros() as Micros, failed);
        if let Some(open) = self.room.presence.0.lock().1.get_mut(&self.key) {
            open.answered = true;
        }
    }

    /// Waits until the turn is over.
    pub async fn turn_ended(&self) {
        loop {
            tokio::time::sleep(TUNNEL_CHECK).await;
            let moment = self.room.moment();
            let overlong = matches!(self.token.stage, Stage::Taken { at } if moment.now >= moment.view.rules.session_end(at));
            let ended = self.room.turns.read().recall(&self.token).end.is_some();
            if overlong || ended || self.token.number <= moment.view.figures.reset_at {
                return;
            }
        }
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        let open = self.room.presence.0.lock().1.remove(&self.key);
        // A visitor who gave up waiting says as much about the shop as a slow answer does.
        if open.is_some_and(|open| !open.answered && !open.uploads) {
            self.room.record_answer(self.room.clock.now() - self.since, false);
        }
    }
}

impl Moment<'_> {
    /// Counts whatever has been open for long as activity of its turn.
    pub fn keep_open_turns(&self) {
        let rules = &self.view.rules;
        let before = self.now - rules.renew_pass_after().min(rules.hold_turn / 2);
        let mut due = Vec::new();
        for open in self.room.presence.0.lock().1.values_mut().filter(|open| open.counted_at <= before) {
            open.counted_at = self.now;
            due.push(*open);
        }
        for open in due.iter().filter(|open| self.now < rules.session_end(open.taken_at)) {
            self.stay(open.id, open.number, open.taken_at);
        }
    }

    fn unanswered<T>(&self, longer_than: Micros, pick: impl Fn(&Open) -> Option<T>) -> Vec<T> {
        let is_slow =
            |open: &&Open| !open.answered && (longer_than..BUSY_AT_MOST).contains(&(self.now - open.since));
        self.room.presence.0.lock().1.values().filter(is_slow).filter_map(pick).take(MAX_BUSY).collect()
    }

    /// How long each request has waited that the shop has not answered within `target`.
    pub fn overdue_answers(&self, target: Micros) -> Vec<Micros> {
        self.unanswered(target, |open| (!open.uploads).then_some(self.now - open.since))
    }

    /// The visitors whose items must stay reserved.
    pub fn busy(&self) -> Vec<VisitorId> {
        self.view.rules.stock.map(|_| self.unanswered(BUSY_AFTER, |open| Some(open.id))).unwrap_or_default()
    }
}
