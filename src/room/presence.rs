//! The requests, streams and tunnels that are open through this node. The connection limit bounds them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Moment, Room};
use crate::queue::{MILLISECOND, MINUTE, Micros, VisitorId};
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
    pub fn begin(room: Arc<Room>, token: Token, now: Micros) -> Self {
        let taken_at = if let Stage::Taken { at } = token.stage { at } else { now };
        let open = Open {
            id: token.id,
            number: token.number,
            taken_at,
            since: now,
            counted_at: now,
            answered: false,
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
    pub fn answered(&self, failed: bool) {
        self.room.record_answer(self.room.clock.now() - self.since, failed);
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
        if open.is_some_and(|open| !open.answered) {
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

    /// Who has been waiting for the shop's answer for over `span`, and for how long.
    pub fn unanswered(&self, span: Micros) -> Vec<(VisitorId, Micros)> {
        let all = self.room.presence.0.lock();
        let waits = all.1.values().filter(|open| !open.answered).map(|open| (open.id, self.now - open.since));
        waits.filter(|(_, wait)| (span..BUSY_AT_MOST).contains(wait)).take(MAX_BUSY).collect()
    }

    /// The visitors whose items must stay reserved.
    pub fn busy(&self) -> Vec<VisitorId> {
        if self.view.rules.stock.is_none() {
            return Vec::new();
        }
        self.unanswered(BUSY_AFTER).into_iter().map(|(id, _)| id).collect()
    }
}
