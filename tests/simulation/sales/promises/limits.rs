//! The rate, the cap, the stock, and one purchase each.

use std::collections::BTreeMap;

use super::breach::Finding;
use super::turns::{Turn, turns};
use crate::simulation::sales::ledger::{End, Ledger, Purchase};
use crate::simulation::sales::time::{Period, Seconds};

/// Turns are offered at up to this many times the rate, to make up for those that are not taken.
const CATCHING_UP: f64 = 1.5;
/// The front of the line asks about once a second, so turns that were offered over this long can begin together.
const BUNCHING: Seconds = 2.5;
/// Of a long sale, this many moments are tried as the start of a flood.
const MOST_STARTS: usize = 100;

pub fn rate(ledger: &Ledger) -> Vec<Finding> {
    let turns: Vec<Turn> = turns(ledger).into_iter().filter(Turn::is_limited).collect();
    let mut findings = in_pauses(ledger, &turns);
    if ledger.plan.room.rate.is_none() {
        return findings;
    }
    // One who dawdles comes when they please, with a turn that was offered in good time.
    let is_prompt = |turn: &&Turn| {
        let is_own = |absence: &Period| ledger.troubles(|_| true).all(|trouble| !trouble.overlaps(*absence));
        !ledger.stays[turn.stay].absences.iter().any(is_own)
    };
    for (index, first) in turns.iter().enumerate().step_by(turns.len() / MOST_STARTS + 1) {
        let later = turns[index..].iter().filter(|turn| (turn.sale, turn.room) == (first.sale, first.room));
        findings.extend(flood(ledger, later.clone().filter(is_prompt), BUNCHING, CATCHING_UP));
        let stay = &ledger.stays[first.stay];
        if index == 0 || stay.told.is_empty() {
            let is_since = |turn: &&Turn| index == 0 || ledger.stays[turn.stay].asked_at >= stay.asked_at;
            let lead = first.period.from - stay.last_waited_at();
            findings.extend(flood(ledger, later.filter(is_since), lead.max(BUNCHING), 1.0));
        }
    }
    findings
}

/// The first time that `turns` outrun `speed` times the rate, counted from `lead` before the first of them.
fn flood<'a>(
    ledger: &Ledger,
    turns: impl Iterator<Item = &'a Turn<'a>>,
    lead: Seconds,
    speed: f64,
) -> Option<Finding> {
    let turns: Vec<&Turn> = turns.collect();
    let from = turns.first()?.period.from - lead;
    turns.iter().enumerate().find_map(|(earlier, turn)| {
        let period = Period::new(from, turn.period.from);
        let rates = ledger.reigns().filter(|(reign, _)| reign.overlaps(period));
        let (mut burst, mut steady) = (0.0_f64, 0.0);
        for (reign, rate) in rates.filter_map(|(reign, settings)| Some((reign, settings.rate?))) {
            burst = burst.max(rate.burst());
            steady += speed * rate.each_second() * reign.shared_with(period);
        }
        let (count, allowed) = (earlier + 1, (burst + steady).ceil() as usize);
        let text = || format!("{count} entered in {:.1} s, where {allowed} may", period.length() - lead);
        (count > allowed).then(|| Finding::new(period, [turns[0].stay, turn.stay], text()))
    })
}

fn in_pauses(ledger: &Ledger, turns: &[Turn]) -> Vec<Finding> {
    let in_pause = |turn: &Turn| {
        let given = Period::new(ledger.stays[turn.stay].last_waited_at(), turn.period.from);
        let is_paused = ledger.settings_in(given).all(|settings| settings.paused);
        is_paused.then(|| Finding::new(given, [turn.stay], "a turn was given in a pause"))
    };
    turns.iter().filter_map(in_pause).collect()
}

