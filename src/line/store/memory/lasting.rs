//! The part of a room that outlasts a restart. Its line does not need to, since tickets put that back.

use super::data::RoomData;
use super::record::Record;
use crate::line::model::{Number, Receipt, Span, Timestamp, VisitorId};
use crate::line::store::{Cursor, Event, Happened, SaleId};

/// No token of an earlier buyer is likely to be in date.
const BUYERS_STAY_SPENT: Span = Span::hours(25);

impl RoomData {
    /// As it was left on disk.
    pub(super) fn restored(records: Vec<Record>, now: Timestamp) -> Self {
        let mut data = Self::new(now);
        records.into_iter().for_each(|record| data.apply(record));
        data.void_buyers_tokens(now);
        data.counted_up_to = now;
        data
    }

    /// Every change to what must last is made through this.
    pub(super) fn keep(&mut self, record: Record) {
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.push(record.clone());
        }
        self.apply(record);
    }

    pub(super) fn keep_buyer(&mut self, id: VisitorId, claim_id: Option<String>) {
        if !self.visitors.buyers.contains_key(&id) {
            self.keep(Record::Buyer { id, claim_id });
        }
    }

    /// Returns whether it is new.
    pub(super) fn keep_receipt(&mut self, receipt: Receipt) -> bool {
        let is_new = !self.visitors.receipts.contains(&receipt);
        if is_new {
            self.keep(Record::Receipt(receipt));
        }
        is_new
    }

    fn apply(&mut self, record: Record) {
        let (visitors, last) = (&mut self.visitors, &mut self.change_marker.version.last);
        match record {
            Record::Sale(sale) => visitors.sales.push((sale.id.parse().unwrap_or_default(), sale)),
            Record::Sold(sold) => visitors.sold = sold,
            Record::Buyer { id, claim_id } => drop(visitors.buyers.insert(id, claim_id)),
            Record::Receipt(receipt) => drop(visitors.receipts.insert(receipt)),
            Record::Invited { invitation, user } => drop(visitors.invited.insert(invitation, user)),
            Record::Revoked { invitation, number } => self.revoked.insert(invitation, number),
            // The machine's clock may have been set back since.
            Record::Adjusted(adjusted) => (*last, self.adjusted) = (adjusted.at.max(*last), Some(adjusted)),
            Record::Reset(at) => (*last, self.reset_at) = (at.max(*last), Some(at)),
            // The store holds it, apart from the room's data.
            Record::Journal(_) => {}
        }
    }

    /// Otherwise a buyer's pass would work again after the restart.
    fn void_buyers_tokens(&mut self, now: Timestamp) {
        let time_of = |sale: &SaleId| Timestamp::default() + Span::millis(sale.millisecond + 1);
        let (visitors, mut cursor) = (&mut self.visitors, Number::default());
        for (sale_id, sale) in &visitors.sales {
            let at = time_of(sale_id);
            if let Some(id) =
                VisitorId::parse(&sale.visitor).filter(|_| at > now - BUYERS_STAY_SPENT && at < now)
            {
                cursor = cursor.next(at);
                visitors.spent.insert(id, Number::at(at));
                visitors.log.push_back(Event { cursor: Cursor(cursor), happened: Happened::Done, id, at });
            }
        }
    }
}
