//! Sales that become known after their room has been removed. Its receipts are gone, so the feed tells which are new.

use foldhash::HashSet;

use crate::line::model::Rules;
use crate::line::store::{BATCH, Call, Finish, Purchase, SaleId, Seen, Store, StoreError, Stored};

/// The store may have been emptied or be another room's by now, so it is told nothing of what a node has seen.
pub async fn record_late_sales(store: &dyn Store, mut finishes: Vec<Finish>) -> Stored<()> {
    let mut after = SaleId::default();
    while !finishes.is_empty() {
        let page = store.sales(&after).await?;
        let Some(last) = page.last().and_then(|last| last.id.parse().ok()) else { break };
        let orders: HashSet<&str> = page.iter().filter_map(|sale| sale.order.as_deref()).collect();
        let buyers: HashSet<&str> = page.iter().map(|sale| sale.visitor.as_str()).collect();
        finishes.retain(|finish| {
            let is_page = finish.sale.as_ref().is_some_and(|sale| sale.page.is_some());
            let is_one_per_buyer = is_page || (finish.by_api.is_some() && finish.order.is_none());
            let is_listed = finish.order.as_ref().is_some_and(|order| orders.contains(order.name.as_str()));
            let has_bought = is_one_per_buyer && buyers.contains(finish.id.as_str());
            !is_listed && !has_bought
        });
        after = last;
    }
    let sales: Vec<Finish> = finishes.into_iter().map(sale_alone).collect();
    let rules = Rules::default();
    let mut call =
        Call { rules: &rules, rate: None, seen: Seen::default(), slept_until: None, has_line: false };
    for batch in sales.chunks(BATCH) {
        if let Err(error) = store.finish(call, batch).await {
            let StoreError::Outdated(adjusted) = error else { return Err(error) };
            call.seen.adjusted_at = Some(adjusted.at);
            store.finish(call, batch).await?;
        }
    }
    Ok(())
}

/// There is no turn to end, and no record of who sent a checkout.
fn sale_alone(Finish { id, sale, order, by_api, .. }: Finish) -> Finish {
    let without_check = |mut sale: Purchase| {
        sale.page.iter_mut().for_each(|page| page.needs_checkout = false);
        sale
    };
    Finish { sale: sale.map(without_check), order, by_api, ..Finish::of(id) }
}
