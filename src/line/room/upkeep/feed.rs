//! Copies the sales feed into this node's ledger, so that a sale through any node outlasts a loss of data.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::line::model::Number;
use crate::line::room::cache::VisitorCache;
use crate::line::room::link::StoreLink;
use crate::line::store::{BATCH, SaleId, Stored};

pub struct FeedReader {
    link: Arc<StoreLink>,
    cache: Arc<VisitorCache>,
    position: Mutex<Position>,
}

#[derive(Default)]
struct Position {
    /// The reset that began the sale.
    sale: Option<Number>,
    after: SaleId,
    /// The count at which the feed was last read to its end.
    sold: u64,
}

impl FeedReader {
    pub fn new(link: &Arc<StoreLink>, cache: &Arc<VisitorCache>) -> Self {
        Self { link: link.clone(), cache: cache.clone(), position: Mutex::default() }
    }

    /// Reads one page, if there are new sales. Returns whether there may be more.
    pub async fn read_page(&self) -> Stored<bool> {
        let (mut position, view) = (self.position.lock().await, self.link.view_now());
        let sale = view.void_up_to();
        if position.sale != sale {
            // An earlier room of this name may have left its sales at the head of the feed.
            let millisecond = sale.map_or(0, |reset| reset.time().as_micros() / 1000);
            *position = Position { sale, after: SaleId { millisecond, sequence: 0 }, sold: 0 };
        }
        // The embedded store ends with this process, so a copy would serve no purpose.
        if !view.settings.shared || position.sold == view.seen.sold {
            return Ok(false);
        }
        let after = position.after;
        let sales = self.link.step(|_| self.link.store.sales(&after)).await?;
        if self.link.view().void_up_to() == sale {
            let mut ledger = self.cache.ledger.write();
            sales.iter().for_each(|sale| ledger.follow_sale(sale, |id| view.rules.is_lasting(id)));
        }
        position.after = sales.last().and_then(|last| last.id.parse().ok()).unwrap_or(after);
        if sales.len() < BATCH {
            position.sold = view.seen.sold;
        }
        Ok(sales.len() == BATCH)
    }
}
