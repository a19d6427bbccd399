//! What a token reveals about the store, apart from what it gets.

use super::facts::Facts;
use super::ticket::longest_silence;
use crate::line::model::{Span, poll};
use crate::line::store::OldToken;
use crate::line::token::{Stage, Token};

/// Nodes notice one outage at slightly different times, and their clocks differ by a round trip.
const SAME_OUTAGE: Span = Span::secs(2);

pub enum Evidence {
    /// There was a line before the store's data came into being.
    EarlierLine(OldToken),
    /// This node cannot reach the store, but others can.
    StoreIsUp,
}

pub fn evidence(facts: &Facts<'_>, token: &Token) -> Option<Evidence> {
    let view = facts.view;
    if let Some(outage) = &view.outage {
        // Only a node that reaches the store moves a ticket's time of last contact.
        let is_from_store = matches!(token.stage, Stage::Ticket(_)) && !token.was_issued_without_store();
        let is_proof = is_from_store && token.reported_at > outage.since + SAME_OUTAGE;
        return (is_proof && !outage.is_proven_ours).then_some(Evidence::StoreIsUp);
    }
    let born = view.born().filter(|_| facts.predates_data(token))?;
    let is_live = facts.now < token.expires_at && facts.turn.end.is_none() && !view.is_reset(token.number);
    // A pass shows that there was a line, but not that any of it is still missing.
    let is_ticket = matches!(token.stage, Stage::Ticket(_));
    let is_news = is_ticket || !view.figures.recovery.has_begun_rebuilding();
    // Once the line has had time to come back, one old cookie would hold up newcomers for nothing.
    let silence = longest_silence(facts, token);
    let matters = (is_news && facts.is_data_new(silence)) || view.rules.stock.is_some();
    let may_have_sold = !is_ticket || view.had_opened_by(born);
    let proves_loss = may_have_sold && !token.was_issued_without_store();
    let round = match is_ticket && view.rules.is_contested() {
        true => silence.max(Span::from_seconds(poll::longest(&view.rules))),
        false => silence,
    };
    (is_live && matters).then_some(Evidence::EarlierLine(OldToken { proves_loss, round }))
}
