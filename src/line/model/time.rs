//! Spans and instants, in microseconds. Each fits a Redis score exactly.

use std::fmt;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub const MILLISECOND: Span = Span::millis(1);
pub const SECOND: Span = Span::secs(1);
pub const MINUTE: Span = Span::minutes(1);

/// A length of time. It is negative when it runs backwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span(i64);

impl Span {
    pub const ZERO: Self = Self(0);

    pub const fn micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn millis(millis: i64) -> Self {
        Self(millis * 1_000)
    }

    pub const fn secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000))
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::secs(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours * 60)
    }

    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * 1e6) as i64)
    }

    pub const fn as_micros(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// Zero if the span is negative.
    pub fn duration(self) -> Duration {
        Duration::from_micros(self.0.max(0).unsigned_abs())
    }

    pub fn whole_seconds(self) -> Self {
        Self::from_seconds(self.seconds().round())
    }

    pub fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// How many times `other` fits in.
    pub fn ratio(self, other: Self) -> f64 {
        self.0 as f64 / other.0 as f64
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(i64::MAX))
    }
}

/// As an operator would write it: `1m 30s`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::from_micros(self.0))
    }
}

impl Mul<i64> for Span {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Mul<Span> for i64 {
    type Output = Span;

    fn mul(self, span: Span) -> Span {
        span * self
    }
}

impl Div<i64> for Span {
    type Output = Self;

    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}

/// A time of day, from the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(i64);

impl Timestamp {
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// This machine's time. A room uses its own clock instead, which follows its store's.
    pub fn of_system() -> Self {
        Self(crate::line::machine::micros_now())
    }

    pub const fn as_micros(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        Span(self.0).seconds()
    }

    /// For showing it. None if it is thousands of years away.
    pub fn calendar(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_microsecond(self.0).ok()
    }

    /// As JSON has it: `2027-03-01T01:00:00Z`.
    pub fn rfc3339(self) -> String {
        self.calendar().map(|time| time.to_string()).unwrap_or_default()
    }

    /// As a sentence has it: `2027-03-01 01:00:00 UTC`.
    pub fn in_words(self) -> String {
        self.calendar().map(|time| time.strftime("%F %T UTC").to_string()).unwrap_or_default()
    }
}

/// From one time until just before another. An end that is missing is open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Period {
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn is_always(self) -> bool {
        self == Self::default()
    }

    pub fn has_ended(self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub fn contains(self, now: Timestamp) -> bool {
        self.from.is_none_or(|from| from <= now) && !self.has_ended(now)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let ends_before = |first: Self, second: Self| second.from.is_some_and(|from| first.has_ended(from));
        !ends_before(self, other) && !ends_before(other, self)
    }
}

/// A time on a store's own clock, which stands still during an outage. Deadlines and the budget run
/// on it, so that an outage costs nobody anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Uptime(i64);

impl Uptime {
    /// The latest that a score in Redis holds exactly.
    pub const NEVER: Self = Self(1 << 53);

    /// `stalled` is the length of all outages so far.
    pub fn at(time: Timestamp, stalled: Span) -> Self {
        Self((time - stalled).0)
    }

    /// When this will be, if there is no further outage.
    pub fn time_of_day(self, stalled: Span) -> Timestamp {
        Timestamp(self.0) + stalled
    }

    pub fn whole_milliseconds(self) -> Self {
        Self(self.0 - self.0 % 1_000)
    }
}

macro_rules! moved_by_spans {
    ($($quantity:ident),*) => {$(
        impl Add<Span> for $quantity {
            type Output = Self;

            fn add(self, span: Span) -> Self {
                Self(self.0.saturating_add(span.0))
            }
        }

        impl AddAssign<Span> for $quantity {
            fn add_assign(&mut self, span: Span) {
                *self = *self + span;
            }
        }

        impl Sub<Span> for $quantity {
            type Output = Self;

            fn sub(self, span: Span) -> Self {
                Self(self.0.saturating_sub(span.0))
            }
        }
    )*};
}

moved_by_spans!(Span, Timestamp, Uptime);

impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

impl Sub for Uptime {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}
