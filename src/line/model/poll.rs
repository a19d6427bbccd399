//! How long a visitor is told to wait before asking again.

use super::{Rules, Span};

/// What a poll interval depends on.
#[derive(Clone, Copy, Debug)]
pub enum Outlook {
    /// The turn is about this many seconds away.
    Wait(f64),
    /// There is no estimate: only a position.
    Position(u64),
    /// The room opens in this many seconds, and the turn may come at that moment.
    Opening { opens_in: f64, crowd: u64 },
    /// The sale is over, but the operator may add stock or time. A turn would then come unannounced.
    Reopening,
}

/// At the opening everyone wants to know their place. They are told to ask at about this many a second,
/// unless they were asking faster already.
const OPENING_POLLS: f64 = 10_000.0;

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
        Outlook::Opening { opens_in, .. } => (opens_in + within_hold, within_hold.max(opens_in / 2.0)),
        Outlook::Reopening => (within_hold, within_hold),
    };
    ceiling = ceiling.min(longest(rules));
    if first {
        ceiling = ceiling.min(rules.first_lease().seconds() / 2.5);
    }
    let spread = if first { 0.75 } else { 0.25 };
    let interval = wanted.max(1.0).min(ceiling) * (1.0 - spread * jitter);
    if ceiling < 1.0 {
        return (interval * 100.0).ceil() / 100.0;
    }
    let interval = interval.round().clamp(1.0, ceiling.floor());
    match outlook {
        Outlook::Opening { opens_in, crowd } => hasten(interval, opens_in, crowd, ceiling, jitter),
        _ => interval,
    }
}

/// For a visitor whose lease lets them be `quiet`. None where that is no longer than the usual interval.
pub fn interval_when_quiet(rules: &Rules, wait: f64, quiet: Span, jitter: f64) -> Option<f64> {
    let interval = (wait / 10.0).min(quiet.seconds());
    (interval > longest(rules)).then(|| (interval * (1.0 - 0.25 * jitter)).floor())
}

/// What an overloaded node says in place of the `usual` interval. It spends the margin that is there for lost polls,
/// so a lease still covers it, and so does a held turn.
pub fn when_overloaded(rules: &Rules, usual: f64, opens_in: Option<f64>) -> f64 {
    let in_time_for_opening =
        opens_in.map_or(f64::MAX, |opens_in| opens_in + 0.9 * rules.hold_turn.seconds());
    (2.25 * usual).min(in_time_for_opening).floor().max(usual)
}

/// Left alone, the first polls after the opening are spread over a whole `round`. They are drawn towards
/// the opening as far as the crowd's size allows, and stay evenly spread.
fn hasten(interval: f64, opens_in: f64, crowd: u64, round: f64, jitter: f64) -> f64 {
    let opening = opens_in.ceil().max(1.0);
    let squeeze = (crowd as f64 / OPENING_POLLS / round).min(1.0);
    // Whole seconds would fall two into one second and three into the next, so each is given a fraction.
    let after_opening = interval - opening + (1000.0 * jitter).fract();
    interval.min(opening + (after_opening * squeeze).floor().max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::model::{MINUTE, SECOND};

    #[test]
    fn the_interval_grows_with_the_wait_and_is_jittered() {
        let at = |wait, jitter| interval(&Rules::default(), Outlook::Wait(wait), false, jitter);
        assert_eq!([at(2.0, 0.0), at(160.0, 0.0), at(160.0, 0.99), at(9e4, 0.0)], [1.0, 16.0, 12.0, 40.0]);
    }

    #[test]
    fn with_one_second_timeouts_polls_still_come_in_time() {
        let rules = Rules { absent_after: SECOND, hold_turn: SECOND, ..Rules::default() };
        let opening = Outlook::Opening { opens_in: 5.0, crowd: 9 };
        for outlook in [Outlook::Wait(0.0), Outlook::Wait(1e4), Outlook::Position(9), opening] {
            let interval = interval(&rules, outlook, false, 0.0);
            assert!(interval > 0.1 && interval < 0.4, "{outlook:?}: {interval}");
        }
    }

    #[test]
    fn an_overloaded_node_halves_the_polls_and_costs_nobody_a_lease_or_a_turn() {
        for absent_after in [2 * MINUTE, 60 * MINUTE] {
            let rules = Rules { absent_after, ..Rules::default() };
            for (wait, first) in
                (0..40).flat_map(|step| [false, true].map(|first| (1.3_f64.powi(step), first)))
            {
                let lease = if first { rules.first_lease() } else { rules.absent_after };
                let opening = Outlook::Opening { opens_in: wait, crowd: 1_000_000 };
                for (outlook, opens_in) in [(Outlook::Wait(wait), None), (opening, Some(wait))] {
                    let usual = interval(&rules, outlook, first, 0.0);
                    let told = when_overloaded(&rules, usual, opens_in);
                    assert!(told >= 2.0 * usual || opens_in.is_some(), "{outlook:?}");
                    assert!(told < lease.seconds().min(wait + rules.hold_turn.seconds()), "{outlook:?}");
                }
            }
        }
    }

    /// The polls in each second, up to each visitor's first after an opening at 300 s. It is scaled up from
    /// a sample.
    fn polls_around_an_opening(crowd: u64) -> Vec<u64> {
        use rand::{RngExt, SeedableRng, rngs::StdRng};
        let (mut rng, sample) = (StdRng::seed_from_u64(2), crowd.min(50_000));
        let mut polls = vec![0; 400];
        for _ in 0..sample {
            let (mut at, mut first) = (rng.random_range(0.0..200.0), true);
            while at < 300.0 {
                let outlook = Outlook::Opening { opens_in: 300.0 - at, crowd };
                at += interval(&Rules::default(), outlook, first, rng.random());
                polls[at as usize] += crowd / sample;
                first = false;
            }
        }
        polls
    }

    #[test]
    fn a_thousand_ask_within_a_second_of_the_opening() {
        assert_eq!(polls_around_an_opening(1000)[300], 1000);
    }

    #[test]
    fn a_hundred_thousand_ask_within_ten_seconds_and_evenly() {
        let polls = polls_around_an_opening(100_000);
        assert_eq!(polls[300..310].iter().sum::<u64>(), 100_000);
        assert!(polls.iter().all(|count| *count < 15_000), "{:?}", &polls[295..315]);
    }

    #[test]
    fn a_million_ask_no_faster_at_the_opening_than_before_it() {
        let polls = polls_around_an_opening(1_000_000);
        let usual = polls[270..298].iter().max().unwrap();
        assert!(polls[298..].iter().all(|count| *count < usual * 12 / 10), "{:?}", &polls[270..330]);
    }
}
