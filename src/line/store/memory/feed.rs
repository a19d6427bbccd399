//! The sales that are in memory. With a disk those are only the newest, and the feed is read from there.

use super::persist::{Changes, Entries, Persist};
use crate::line::model::Timestamp;
use crate::line::store::{BATCH, Sale, SaleId};

#[derive(Clone, Debug, Default)]
pub struct Feed {
    unsaved: Vec<(SaleId, Sale)>,
    last: SaleId,
    /// The sales on disk are the earlier part of this feed. Otherwise it replaces them.
    continues_disk: bool,
}

impl Feed {
    /// For sales that are on disk already.
    pub fn after(last: SaleId) -> Self {
        Self { unsaved: Vec::new(), last, continues_disk: true }
    }

    /// Gives the sale its id.
    pub fn append(&mut self, sale: Sale, now: Timestamp) {
        let first_of_now = SaleId { millisecond: now.as_micros() / 1000, sequence: 0 };
        self.last = first_of_now.max(SaleId { sequence: self.last.sequence + 1, ..self.last });
        self.unsaved.push((self.last, Sale { id: self.last.to_string(), ..sale }));
    }

    pub fn continues_disk(&self) -> bool {
        self.continues_disk
    }

    pub fn len(&self) -> u64 {
        self.unsaved.len() as u64
    }

    pub fn page(&self, after: SaleId) -> Vec<Sale> {
        let start = self.unsaved.partition_point(|(id, _)| *id <= after);
        self.unsaved.iter().skip(start).take(BATCH).map(|(_, sale)| sale.clone()).collect()
    }
}

impl Persist for Feed {
    fn save(&mut self, name: &str, changes: &mut Changes) {
        changes.drops_sales = !std::mem::replace(&mut self.continues_disk, true);
        changes.sales = std::mem::take(&mut self.unsaved);
        (self.last.millisecond, self.last.sequence).save(name, changes);
    }

    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
        entries.read(name, |(), (millisecond, sequence)| self.last = SaleId { millisecond, sequence })
    }

    fn finish_loading(&mut self) {
        self.continues_disk = true;
    }
}
