//! How long a visitor is told to wait before asking again.

use super::Rules;

/// What a poll interval depends on.
#[derive(Clone, Copy, Debug)]
pub enum Outlook {
    /// The turn is about this many seconds away.
    Wait(f64),
    /// There is no estimate: only a position.
    Position(u64),
    /// The room opens in this many seconds, and the turn may come at that moment.
    Opening(f64),
}

/// The longest that anyone is told to stay away: two polls can be lost before a visitor is set aside.
pub fn longest(rules: &Rules) -> f64 {
    rules.absent_after.seconds() / 3.0
}

/// The interval in seconds. `first` is for a ticket that has not yet come back; `jitter` is in `0..1`.
pub fn interval(rules: &Rules, outlook: Outlook, first: bool, jitter: f64) -> f64 {
    let within_hold = rules.hold_turn.seconds() / 2.5;
    let (wanted, mut ceiling) = match outlook {
        Outlook::Wait(wait) => (wait / 10.0, within_hold.max(wait / 4.0)),
        Outlook::Position(position) => (1.0 + position as f64 / 100.0, within_hold),
        // The interval is not aimed at the opening, so that second is like any other.
        Outlook::Opening(opens_in) => (opens_in + within_hold, within_hold.max(opens_in / 2.0)),
    };
    ceiling = ceiling.min(longest(rules));
    if first {
        ceiling = ceiling.min(rules.first_lease().seconds() / 2.5);
    }
    let spread = if first { 0.75 } else { 0.25 };
    let interval = wanted.max(1.0).min(ceiling) * (1.0 - spread * jitter);
    if ceiling >= 1.0 {
        interval.round().clamp(1.0, ceiling.floor())
    } else {
        (interval * 100.0).ceil() / 100.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::queue::SECOND;

    #[test]
    fn the_interval_grows_with_the_wait_and_is_jittered() {
        let at = |wait, jitter| interval(&Rules::default(), Outlook::Wait(wait), false, jitter);
        assert_eq!([at(2.0, 0.0), at(160.0, 0.0), at(160.0, 0.99), at(9e4, 0.0)], [1.0, 16.0, 12.0, 40.0]);
    }

    #[test]
    fn with_one_second_timeouts_polls_still_come_in_time() {
        let rules = Rules { absent_after: SECOND, hold_turn: SECOND, ..Rules::default() };
        for outlook in [Outlook::Wait(0.0), Outlook::Wait(1e4), Outlook::Position(9), Outlook::Opening(5.0)] {
            let interval = interval(&rules, outlook, false, 0.0);
            assert!(interval > 0.1 && interval < 0.4, "{outlook:?}: {interval}");
        }
    }

    #[test]
    fn the_opening_second_gets_no_more_polls_than_those_before_it() {
        use rand::{RngExt, SeedableRng, rngs::StdRng};
        let mut rng = StdRng::seed_from_u64(2);
        let mut polls = [0u32; 400];
        for _ in 0..50_000 {
            let (mut at, mut first) = (rng.random_range(0.0..200.0), true);
            while at < 300.0 {
                at += interval(&Rules::default(), Outlook::Opening(300.0 - at), first, rng.random());
                polls[at as usize] += 1;
                first = false;
            }
        }
        let usual = polls[270..298].iter().max().unwrap();
        assert!(polls[298..].iter().all(|count| *count < usual * 12 / 10), "{:?}", &polls[270..330]);
    }
}
