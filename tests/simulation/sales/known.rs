//! The one list of what the gateway is known to get wrong. Each line is asserted to fail still, so whoever mends
//! a fault removes its line, and the seeds that it covered are then judged in full.

use super::ledger::{Ledger, Purchase, SPREAD, Trouble};
use super::plan::{Event, Selling, StoreKind};
use super::promises::Promise::{self, *};
use super::promises::{Breach, TOO_GOOD, TOO_GOOD_BY_ONE, TOO_MANY};
use super::time::Period;

pub struct Known {
    /// The scenario that shows it, or `seed N`.
    pub witness: &'static str,
    /// What the witness breaks, and so what a drawn sale may.
    pub breaks: &'static [Promise],
    /// Whether a breach of one of those may come from this fault.
    pub explains: fn(&Ledger, &Breach) -> bool,
}

pub const KNOWN: &[Known] = &[
    // An order counts only once its thank-you page is loaded.
    Known {
        witness: "buyer_skips_the_redirect",
        breaks: &[Stock, OnePurchase, Feed, Report],
        explains: concerns_an_unseen_order,
    },
    // A room that has been removed takes no report, and sees no thank-you page.
    Known {
        witness: "room_is_removed_before_a_sale_is_reported",
        breaks: &[Feed],
        explains: is_told_after_a_removal,
    },
    // While a line is handed over, positions stand still. `waiting`, and the lanes ahead, count only those who are back.
    Known { witness: "one_room_follows_another", breaks: &[Position], explains: is_stale_in_a_handover },
    // While a line is rebuilt, a ticket is told the best position that it ever had, though someone may have come back.
    Known { witness: "seed 1671", breaks: &[Position], explains: is_one_off_after_a_loss },
    // After a failover, a turn may be counted twice as `entered`.
    Known { witness: "seed 728", breaks: &[Report], explains: has_extra_turns_after_failover },
    // Turns that are being held when the opening is put off stay out of the line until they lapse.
    Known { witness: "seed 516", breaks: &[Position], explains: follows_a_postponement },
    // Nobody notices the kill of the only node on Redis, so the report lists no gap for its last counts.
    Known { witness: "seed 2565", breaks: &[Report], explains: lacks_requests_of_a_lone_node },
    // No node notices a failover that loses nothing but counts, so the report lists no gap.
    Known {
        witness: "failover_loses_only_counts",
        breaks: &[Report],
        explains: lacks_requests_after_failover,
    },
];

pub fn explains(ledger: &Ledger, breach: &Breach) -> bool {
    KNOWN.iter().any(|known| known.breaks.contains(&breach.promise) && (known.explains)(ledger, breach))
}

fn concerns_an_unseen_order(ledger: &Ledger, Breach { promise, finding }: &Breach) -> bool {
    let is_unseen = |purchase: &&Purchase| {
        let thanks = format!("/shop/thanks/{}", purchase.name);
        ledger.requests.iter().all(|request| request.path != thanks || request.room.is_none())
    };
    let is_concerned = |purchase: &Purchase| match promise {
        Report => finding.text.contains("/sold"),
        _ => finding.stays.contains(&purchase.stay),
    };
    ledger.plan.room.selling == Selling::ThankYouPage
        && ledger.purchases.iter().filter(is_unseen).any(is_concerned)
}

fn is_told_after_a_removal(ledger: &Ledger, breach: &Breach) -> bool {
    let is_told_apart = matches!(ledger.plan.room.selling, Selling::ThankYouPage | Selling::Reports { .. });
    let is_later = ledger.removal.is_some_and(|removal| removal.from <= breach.finding.period.until);
    is_told_apart && is_later && !breach.finding.stays.is_empty()
}

fn is_stale_in_a_handover(ledger: &Ledger, Breach { finding, .. }: &Breach) -> bool {
    let room = &ledger.plan.room;
    let handover = room.gate_until.filter(|_| ledger.plan.has_successor);
    let is_during = |from: f64| Period::new(from - 1.0, from + room.lease()).overlaps(finding.period);
    let is_far_too_good = finding.text.contains(TOO_GOOD) && !finding.text.contains(TOO_GOOD_BY_ONE);
    let has_one_line = room.lanes.is_empty() && room.tickets_per_address.is_none();
    handover.is_some_and(is_during) && !(is_far_too_good && has_one_line)
}

fn is_one_off_after_a_loss(ledger: &Ledger, Breach { finding, .. }: &Breach) -> bool {
    let mut losses = ledger.troubles(|trouble| trouble == Trouble::DataLoss);
    finding.text.contains(TOO_GOOD_BY_ONE)
        && losses.any(|loss| loss.widened(0.0, ledger.plan.room.lease()).overlaps(finding.period))
}

fn has_extra_turns_after_failover(ledger: &Ledger, Breach { finding, .. }: &Breach) -> bool {
    has_failover(ledger) && finding.text.contains("/entered") && finding.text.contains(TOO_MANY)
}

fn has_failover(ledger: &Ledger) -> bool {
    ledger.plan.has_event(|event| matches!(event, Event::Failover(_)))
}

fn follows_a_postponement(ledger: &Ledger, breach: &Breach) -> bool {
    ledger.changes.windows(2).any(|pair| {
        let (old, new, made) = (&pair[0].settings, &pair[1].settings, pair[1].made);
        let is_put_off = old.opens_at != new.opens_at && old.opening(None) < made.until + SPREAD;
        is_put_off && made.widened(SPREAD, old.hold_turn).overlaps(breach.finding.period)
    })
}

fn lacks_requests_of_a_lone_node(ledger: &Ledger, breach: &Breach) -> bool {
    let is_alone = ledger.plan.nodes == 1 && ledger.plan.store != StoreKind::Embedded;
    let was_killed = ledger.plan.has_event(|event| matches!(event, Event::Kill(..)));
    is_alone && was_killed && breach.finding.text.contains("/shop/requests")
}

fn lacks_requests_after_failover(ledger: &Ledger, breach: &Breach) -> bool {
    has_failover(ledger) && breach.finding.text.contains("/shop/requests")
}
