//! Copies the sales feed and the unknown orders into this node's ledger, so that an order through any node
//! outlasts a loss of data.

use std::sync::Arc;

use tokio::sync::Mutex;

use crate::line::model::Number;
use crate::line::room::cache::VisitorCache;
use crate::line::room::link::StoreLink;
use crate::line::room::view::View;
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
    /// The items sold and cancelled when the feed was last read to its end.
    items: u64,
    /// The unknown orders when those were last read, and the room's changes.
    unknown: (u64, u64),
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
            *position = Position { sale, after: SaleId { millisecond, sequence: 0 }, ..Position::default() };
        }
        // The embedded store ends with this process, so a copy would serve no purpose.
        if !view.settings.shared {
            return Ok(false);
        }
        self.copy_unknown_orders(&mut position, &view).await?;
        let items = view.seen.sold + view.seen.cancelled;
        if position.items == items {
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
            position.items = items;
        }
        Ok(sales.len() == BATCH)
    }

    async fn copy_unknown_orders(&self, position: &mut Position, view: &View) -> Stored<()> {
        // One may be settled as another comes, so the count alone does not show every change.
        let (count, marker) = (view.figures.unknown_orders, view.figures.change_marker);
        let unknown = (count, marker.filter(|_| count > 0).map_or(0, |marker| marker.changes));
        // A store that is being rebuilt may have yet to be given the copy.
        if position.unknown != unknown && !view.is_rebuilding() {
            let orders = self
                .link
                .step(|view| async move { self.link.store.unknown_orders(view.call()).await })
                .await?;
            if self.link.view().void_up_to() == position.sale {
                self.cache.ledger.write().follow_unknown_orders(orders);
            }
            position.unknown = unknown;
        }
        Ok(())
    }
}
