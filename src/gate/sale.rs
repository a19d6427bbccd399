//! The shop's answer may end a turn and report a sale. This finds out whose, and records it.

use std::sync::Arc;

use http::{HeaderMap, StatusCode};

use crate::config::values::MAX_COUNT;
use crate::queue::VisitorId;
use crate::rule::PossibleSales;
use crate::site::Entrance;
use crate::store::Purchase;
use crate::token::Token;
use crate::visitor::{Asker, headers};

/// The room and the visitor to whom a sale would belong, as things stood when the request began.
pub struct Attribution {
    pub entrance: Arc<Entrance>,
    /// A token that the request carried without needing it. An admitted request's is in its open request.
    carried_token: Option<Token>,
    had_turn: bool,
    only_reads: bool,
    /// The `done_when` rules that fit the request, whatever its answer.
    rules: PossibleSales,
}

impl Attribution {
    pub fn admitted(asker: &Asker<'_>, entrance: Arc<Entrance>, token: &Token) -> Self {
        let rules = fitting_rules(asker, &entrance, Some(token));
        Self { entrance, carried_token: None, had_turn: true, only_reads: asker.is_read_only(), rules }
    }

    /// For a request that needs no turn, but may have one.
    pub fn exempt(asker: &Asker<'_>, entrance: &Arc<Entrance>) -> Self {
        let token = asker.token(entrance).ok();
        Self {
            entrance: entrance.clone(),
            had_turn: has_turn(entrance, token.as_ref()),
            only_reads: asker.is_read_only(),
            rules: fitting_rules(asker, entrance, token.as_ref()),
            carried_token: token,
        }
    }

    /// A purchase may be confirmed on a page that no room covers. If the host has several rooms, it
    /// belongs to one with a rule that fits, and then to the one whose token was renewed last.
    pub fn uncovered(asker: &Asker<'_>) -> Option<Self> {
        let mut candidates: Vec<Self> =
            asker.site.rooms_on(asker.hosts()).map(|entrance| Self::exempt(asker, entrance)).collect();
        if asker.site.only_room_on(asker.hosts()).is_none() {
            candidates.retain(|candidate| candidate.carried_token.is_some() || candidate.fits_a_rule());
        }
        candidates.into_iter().max_by_key(|candidate| {
            let renewed_at = candidate.carried_token.as_ref().map(|token| token.reported_at);
            (candidate.fits_a_rule(), renewed_at)
        })
    }

    fn fits_a_rule(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Whether the answer matters even if the visitor does not wait for it.
    pub fn may_sell(&self) -> bool {
        let has_stock = || self.entrance.room.snapshot().view.rules.stock.is_some();
        !self.only_reads || self.fits_a_rule() || has_stock()
    }

    /// Ends the turn and records the sale, if `Ropeline-Done` has `reported` one or a rule fits the status.
    pub fn settle(
        &self,
        admitted: Option<&Token>,
        reported: Option<u64>,
        status: StatusCode,
        headers: &HeaderMap,
    ) {
        let entrance = &self.entrance;
        let Some(items) = reported.or_else(|| Some(self.rules.judge(status, headers)?.items)) else { return };
        let token = admitted.or(self.carried_token.as_ref());
        let receipt = match token {
            // A confirmation page may be loaded twice at once. With one receipt, that is one sale.
            Some(token) if reported.is_none() && self.only_reads => {
                VisitorId::hashed(&format!("{:?} {}", token.id, token.number.time().as_micros()))
            }
            _ => VisitorId::random(),
        };
        let sale = (items > 0).then(|| Purchase {
            receipt,
            items,
            user: token.and_then(|token| token.user.clone()),
        });
        match token {
            Some(token) if self.had_turn => entrance.room.finish(token, sale),
            Some(token) => entrance.room.record_sale(token.id, sale),
            None => entrance.room.record_sale(receipt, sale),
        }
    }
}

fn has_turn(entrance: &Entrance, token: Option<&Token>) -> bool {
    token.is_some_and(|token| entrance.room.has_turn(token))
}

fn fitting_rules(asker: &Asker<'_>, entrance: &Entrance, token: Option<&Token>) -> PossibleSales {
    let sales = entrance.config.possible_sales(&asker.target());
    // A confirmation page may be loaded again once the turn is over. That sells nothing.
    let can_sell = || !asker.is_read_only() || has_turn(entrance, token);
    if sales.is_empty() || can_sell() { sales } else { PossibleSales::default() }
}

/// Reads `Ropeline-Done`, and takes it out of the response.
pub fn take_reported_items(response: &mut HeaderMap) -> Option<u64> {
    let value = response.remove(headers::DONE)?;
    match value.to_str().unwrap_or_default().trim().parse() {
        Ok(items) if items <= MAX_COUNT => Some(items),
        _ => {
            tracing::warn!(
                ?value,
                "Ropeline-Done must be the number of items sold. The turn is ended, and no sale is counted"
            );
            Some(0)
        }
    }
}

/// For an answer that belongs to no room.
pub fn warn_of_unrecorded(reported: Option<u64>) {
    if let Some(items @ 1..) = reported {
        tracing::warn!(
            items,
            "a sale is not recorded, since no room covers its path. Add the path to a room's `paths` and `bypass`"
        );
    }
}
