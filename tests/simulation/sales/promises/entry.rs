//! Who may be in the shop at all.

use std::collections::BTreeMap;

use super::breach::Finding;
use super::turns::{Turn, turns};
use crate::simulation::sales::ledger::{Ledger, SPREAD, ShopRequest};
use crate::simulation::sales::plan::{Check, Person, Settings};
use crate::simulation::sales::time::{NEVER, Period, Seconds};

/// A request takes a moment to reach the shop, and nodes' clocks differ by up to a round trip.
const MARGIN: Seconds = 0.3;
/// A node honours a turn this long before the opening, since the store's clock may be ahead of its own.
const EARLY_BY: Seconds = 0.5;

/// Why the room would not let this person in at that time, in that lane.
pub fn objection(
    settings: &Settings,
    person: &Person,
    lane: Option<&str>,
    at: Seconds,
) -> Option<&'static str> {
    let is_privileged = lane.is_some_and(|lane| lane != "last");
    let objections = [
        (is_privileged && lane != person.invitation, "in a lane with no invitation to it"),
        (lane != Some("staff") && at + EARLY_BY < settings.opening(lane), "before the opening"),
        (settings.logins && !person.has_login && lane != Some("staff"), "with no login"),
        (settings.invite_only && person.invitation.is_none(), "with no invitation"),
    ];
    objections.into_iter().find(|(applies, _)| *applies && !settings.observe).map(|(_, objection)| objection)
}

pub fn entitlement(ledger: &Ledger) -> Vec<Finding> {
    let wrong = |request: &ShopRequest| {
        let (at, person) = (request.period.from, ledger.person(request.stay));
        let objection = match request.room {
            Some(_) => {
                let object = |settings| objection(settings, person, request.lane.as_deref(), at);
                ledger.settings_in(Period::new(request.sent_at, at)).map(object).min()?
            }
            None => is_gated(ledger, at).then_some("with no turn"),
        };
        Some(Finding::new(Period::at(at), [request.stay], format!("reached {} {}", request.path, objection?)))
    };
    let is_late = |turn: &&Turn| {
        let closes_at = ledger.plan.room.closes_at.unwrap_or(NEVER);
        !turn.is_rehearsed && ledger.stays[turn.stay].last_waited_at() > closes_at + MARGIN
    };
    let late = |turn: &Turn| Finding::new(turn.period, [turn.stay], "was given a turn after the closing");
    let pages = ledger.requests.iter().filter(|request| !request.path.contains("/thanks/"));
    pages.filter_map(wrong).chain(turns(ledger).iter().filter(is_late).map(late)).collect()
}

fn is_gated(ledger: &Ledger, at: Seconds) -> bool {
    let room = &ledger.plan.room;
    let from = room.gate_from.unwrap_or(0.0).max(if ledger.plan.is_made_by_api { SPREAD } else { 0.0 });
    let until = room.gate_until.filter(|_| !ledger.plan.has_successor).unwrap_or(NEVER);
    let until = until.min(ledger.removal.map_or(NEVER, |removal| removal.from));
    // A dry run lets in with no pass whoever could not have one.
    let is_dry_run = ledger.settings_in(Period::at(at)).any(|settings| settings.observe);
    Period::new(from, until).widened(-MARGIN, -MARGIN).contains(at) && !is_dry_run
}

pub fn check(ledger: &Ledger) -> Vec<Finding> {
    let is_unchecked = |turn: &&Turn| {
        let is_exempt = turn.is_rehearsed || ledger.person(turn.stay).invitation.is_some();
        let stays = ledger.stays.iter().filter(|stay| stay.person == ledger.stays[turn.stay].person);
        !is_exempt && stays.into_iter().all(|stay| stay.checked_at.is_none())
    };
    if ledger.plan.room.check != Some(Check::Always) {
        return Vec::new();
    }
    let finding = |turn: &Turn| Finding::new(turn.period, [turn.stay], "was given a turn with no check");
    turns(ledger).iter().filter(is_unchecked).map(finding).collect()
}

pub fn hoarding(ledger: &Ledger) -> Vec<Finding> {
    let Some(allowance) = ledger.plan.room.tickets_per_address else { return Vec::new() };
    [past_allowance(ledger, allowance), holding_all_stock(ledger)].into_iter().flatten().collect()
}

/// The count starts again with each opening, so only tickets from one side of it are counted together.
fn past_allowance(ledger: &Ledger, allowance: u64) -> Vec<Finding> {
    let (mut findings, mut by_address) = (Vec::new(), BTreeMap::<_, Vec<usize>>::new());
    for (index, stay) in ledger.stays.iter().enumerate() {
        let Some(address) = ledger.person(index).shared_address else { continue };
        let joining = Period::new(stay.asked_at, stay.joined_at());
        // An invitation is one place, in whichever line it stands.
        let is_invited = ledger.person(index).invitation.is_some();
        let is_ordinary = !is_invited && stay.told.first().is_some_and(|told| told.lane.is_none());
        let mut possible = ledger.settings_in(joining);
        let (Some(settings), None, true) = (possible.next(), possible.next(), is_ordinary) else { continue };
        let Some(sale) = ledger.sale_in(joining).filter(|_| !ledger.plan.has_successor) else { continue };
        let opening = settings.opening(None);
        let tickets =
            by_address.entry((address, sale, opening.to_bits(), joining.until < opening)).or_default();
        if !joining.contains(opening)
            && tickets.iter().all(|other| ledger.stays[*other].person != stay.person)
        {
            tickets.push(index);
        }
        if tickets.len() as u64 > allowance {
            let period = Period::new(ledger.stays[tickets[0]].asked_at, joining.until);
            let text = format!("one address got {} ordinary tickets", tickets.len());
            findings.push(Finding::new(period, tickets.clone(), text));
        }
    }
    findings
}

fn holding_all_stock(ledger: &Ledger) -> Vec<Finding> {
    let Some(stock) = ledger.settings().stock.filter(|stock| *stock > 1) else { return Vec::new() };
    let last: Vec<Turn> =
        turns(ledger).into_iter().filter(|turn| turn.lane == Some("last") && turn.is_limited()).collect();
    let holds_all = |turn: &Turn| {
        let address = Some(ledger.person(turn.stay).shared_address?);
        let is_beside = |other: &&Turn| {
            ledger.person(other.stay).shared_address == address && other.period.contains(turn.period.from)
        };
        let held: Vec<usize> = last.iter().filter(is_beside).map(|other| other.stay).collect();
        let text = "one address's last tickets held all of the stock";
        (held.len() as u64 >= stock).then(|| Finding::new(Period::at(turn.period.from), held, text))
    };
    last.iter().filter_map(holds_all).collect()
}
