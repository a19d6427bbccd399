//! The embedded store. Its files mirror the Lua scripts, step for step.

mod addresses;
mod admission;
mod data;
mod disk;
mod finish;
mod join;
mod lasting;
mod line;
mod manage;
mod provisional;
mod record;
mod records;
mod reports;
mod sorted;
mod support;
mod tick;
mod visit;

use std::sync::Arc;

use async_trait::async_trait;
pub use data::{RoomData, Step};
use disk::Change;
pub use disk::{Disk, Unopened};
use parking_lot::Mutex;
use record::Record;

use super::*;
use crate::line::clock::Clock;
use crate::line::model::{AttemptId, Id, Number, Revision, VisitorId};

pub struct MemoryStore {
    /// None until the first step.
    data: Mutex<Option<RoomData>>,
    journal: Mutex<Option<(Revision, String)>>,
    clock: Clock,
    /// With the room's name.
    disk: Option<(Arc<Disk>, String)>,
}

impl MemoryStore {
    pub fn new(clock: Clock) -> Self {
        Self { data: Mutex::default(), journal: Mutex::default(), clock, disk: None }
    }

    /// It blocks while it reads what the disk has of the room.
    pub fn on_disk(clock: Clock, disk: Arc<Disk>, room: &str) -> Result<Self, String> {
        let records = disk.read(room)?;
        let journal = records.iter().find_map(|record| match record {
            Record::Journal(text) => Some((Revision(Id::random()), text.clone())),
            _ => None,
        });
        let data = (!records.is_empty()).then(|| RoomData::restored(records, clock.now()));
        Ok(Self { data: data.into(), journal: journal.into(), clock, disk: Some((disk, room.to_owned())) })
    }

    /// The future ends once this change is on disk, and all before it. It is made even if that is never awaited.
    fn write(&self, change: Change) -> impl Future<Output = ()> + use<> {
        let written = self.disk.as_ref().map(|(disk, room)| disk.write(room, change));
        async {
            if let Some(written) = written {
                written.await;
            }
        }
    }

    /// For a step whose answer promises something. A repeat writes nothing, and still waits for the first.
    async fn run_durably<T>(&self, call: Call<'_>, step: impl FnOnce(&mut Step<'_>) -> T) -> Stored<T> {
        let answer = self.run(call, step)?;
        self.write(Change::Save(Vec::new())).await;
        Ok(answer)
    }

    fn run<T>(&self, call: Call<'_>, step: impl FnOnce(&mut Step<'_>) -> T) -> Stored<T> {
        let mut kept = self.data.lock();
        let is_behind = match &*kept {
            Some(data) => data.is_behind(call.seen),
            None => call.seen != Seen::default(),
        };
        if is_behind {
            return Err(StoreError::Lost);
        }
        self.run_on(&mut kept, call, step)
    }

    fn run_on<T>(
        &self,
        kept: &mut Option<RoomData>,
        call: Call<'_>,
        step: impl FnOnce(&mut Step<'_>) -> T,
    ) -> Stored<T> {
        let now = self.clock.now();
        let data = kept.get_or_insert_with(|| RoomData::new(now));
        if let Some(adjusted) = data.newer_overrides(call.seen) {
            return Err(StoreError::Outdated(adjusted.clone().into()));
        }
        data.unsaved = self.disk.is_some().then(Vec::new);
        let answer = step(&mut data.begin(call, now));
        if let Some(records) = data.unsaved.take().filter(|records| !records.is_empty()) {
            drop(self.write(Change::Save(records)));
        }
        Ok(answer)
    }
}

#[cfg(test)]
impl MemoryStore {
    pub fn set_time(&self, now: crate::line::model::Timestamp) {
        self.clock.follow(self.clock.now(), now);
    }

    pub fn save(&self) -> Option<RoomData> {
        self.data.lock().clone()
    }

    pub fn load(&self, saved: Option<RoomData>) {
        *self.data.lock() = saved;
    }

