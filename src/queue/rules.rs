//! A room's limits and timeouts, and the values that follow from them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{MILLISECOND, MINUTE, Micros, SECOND, span_text};

/// What arriving before `opens_at` gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Early {
    Lottery,
    Fifo,
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Before,
    Open,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Rules {
    pub admit: Option<u64>,
    pub every: Option<Micros>,
    pub batch: bool,
    pub burst: Option<u64>,
    pub max_active: Option<u64>,
    pub max_waiting: u64,
    pub absent_after: Micros,
    pub hold_turn: Micros,
    pub keep_place: Micros,
    pub idle_timeout: Micros,
    pub max_session: Option<Micros>,
    pub done_grace: Micros,
    pub opens_at: Option<Micros>,
    pub closes_at: Option<Micros>,
    pub early: Early,
    pub stock: Option<u64>,
    pub waiting_per_item: Option<u64>,
    pub identity: bool,
    pub adapts: bool,
    pub paused: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            admit: None,
            every: None,
            batch: false,
            burst: None,
            max_active: None,
            max_waiting: 5_000_000,
            absent_after: 2 * MINUTE,
            hold_turn: MINUTE,
            keep_place: 30 * MINUTE,
            idle_timeout: 10 * MINUTE,
            max_session: None,
            done_grace: MINUTE,
            opens_at: None,
            closes_at: None,
            early: Early::Lottery,
            stock: None,
            waiting_per_item: None,
            identity: false,
            adapts: false,
            paused: false,
        }
    }
}

/// What an operator has changed while the room runs. It is kept in the store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub admit: Option<u64>,
    pub every: Option<Micros>,
    pub max_active: Option<u64>,
    pub stock: Option<u64>,
    pub paused: Option<bool>,
    pub message: Option<String>,
}

impl Overrides {
    /// The name and value of each that is set.
    pub fn listed(&self) -> Vec<(&'static str, String)> {
        let all = [
            ("admit", self.admit.map(|admit| admit.to_string())),
            ("every", self.every.map(span_text)),
            ("max_active", self.max_active.map(|cap| cap.to_string())),
            ("stock", self.stock.map(|stock| stock.to_string())),
            ("paused", self.paused.map(|paused| paused.to_string())),
            ("message", self.message.as_ref().map(|message| format!("{message:?}"))),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl fmt::Display for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed: Vec<String> =
            self.listed().iter().map(|(name, value)| format!("{name} = {value}")).collect();
        f.write_str(&if listed.is_empty() { "none".into() } else { listed.join(", ") })
    }
}

/// M visitors every N, as the budget counts them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub admit: f64,
    pub every: Micros,
    pub burst: f64,
    pub batch: bool,
}

impl Rate {
    /// How many visitors `span` is worth.
    pub fn over(&self, span: Micros) -> f64 {
        self.admit * span as f64 / self.every as f64
    }

    /// How long `visitors` take to enter.
    pub fn time_for(&self, visitors: f64) -> Micros {
        (visitors * self.every as f64 / self.admit) as Micros
    }
}

impl Rules {
    /// Without it, an open tab could hold an item for ever.
    pub const STOCK_MAX_SESSION: Micros = 30 * MINUTE;

    pub fn overridden(&self, overrides: &Overrides) -> Self {
        let stock = overrides.stock.or(self.stock);
        Self {
            admit: overrides.admit.or(self.admit),
            every: overrides.every.or(self.every),
            max_active: overrides.max_active.or(self.max_active),
            max_session: self.max_session.or(stock.map(|_| Self::STOCK_MAX_SESSION)),
            paused: overrides.paused.unwrap_or(self.paused),
            stock,
            ..self.clone()
        }
    }

    /// The rate in force. `adapted` is what the shop's health allows, or 0 if it sets no limit.
    pub fn rate(&self, adapted: f64) -> Option<Rate> {
        let (mut admit, every) = (self.admit? as f64, self.every?);
        if self.adapts && adapted > 0.0 {
            admit = admit.min(adapted.floor());
        }
        let seconds_worth = (admit * SECOND as f64 / every as f64).floor().max(1.0);
        let burst = if self.batch { admit } else { self.burst.map_or(seconds_worth, |burst| burst as f64) };
        Some(Rate { admit, every, burst, batch: self.batch })
    }

    pub fn window(&self, now: Micros) -> Window {
        if self.opens_at.is_some_and(|opens_at| now < opens_at) {
            Window::Before
        } else if self.closes_at.is_some_and(|closes_at| now >= closes_at) {
            Window::Closed
        } else {
            Window::Open
        }
    }

    pub fn unsold(&self, sold: u64) -> Option<u64> {
        self.stock.map(|stock| stock.saturating_sub(sold))
    }

    /// How many may be in line at `now`.
    pub fn line_limit(&self, now: Micros, sold: u64) -> u64 {
        match (self.window(now), self.unsold(sold), self.waiting_per_item) {
            (Window::Open, Some(unsold), Some(each)) => self.max_waiting.min(unsold.saturating_mul(each)),
            _ => self.max_waiting,
        }
    }

    /// A ticket this old is signed again, and the store hears of it.
    pub fn renew_ticket_after(&self) -> Micros {
        self.absent_after / 8
    }

    /// Polls between renewals go unreported, so a lease covers them too.
    pub fn ticket_lease(&self) -> Micros {
        self.absent_after + self.renew_ticket_after()
    }

    /// The lease of a ticket that has not yet come back once. It is short, for clients that keep no cookie.
    pub fn first_lease(&self) -> Micros {
        self.absent_after.min(self.hold_turn) - self.slack()
    }

    pub fn renew_pass_after(&self) -> Micros {
        self.idle_timeout / 10
    }

    /// When a pass renewed at `now` ends, for a turn taken at `taken_at`.
    pub fn pass_end(&self, taken_at: Micros, now: Micros) -> Micros {
        self.session_end(taken_at).min(now + self.idle_timeout + self.renew_pass_after())
    }

    pub fn session_end(&self, taken_at: Micros) -> Micros {
        self.max_session.map_or(super::NEVER, |max_session| taken_at + max_session)
    }

    /// A turn outlasts its pass by this much, so that a renewal reaches the store in time.
    pub fn slack(&self) -> Micros {
        (self.hold_turn.min(self.absent_after) / 8).min(500 * MILLISECOND)
    }

    /// How long the end of a turn must be remembered: until no pass for it can be in date.
    pub fn turn_memory(&self) -> Micros {
        self.hold_turn.max(self.idle_timeout + self.renew_pass_after()) + self.done_grace + 5 * SECOND
    }
}
