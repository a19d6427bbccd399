//! The end of a turn or a place, and the sales that come with it.

use std::sync::Arc;

use super::batcher::STORE_WAIT;
use super::cache::VisitorCache;
use super::link::StoreLink;
use crate::line::model::{Number, Receipt, Span, VisitorId};
use crate::line::store::{
    ApiReport, BATCH, Call, Confirmed, Ending, Finish, Order, Purchase, Sale, SaleId, Seen, StoreError,
    Stored, UnnamedSale,
};
use crate::line::token::Token;

/// Long enough for a checkout that waits on another node to hear of it, and for a second click to arrive.
const SHORTEST_CONFIRMATION: Span = Span::secs(5);

const REPORT_WAIT: std::time::Duration = std::time::Duration::from_secs(3);

/// What an answer of the shop has said.
#[derive(Default)]
pub struct Conclusion {
    pub ends_turn: bool,
    pub sale: Option<Purchase>,
    pub order: Option<Order>,
    /// For a repeat of the checkout. It is kept for `done_grace`.
    pub confirmation: Option<String>,
    /// The checkout may have failed, so its confirmation must not hold up another try for long.
    pub is_in_doubt: bool,
}

/// A sale as the admin API is told of it, with no token.
pub struct ReportedSale {
    pub visitor: Option<VisitorId>,
    pub order: Option<String>,
    pub items: u64,
    pub user: Option<String>,
}

pub struct Sales {
    link: Arc<StoreLink>,
    cache: Arc<VisitorCache>,
}

impl Sales {
    pub(super) fn new(link: &Arc<StoreLink>, cache: &Arc<VisitorCache>) -> Self {
        Self { link: link.clone(), cache: cache.clone() }
    }

    /// Returns whether the store has confirmed it.
    pub async fn take_report(&self, ReportedSale { visitor, order, items, user }: ReportedSale) -> bool {
        let receipt = match &order {
            Some(name) => Receipt::of_order(name),
            None => Receipt::of_sale_to(visitor),
        };
        let unnamed = visitor.map(UnnamedSale::to);
        let by_api = Some(ApiReport {
            turn_freed: visitor.filter(|_| order.is_none()).map(Receipt::of_turn_freed_for),
        });
        let sale = (items > 0).then(|| Purchase { user, unnamed, ..Purchase::new(receipt, items) });
        // A webhook may repeat itself hours later, when the visitor has another turn.
        let order = order.map(|name| Order::new(name, visitor.is_some(), true));
        let now = Number::at(self.link.now());
        let ending = visitor.map(|_| Ending { number: now, up_to: now, graced: true, restored: false });
        self.report(Finish { ending, sale, order, by_api, ..Finish::of(visitor.unwrap_or(receipt.buyer())) });
        let is_confirmed = self.link.view().outage.is_none()
            && tokio::time::timeout(REPORT_WAIT, self.link.outbox.until_finishes_are_sent()).await.is_ok();
        if is_confirmed {
            // This node then refuses the visitor's pass.
            let confirmed_at = self.link.now();
            self.link.until_figures(|figures| figures.now > confirmed_at).await;
        }
        is_confirmed
    }

    pub fn conclude(&self, token: &Token, conclusion: Conclusion) {
        let Conclusion { ends_turn, sale, order, confirmation, is_in_doubt } = conclusion;
        let sale = sale.map(|sale| Purchase { unnamed: Some(UnnamedSale::to(token.id)), ..sale });
        let now = self.link.now();
        let up_to = Number::at(now).max(token.number);
        // A turn that is over already starts no new grace.
        let ends_turn = ends_turn && !self.cache.has_ended(token);
        // Only the store knows whether an order that was merely shown is a new one.
        if ends_turn && !order.as_ref().is_some_and(|order| order.is_view) {
            self.cache.turns.write().end(token.id, up_to, true, now);
            if sale.is_some() {
                self.cache.note_buyer(token.id, None);
            }
        }
        let ending =
            ends_turn.then_some(Ending { number: token.number, up_to, graced: true, restored: false });
        let grace = if is_in_doubt { Span::ZERO } else { self.link.view().rules.done_grace };
        let until = now + grace.max(SHORTEST_CONFIRMATION);
        let confirmation = confirmation.map(|sealed| Confirmed { up_to, until, sealed });
        self.report(Finish { ending, sale, order, confirmation, ..Finish::of(token.id) });
    }

    /// For a sale with no visitor, such as one that a webhook reports.
    pub fn record_sale(&self, sale: Purchase, order: Option<Order>) {
        let id = sale.receipt.buyer();
        self.report(Finish { sale: Some(sale), order, ..Finish::of(id) });
    }

    pub async fn feed(&self, after: &SaleId) -> Stored<Vec<Sale>> {
        self.link.step(|_| self.link.store.sales(after)).await
    }

    /// For a room that has been removed, and whose last requests are over. The store may have been emptied or be
    /// another room's by now, so it is told nothing of what this node has seen. Returns whether there were any.
    pub async fn record_late_sales(&self) -> Stored<bool> {
        let (sales, view, store) = (self.link.outbox.unsent_sales(), self.link.view_now(), &self.link.store);
        let mut call = Call { seen: Seen::default(), ..view.call() };
        for batch in sales.chunks(BATCH) {
            if let Err(error) = store.finish(call, batch).await {
                let StoreError::Outdated(adjusted) = error else { return Err(error) };
                call.seen.adjusted_at = Some(adjusted.at);
                store.finish(call, batch).await?;
            }
        }
        self.link.outbox.forget_finishes();
        Ok(!sales.is_empty())
    }

    fn report(&self, finish: Finish) {
        if finish != Finish::of(finish.id) {
            self.link.usage.note();
            self.link.outbox.finish(finish);
        }
    }

    /// Gives up a place or a turn.
    pub fn give_up(&self, token: &Token) {
        self.cache.give_up(token);
    }

    /// The same, but it waits for the store, so that the counts then show it.
    pub async fn leave(&self, token: &Token) {
        self.give_up(token);
        if self.link.view().outage.is_none() {
            // What is not sent in time stays in the outbox.
            let _ = tokio::time::timeout(STORE_WAIT, self.link.outbox.until_finishes_are_sent()).await;
        }
    }

    #[cfg(test)]
    pub fn finish(&self, token: &Token, sale: Option<Purchase>) {
        self.conclude(token, Conclusion { ends_turn: true, sale, ..Conclusion::default() });
    }
}
