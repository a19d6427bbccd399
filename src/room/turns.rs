//! The turns that have lately begun or ended, on any node. With it, a pass is checked in memory.

use foldhash::HashMap;

use crate::queue::{Micros, VisitorId};
use crate::store::{Event, Happened};
use crate::token::Token;

/// Past this, the older half is forgotten, and tokens that old are checked with the store.
const MAX_RECORDS: usize = 400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Live {
    Offered,
    Taken(Micros),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct End {
    /// Tokens numbered up to this are spent.
    pub at: Micros,
    pub graced: bool,
}

/// A user keeps one id, so one record can hold the end of a turn and the start of the next.
#[derive(Clone, Copy, Debug, Default)]
struct Record {
    live: Option<Live>,
    end: Option<End>,
    noted_at: Micros,
}

/// What is known of one token's turn.
pub struct Recalled {
    pub live: Option<Live>,
    pub end: Option<End>,
    /// When this node last heard of the turn.
    pub noted_at: Micros,
    /// The token is older than this node's memory.
    pub forgotten: bool,
}

#[derive(Debug, Default)]
pub struct Turns {
    records: HashMap<VisitorId, Record>,
    horizon: Micros,
}

impl Turns {
    pub fn recall(&self, token: &Token) -> Recalled {
        let record = self.records.get(&token.id).copied().unwrap_or_default();
        let end = record.end.filter(|end| token.number <= end.at);
        Recalled {
            live: record.live,
            end,
            noted_at: record.noted_at,
            forgotten: token.reported_at < self.horizon,
        }
    }

    pub fn taken_at(&self, id: VisitorId) -> Option<Micros> {
        match self.records.get(&id)?.live? {
            Live::Taken(at) => Some(at),
            Live::Offered => None,
        }
    }

    fn record(&mut self, id: VisitorId, now: Micros) -> &mut Record {
        if self.records.len() >= MAX_RECORDS {
            let oldest = self.records.values().map(|record| record.noted_at).min().unwrap_or(now);
            self.forget_before(oldest.midpoint(now) + 1);
        }
        let record = self.records.entry(id).or_default();
        record.noted_at = record.noted_at.max(now);
        record
    }

    pub fn take(&mut self, id: VisitorId, at: Micros, now: Micros) {
        let record = self.record(id, now);
        if record.end.is_none_or(|end| end.at < at) {
            record.live = Some(Live::Taken(at));
        }
    }

    pub fn end(&mut self, id: VisitorId, at: Micros, graced: bool, now: Micros) {
        let record = self.record(id, now);
        record.live = record.live.filter(|live| matches!(live, Live::Taken(taken_at) if *taken_at > at));
        if record.end.is_none_or(|end| end.at < at) {
            record.end = Some(End { at, graced });
        }
    }

    pub fn follow(&mut self, Event(logged_at, happened, id, at): Event) {
        match happened {
            Happened::Offered => self.record(id, logged_at).live = Some(Live::Offered),
            Happened::Taken => self.take(id, at, logged_at),
            Happened::Missed => self.record(id, logged_at).live = None,
            Happened::Done | Happened::Ended => self.end(id, at, happened == Happened::Done, logged_at),
        }
    }

    pub fn forget_before(&mut self, horizon: Micros) {
        self.horizon = self.horizon.max(horizon);
        self.records.retain(|_, record| record.noted_at >= horizon);
    }

    /// A reset ends every turn, and its time alone voids their tokens.
    pub fn reset(&mut self, at: Micros) {
        self.records.retain(|_, record| record.noted_at > at);
    }

    pub fn all(&self) -> impl Iterator<Item = (VisitorId, Option<Live>, Option<End>)> {
        self.records.iter().map(|(id, record)| (*id, record.live, record.end))
    }
}
