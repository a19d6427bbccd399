//! The rules of a line, with no I/O. Time is always an argument.
//!
//! ```text
//!  arrives ─► waiting ─► turn held ─► turn taken ─► done (bought, left, idle, max_session)
//!               │  ▲         │
//!       silent  ▼  │ returns ▼ never shows up
//!               set aside: the ticket still brings back its old place
//! ```

pub mod adapt;
pub mod budget;
pub mod estimate;
pub mod index;
pub mod poll;
mod rules;
pub mod traffic;
pub mod trickle;
mod visitor_id;

pub use rules::{Early, Overrides, Rate, Rules, Window};
pub use visitor_id::VisitorId;

/// A time since the Unix epoch, or a span, in microseconds. It fits a Redis score exactly.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;

/// Later than any real time, and still exact as a double.
pub const NEVER: Micros = 9_000_000_000_000_000;

/// Lottery scores are below this (September 2005), and so ahead of every timed score.
pub const DRAW_SCORES: Micros = 1 << 50;

pub fn seconds(span: Micros) -> f64 {
    span as f64 / SECOND as f64
}

pub fn micros(seconds: f64) -> Micros {
    (seconds * SECOND as f64) as Micros
}

pub fn duration(span: Micros) -> std::time::Duration {
    std::time::Duration::from_micros(span.max(0).unsigned_abs())
}

/// A span as an operator would write it: `1m 30s`.
pub fn span_text(span: Micros) -> String {
    format!("{:#}", jiff::SignedDuration::from_micros(span))
}
