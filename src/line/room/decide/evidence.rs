//! What a token reveals about the store, apart from what it gets.

use super::facts::Facts;
use crate::line::model::Span;
use crate::line::store::OldToken;
use crate::line::token::{Stage, Token};

/// Nodes notice one outage at slightly different times, and their clocks differ by a round trip.
const SAME_OUTAGE: Span = Span::secs(1);

pub enum Evidence {
    /// There was a line before the store's data came into being.
    EarlierLine(OldToken),
    /// This node cannot reach the store, but others can.
    StoreIsUp,
}

pub fn evidence(facts: &Facts<'_>, token: &Token) -> Option<Evidence> {
    let view = facts.view;
    if let Some(outage) = &view.outage {
        let is_new_ticket = matches!(token.stage, Stage::Ticket(_)) && token.is_fresh();
        let is_from_store = is_new_ticket && !token.was_issued_without_store();
        let is_proof = is_from_store && token.number.time() > outage.since + SAME_OUTAGE;
        return (is_proof && !outage.is_ours_alone).then_some(Evidence::StoreIsUp);
    }
    if !facts.predates_data(token) {
        return None;
    }
    let is_live = facts.now < token.expires_at && facts.turn.end.is_none() && !view.is_reset(token.number);
    // A pass shows that there was a line, but not that any of it is still missing.
    let is_news = token.score.is_some() || !view.figures.recovery.has_begun_rebuilding();
    // Once the line has had time to come back, one old cookie would hold up newcomers for nothing.
    let matters = (is_news && facts.is_data_new(Span::ZERO)) || view.rules.stock.is_some();
    let proves_loss = view.settings.shared && !token.was_issued_without_store();
    (is_live && matters).then_some(Evidence::EarlierLine(OldToken { proves_loss }))
}