pub fn cap(ledger: &Ledger) -> Vec<Finding> {
    let turns = turns(ledger);
    let overfills = |(index, turn): (usize, &Turn)| {
        let given = Period::new(ledger.stays[turn.stay].last_waited_at(), turn.period.from);
        // Turns that are held when the cap is lowered may still be taken.
        let held_since = given.widened(ledger.plan.room.longest_hold(), 0.0);
        let cap = ledger.settings_in(held_since).map(|settings| settings.cap.unwrap_or(u64::MAX)).max()?;
        let is_inside = |other: &&Turn| {
            let is_alike = (other.sale, other.room) == (turn.sale, turn.room) && other.lane != Some("staff");
            is_alike && other.period.contains(turn.period.from)
        };
        let inside: Vec<usize> =
            turns[..=index].iter().rev().filter(is_inside).map(|turn| turn.stay).collect();
        let text = format!("{} were in the shop, under a cap of {cap}", inside.len());
        (inside.len() as u64 > cap).then(|| Finding::new(given, inside, text))
    };
    let has_cap = ledger.changes.iter().any(|change| change.settings.cap.is_some());
    turns.iter().enumerate().filter(|(_, turn)| has_cap && turn.is_limited()).filter_map(overfills).collect()
}

/// Each purchase that surely belongs to one sale, with that sale.
fn purchases(ledger: &Ledger) -> impl Iterator<Item = (usize, &Purchase)> {
    ledger.purchases.iter().filter_map(|purchase| Some((ledger.sale_in(purchase.period)?, purchase)))
}

pub fn stock(ledger: &Ledger) -> Vec<Finding> {
    let stock_at = |moment| ledger.settings_in(Period::at(moment)).filter_map(|settings| settings.stock);
    let (mut findings, mut buyers) = (Vec::new(), BTreeMap::<usize, Vec<&Purchase>>::new());
    for (sale, purchase) in purchases(ledger) {
        let buyers = buyers.entry(sale).or_default();
        buyers.retain(|earlier| !ledger.is_cancelled(earlier, purchase.period.from));
        buyers.insert(0, purchase);
        if let Some(stock) =
            stock_at(purchase.period.until).max().filter(|stock| buyers.len() as u64 > *stock)
        {
            let text = format!("{} were sold, of a stock of {stock}", buyers.len());
            findings.push(Finding::new(purchase.period, buyers.iter().map(|purchase| purchase.stay), text));
        }
    }
    for (index, stay) in ledger.stays.iter().enumerate() {
        let Some((at, End::Refused(state))) = &stay.end else { continue };
        let sold = ledger.purchases.iter().filter(|purchase| purchase.period.from <= *at).count();
        let unconfirmed = ledger.strays.iter().filter(|stray| *stray <= at).count();
        if state == "sold_out" && stock_at(*at).all(|stock| ((sold + unconfirmed) as u64) < stock) {
            findings.push(Finding::new(
                Period::at(*at),
                [index],
                format!("told `sold_out` with {sold} sold"),
            ));
        }
    }
    findings
}

pub fn one_purchase(ledger: &Ledger) -> Vec<Finding> {
    let (mut findings, mut first) = (Vec::new(), BTreeMap::new());
    for (sale, purchase) in purchases(ledger) {
        let (stay, person) = (&ledger.stays[purchase.stay], ledger.person(purchase.stay));
        let has_used_invitation = person.invitation.is_some() && stay.lane.as_deref() == person.invitation;
        // Two rooms that follow one another are two sales.
        let room =
            ledger.requests.iter().rfind(|request| request.stay == purchase.stay).map(|last| &last.room);
        let buyer = match (ledger.plan.room.logins, has_used_invitation) {
            (true, _) => ("user", stay.person),
            (_, true) => ("invitation", stay.person),
            _ => ("turn", purchase.stay),
        };
        if let Some(earlier) = first.insert((sale, room, buyer), purchase)
            && !ledger.is_cancelled(earlier, purchase.period.from)
        {
            let period = Period::new(earlier.period.from, purchase.period.until);
            findings.push(Finding::new(
                period,
                [earlier.stay, purchase.stay],
                format!("one {} bought twice", buyer.0),
            ));
        }
    }
    findings
}
