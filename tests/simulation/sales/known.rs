//! The one list of what the gateway is known to get wrong. Each line is asserted to fail still, so whoever mends
//! a fault removes its line, and the seeds that it covered are then judged in full.

use super::ledger::{Ledger, Purchase};
use super::plan::Selling;
use super::promises::Breach;
use super::promises::Promise::{self, *};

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
