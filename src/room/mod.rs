//! This node's view of one line. It answers from memory where it can, and batches what it cannot.
//! It knows nothing of HTTP, and [`crate::scheduler`] keeps it current.

mod batcher;
mod join;
mod outage;
mod outbox;
mod outcome;
mod pass;
mod presence;
mod ticket;
mod turns;
mod view;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use arc_swap::{ArcSwap, Guard};
use batcher::Batcher;
pub use join::Newcomer;
use outage::Outage;
pub use outage::WhenDown;
use outbox::Outbox;
pub use outcome::{Outcome, Purpose, State};
use parking_lot::{Mutex, RwLock};
pub use pass::ClaimOutcome;
pub use presence::Attendance;
use presence::Presence;
use turns::Turns;
pub use view::{Limit, View};

use crate::clock::Clock;
use crate::queue::adapt::Adapt;
use crate::queue::traffic::{self, BUCKETS, Traffic};
use crate::queue::{Micros, Rules, VisitorId};
use crate::store::{
    Change, Claim, Claimed, Figures, Join, OldToken, Place, Sale, SaleId, Standing, Store, Stored,
};

/// What the config says of a room's line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub rules: Rules,
    pub adapt: Option<Adapt>,
    pub when_down: WhenDown,
    /// The store outlives this process, so data that it lacks has been lost.
    pub shared: bool,
}

pub struct Room {
    pub name: String,
    pub clock: Clock,
    pub store: Arc<dyn Store>,
    pub settings: ArcSwap<Settings>,
    pub view: ArcSwap<View>,
    pub turns: RwLock<Turns>,
    pub presence: Presence,
    pub outage: Outage,
    pub outbox: Outbox,
    pub joins: Batcher<Join, Standing>,
    pub looks: Batcher<Place, Standing>,
    pub claims: Batcher<Claim, Claimed>,
    /// For the next tick.
    pub old_token: Mutex<Option<OldToken>>,
    /// The longest that a ticket signed here lasts.
    pub lifetime: AtomicI64,
    /// The last reset, and the most that the store has said were sold since. It may be ahead of the last tick.
    sold: Mutex<(Micros, u64)>,
    pub total_latency: AtomicI64,
    latencies: [AtomicU64; BUCKETS],
    errors: AtomicU64,
}

/// The room as one request finds it.
pub struct Moment<'a> {
    room: &'a Room,
    pub view: Guard<Arc<View>>,
    pub now: Micros,
}

impl Room {
    pub fn new(name: &str, settings: Settings, store: Arc<dyn Store>, clock: Clock) -> Self {
        let settings = Arc::new(settings);
        Self {
            name: name.to_owned(),
            outage: Outage::since(clock.now()),
            clock,
            store,
            view: ArcSwap::from_pointee(View::new(settings.clone())),
            settings: settings.into(),
            turns: RwLock::default(),
            presence: Presence::default(),
            outbox: Outbox::default(),
            joins: Batcher::default(),
            looks: Batcher::default(),
            claims: Batcher::default(),
            old_token: Mutex::default(),
            lifetime: AtomicI64::default(),
            sold: Mutex::default(),
            total_latency: AtomicI64::default(),
            latencies: Default::default(),
            errors: AtomicU64::default(),
        }
    }

    pub fn moment(&self) -> Moment<'_> {
        Moment { room: self, view: self.view.load(), now: self.clock.now() }
    }

    fn note_sold(&self, reset_at: Micros, sold: u64) {
        let mut most = self.sold.lock();
        *most = (*most).max((reset_at, sold));
    }

    /// A store that counts fewer has lost sales.
    pub fn most_sold(&self, figures: &Figures) -> u64 {
        let (reset_at, sold) = *self.sold.lock();
        figures.sold.max(if reset_at == figures.reset_at { sold } else { 0 })
    }

    /// Counts one answer of the shop.
    pub fn record_answer(&self, latency: Micros, failed: bool) {
        self.latencies[traffic::bucket(latency)].fetch_add(1, Relaxed);
        self.total_latency.fetch_add(latency, Relaxed);
        if failed {
            self.errors.fetch_add(1, Relaxed);
        }
    }

    /// The shop's answers through this node so far.
    pub fn traffic(&self) -> Traffic {
        let latencies = std::array::from_fn(|bucket| self.latencies[bucket].load(Relaxed));
        Traffic { errors: self.errors.load(Relaxed), latencies }
    }

    /// Runs one step of the store, unless the store is known to be down. A failure starts an outage.
    pub async fn step<T>(&self, step: impl Future<Output = Stored<T>>) -> Stored<T> {
        self.outage.check()?;
        let outcome = step.await;
        if let Err(error) = &outcome {
            self.outage.begin(&self.name, error, self.clock.now());
        }
        outcome
    }

    /// Returns a time after which the store's figures show the change.
    pub async fn adjust(&self, change: &Change) -> Stored<Micros> {
        self.step(self.store.adjust(self.view.load_full().call(), change)).await.map(|_| self.clock.now())
    }

    pub async fn reset(&self) -> Stored<Micros> {
        let request = VisitorId::random();
        self.step(self.store.reset(self.view.load_full().call(), &request)).await.map(|()| self.clock.now())
    }

    pub async fn sales(&self, after: SaleId) -> Stored<Vec<Sale>> {
        self.step(self.store.sales(self.view.load_full().call(), &after)).await
    }

    pub async fn history(&self) -> Stored<Vec<String>> {
        self.step(self.store.history(self.view.load_full().call())).await
    }
}
