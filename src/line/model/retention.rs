//! How long a spent ticket must be remembered: until no copy of it can be in date.
//! `store/redis/lua/trim.lua` does the same.
//!
//! A ticket for a sale next month lasts a month, so the longest lifetime so far is a safe answer. It
//! would also stay the answer for ever. So lifetimes are kept for two generations, and the older is
//! dropped once every ticket that was signed in it has expired.

use serde::{Deserialize, Serialize};

use super::{Span, Timestamp};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// The longest in both generations.
    lifetime: Span,
    /// The longest in the newer one.
    newer_lifetime: Span,
    /// When the last ticket of the older one expires.
    older_until: Timestamp,
    /// When the last ticket of all expires.
    all_until: Timestamp,
}

impl Retention {
    /// `expires_at` is that of the longest-lived ticket that some node has signed.
    pub fn note(&mut self, expires_at: Option<Timestamp>, now: Timestamp) {
        if now >= self.older_until {
            self.lifetime = std::mem::take(&mut self.newer_lifetime);
            self.older_until = self.all_until;
        }
        if let Some(expires_at) = expires_at {
            self.lifetime = self.lifetime.max(expires_at - now);
            self.newer_lifetime = self.newer_lifetime.max(expires_at - now);
            self.all_until = self.all_until.max(expires_at);
        }
    }

    pub fn lifetime(&self) -> Span {
        self.lifetime
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::model::MINUTE;

    #[test]
    fn one_long_ticket_counts_while_it_lasts_and_not_much_longer() {
        let (start, month, usual) = (Timestamp::default(), Span::hours(30 * 24), 30 * MINUTE);
        let mut retention = Retention::default();
        for minute in 0..31 * 24 * 60 {
            let now = start + minute * MINUTE;
            retention.note(Some((start + month).max(now + usual)), now);
            if now < start + month {
                assert!(retention.lifetime() >= now - start, "its record was dropped at minute {minute}");
            } else if now > start + month + 3 * usual {
                assert_eq!(retention.lifetime(), usual);
            }
        }
    }
}
