//! Three nodes, Sentinel and 20,000 visitors, with node kills, a failover, a freeze and a wipe.

use crate::fleet::{FLAPPING, FREEZE, Fleet, KILLS, Network};
use crate::rig::{percentile, seconds_until};
use crate::support::gateway::Gateway;
use crate::support::pause;
use crate::support::shop::Shop;
use crate::visitors::{SecondTurn, Tally, Visitors};

const VISITORS: usize = 20_000;
const RATE: f64 = 125.0;
const ARRIVAL_SECONDS: f64 = 110.0;
/// A sound run is over in about 190 s.
const LAST_SECOND: f64 = 240.0;
/// After a fault, the fleet has this long to reach Redis, and as long again to move the line.
const RECOVERY_SECONDS: f64 = 9.0;
/// Entries lag behind turns by a poll, so the rate is not judged this soon after a start or an outage.
const SETTLING_SECONDS: f64 = 5.0;
const MOST_SECOND_TURNS: usize = 20;

struct Outage {
    name: &'static str,
    from: f64,
    to: f64,
    recovered: bool,
}

impl Outage {
    /// Lasts until Redis is back, and has offered a second's worth of turns.
    async fn ending(name: &'static str, from: f64, visitors: &Visitors, node: &Gateway) -> Self {
        let (over_at, offered) =
            (visitors.now(), async || node.room().await["now"]["totals"]["offered"].as_f64().unwrap());
        let back = seconds_until(RECOVERY_SECONDS, async || node.room().await["store_up"] == true).await;
        // Those who entered without Redis are counted first, and do not show that the line moves.
        pause(1.0).await;
        let before = offered().await;
        let moved = seconds_until(RECOVERY_SECONDS, async || offered().await >= before + RATE).await;
        let to = visitors.now();
        match back.zip(moved) {
            Some((back, _)) => println!(
                "After the {name}, Redis was back in {back:.1} s, and had offered a second's worth of turns by {:.1} s",
                to - over_at
            ),
            None => println!("After the {name}, the line was not moving within {:.0} s", to - over_at),
        }
        Self { name, from, to, recovered: back.and(moved).is_some() }
    }

    fn surrounds(&self, turn: &SecondTurn) -> bool {
        turn.first_ended.at < self.to && turn.given.at > self.from
    }
}

/// A killed node takes with it the ends of turns that it had yet to send to Redis.
fn ended_just_before_a_kill(turn: &SecondTurn, nodes: &[Gateway]) -> bool {
    let ended = &turn.first_ended;
    KILLS.iter().any(|&(second, node)| ended.node == nodes[node].url() && (ended.at - second).abs() < 0.5)
}

pub async fn run(network: Network) {
    let shop = Shop::start().await;
    let fleet =
        Fleet::start(network, &shop.url, &format!("[rooms.shop]\nadmit = {RATE}\nevery = '1s'")).await;
    let visitors = Visitors::of("shop", &fleet.nodes);
    let visits = visitors.arrive(VISITORS, ARRIVAL_SECONDS, Visitors::shop);
    let flapping = (network == Network::Far).then(|| fleet.nodes[FLAPPING].url());
    fleet.start_flapping(&visitors).await;
    let mut outages = Vec::new();
    let note =
        async |name, from, node: &Gateway| outages.push(Outage::ending(name, from, &visitors, node).await);
    let fleet = fleet.break_things(&visitors, note).await;
    let unfinished = visitors.drain(visits, LAST_SECOND).await;

    let (tally, seconds) = (visitors.tally(), visitors.now());
    println!(
        "{} entered in {seconds:.0} s; places lost: {}; visits that had not ended: {unfinished}",
        tally.entries.len(),
        tally.lost
    );
    println!(
        "Shoppers' requests that failed: {}; the slowest answer took {:.2} s",
        tally.shoppers_failed, tally.slowest
    );
    let unexplained = report_second_turns(&tally, &outages, &fleet.nodes, flapping.as_deref());
    report_order(&tally);
    let calm_rate = report_rates(&tally, &outages, seconds);

    assert_eq!((tally.lost, unfinished, tally.shoppers_failed), (0, 0, 0), "lost, unfinished and failed");
    assert!(outages.iter().all(|outage| outage.recovered), "the line was slow to move again");
    assert!((calm_rate / RATE - 1.0).abs() < 0.05, "the rate did not hold outside the outages");
    assert_eq!(unexplained, 0, "second turns that no fault explains");
    assert!(tally.second_turns.len() < MOST_SECOND_TURNS, "too many second turns");
}