    pub fn contents(&self) -> super::testing::Contents {
        let Some(data) = &*self.data.lock() else { return Default::default() };
        let mut line = Vec::new();
        for (id, tickets) in &data.visitors.lines {
            line.extend(tickets.scores().into_iter().map(|score| super::testing::Spot::new(*id, score)));
        }
        line.sort_unstable();
        super::testing::Contents { line, active: data.visitors.active.len(), sold: data.visitors.sold }
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn connect(&self) -> Stored<()> {
        Ok(())
    }

    async fn join(&self, call: Call<'_>, joins: &[Join]) -> Stored<Vec<Standing>> {
        self.run(call, |step| joins.iter().map(|join| step.join(join)).collect())
    }

    async fn look(&self, call: Call<'_>, tickets: &[Place]) -> Stored<Vec<Standing>> {
        self.run(call, |step| tickets.iter().map(|ticket| step.look(*ticket)).collect())
    }

    async fn renew_leases(&self, call: Call<'_>, tickets: &[Place]) -> Stored<()> {
        self.run(call, |step| tickets.iter().for_each(|ticket| step.renew_lease(*ticket)))
    }

    async fn promote_tickets(&self, call: Call<'_>, promotions: &[Promotion]) -> Stored<Vec<Standing>> {
        self.run(call, |step| promotions.iter().map(|promotion| step.promote_ticket(*promotion)).collect())
    }

    async fn check_networks(&self, call: Call<'_>, network_uses: &[NetworkUse]) -> Stored<Vec<bool>> {
        self.run(call, |step| {
            network_uses.iter().map(|network_use| step.check_network(*network_use)).collect()
        })
    }

    async fn extend_turns(&self, call: Call<'_>, extensions: &[TurnExtension]) -> Stored<()> {
        self.run(call, |step| extensions.iter().for_each(|extension| step.extend_turn(extension)))
    }

    async fn checkout(&self, call: Call<'_>, checkouts: &[Checkout]) -> Stored<Vec<CheckoutStanding>> {
        self.run(call, |step| checkouts.iter().map(|checkout| step.checkout(checkout)).collect())
    }

    async fn finish(&self, call: Call<'_>, finishes: &[Finish]) -> Stored<u64> {
        let finish_all = |step: &mut Step<'_>| {
            finishes.iter().for_each(|finish| step.finish(finish));
            step.data.visitors.sold
        };
        self.run_durably(call, finish_all).await
    }

    async fn claim(&self, call: Call<'_>, claims: &[Claim]) -> Stored<Vec<Claimed>> {
        self.run_durably(call, |step| claims.iter().map(|claim| step.claim(claim)).collect()).await
    }

    async fn reserve(&self, call: Call<'_>, visitors: &[VisitorId]) -> Stored<()> {
        self.run(call, |step| visitors.iter().for_each(|id| step.reserve(*id)))
    }

    async fn tick(&self, call: Call<'_>, tick: &Tick) -> Stored<Ticked> {
        self.run(call, |step| step.tick(tick))
    }

    async fn survey(&self, call: Call<'_>) -> Stored<Survey> {
        self.run(call, |step| step.survey())
    }

    async fn report(&self, call: Call<'_>, report: &Report) -> Stored<Reported> {
        self.run(call, |step| step.report(report))
    }

    async fn change_marker(&self) -> Stored<Option<ChangeMarker>> {
        Ok(self.data.lock().as_ref().map(|data| data.change_marker))
    }

    async fn recover(&self, call: Call<'_>, remembered: &Remembered) -> Stored<Recovered> {
        self.run_on(&mut self.data.lock(), call, |step| step.recover(remembered))
    }

    async fn adjust(&self, call: Call<'_>, adjustment: &Adjustment) -> Stored<Number> {
        self.run_durably(call, |step| step.adjust(adjustment)).await
    }

    async fn reset(&self, call: Call<'_>, request: &AttemptId) -> Stored<Number> {
        self.run_durably(call, |step| step.reset(*request)).await
    }

    async fn support(&self, call: Call<'_>, request: &SupportRequest) -> Stored<Whereabouts> {
        self.run(call, |step| step.support(request))
    }

    async fn history(&self, call: Call<'_>) -> Stored<Vec<String>> {
        self.run(call, |step| step.data.reports.history.iter().cloned().collect())
    }

    async fn sales(&self, after: &SaleId) -> Stored<Vec<Sale>> {
        let page = self.data.lock().as_ref().map(|data| {
            let sales = &data.visitors.sales;
            let start = sales.partition_point(|(id, _)| id <= after);
            sales.iter().skip(start).take(BATCH).map(|(_, sale)| sale.clone()).collect()
        });
        // A worker must not issue a coupon whose claim a crash could still take back.
        self.write(Change::Save(Vec::new())).await;
        Ok(page.unwrap_or_default())
    }

    async fn journal(&self, Exchange { known, replacement }: &Exchange) -> Stored<Document> {
        let now = self.clock.now();
        let (revision, written) = {
            let mut journal = self.journal.lock();
            let revision = journal.as_ref().map(|(revision, _)| *revision);
            let Some((new_revision, text)) = replacement.as_ref().filter(|_| revision == *known) else {
                let text = journal.as_ref().filter(|_| revision != *known).map(|(_, text)| text.clone());
                return Ok(Document { now, revision, text });
            };
            journal.clone_from(replacement);
            (Some(*new_revision), self.write(Change::Save(vec![Record::Journal(text.clone())])))
        };
        written.await;
        Ok(Document { now, revision, text: None })
    }

    /// The store cannot tell what a worker has read, so the sales stay unless they are discarded.
    async fn erase(&self, discards_sales: bool) -> Stored<u64> {
        let (kept, written) = {
            let (mut data, mut emptied) = (self.data.lock(), RoomData::new(self.clock.now()));
            if let Some(old) = data.take().filter(|_| !discards_sales) {
                emptied.visitors.sales = old.visitors.sales;
            }
            *self.journal.lock() = None;
            let kept = data.insert(emptied).visitors.sales.len() as u64;
            (kept, self.write(Change::Erase { keeps_sales: !discards_sales }))
        };
        written.await;
        Ok(kept)
    }
}