/// Returns how many no fault explains.
fn report_second_turns(
    tally: &Tally,
    outages: &[Outage],
    nodes: &[Gateway],
    flapping: Option<&str>,
) -> usize {
    let turns = &tally.second_turns;
    let cause = |turn: &SecondTurn| match outages.iter().find(|outage| outage.surrounds(turn)) {
        Some(outage) => Some(outage.name),
        None => ended_just_before_a_kill(turn, nodes).then_some("kills"),
    };
    let count = |name| turns.iter().filter(|turn| cause(turn) == name).count();
    let around =
        outages.iter().map(|outage| format!("{} around the {}, ", count(Some(outage.name)), outage.name));
    println!(
        "Second turns: {} in all; {}{} around the kills, and {} otherwise",
        turns.len(),
        String::from_iter(around),
        count(Some("kills")),
        count(None)
    );

    let given_there = |turn: &SecondTurn| Some(turn.given.node.as_str()) == flapping;
    let ended_there = |turn: &SecondTurn| Some(turn.first_ended.node.as_str()) == flapping;
    if flapping.is_some() {
        println!(
            "Of all those, the flapping node gave {}, and the others gave {} after a turn that had ended on it",
            turns.iter().filter(|turn| given_there(turn)).count(),
            turns.iter().filter(|turn| !given_there(turn) && ended_there(turn)).count()
        );
    }
    let unexplained =
        turns.iter().filter(|turn| cause(turn).is_none() && !given_there(turn) && !ended_there(turn));
    let unexplained = Vec::from_iter(unexplained);
    for SecondTurn { first_ended, given } in &unexplained {
        println!(
            "No fault explains a turn that ended at {:.2} s on {}, and was given again at {:.2} s on {}",
            first_ended.at, first_ended.node, given.at, given.node
        );
    }
    unexplained.len()
}

fn report_order(tally: &Tally) {
    let mut from_the_back = Vec::from_iter(&tally.entries);
    from_the_back.sort_by_key(|entry| std::cmp::Reverse(entry.ticket_number));
    let (mut first_behind, mut overtaken) = (f64::MAX, Vec::new());
    for entry in from_the_back {
        first_behind = first_behind.min(entry.at);
        overtaken.push(entry.at - first_behind);
    }
    let [median, p99, worst] = [50, 99, 100].map(|percent| percentile(&overtaken, percent));
    println!(
        "Entered after someone with a later ticket by: {median:.1} s at the median, {p99:.1} s at p99, {worst:.1} s at worst"
    );
}

/// Returns the rate outside the outages, while there was a line.
fn report_rates(tally: &Tally, outages: &[Outage], seconds: f64) -> f64 {
    let line_ended = match tally.entries.get(VISITORS - (SETTLING_SECONDS * RATE) as usize) {
        Some(one_of_the_last) => one_of_the_last.at,
        None => seconds,
    };
    let is_calm = |second: &f64| {
        !outages.iter().any(|outage| (outage.from..outage.to + SETTLING_SECONDS).contains(second))
    };
    let calm: Vec<f64> =
        (SETTLING_SECONDS as u32..line_ended as u32).map(f64::from).filter(is_calm).collect();
    let calm_rate =
        calm.iter().map(|second| tally.entry_rate(*second, second + 1.0)).sum::<f64>() / calm.len() as f64;
    let peak = |length: f64| {
        (2..seconds as u32)
            .map(f64::from)
            .map(|from| tally.entry_rate(from, from + length))
            .fold(0.0, f64::max)
    };
    println!(
        "Entries a second, of {RATE}: {calm_rate:.1} in the {} s outside the outages; {:.0} in the freeze; \
         at the peak {:.0} over 1 s and {:.0} over 10 s",
        calm.len(),
        tally.entry_rate(FREEZE.0, FREEZE.1),
        peak(1.0),
        peak(10.0)
    );
    calm_rate
}
