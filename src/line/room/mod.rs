//! This node's part in one room. It answers from memory where it can, and batches what it cannot.
//! It knows nothing of HTTP, and keeps no time: [`crate::line::scheduler`] says when to talk to the store.
//!
//! To see what a token gets, start at [`decide::decide`].

mod barred;
mod batcher;
mod checkout;
mod claim;
mod decide;
mod dry_run;
mod ending;
mod fleet;
mod join;
mod latency;
mod limit;
mod networks;
mod open_requests;
mod operate;
mod outage;
mod outbox;
mod outcome;
mod promotion;
mod sending;
mod shop_meter;
mod sleep;
mod survey;
mod tick;
mod turns;
mod view;
mod visit;

use std::sync::Arc;

use arc_swap::ArcSwap;
use barred::Barred;
pub use barred::{MAX_REVOKED, NotRevoked};
use batcher::Batcher;
use checkout::Checkouts;
pub use checkout::{CheckoutLock, Earlier, Wait};
pub use claim::ClaimOutcome;
pub use ending::{Conclusion, ReportedSale};
pub use fleet::Fleet;
pub use latency::SUPPORTED_ROUND_TRIP;
pub use limit::Limit;
use networks::Networks;
pub use open_requests::OpenRequest;
use open_requests::OpenRequests;
use outbox::Outbox;
pub use outcome::{Newcomer, Outcome, Purpose, Reason, State};
use parking_lot::{Mutex, RwLock};
pub use shop_meter::{ShopHealth, ShopMeter};
pub use sleep::POLL_FOR_CHANGES_EVERY;
use sleep::Usage;
pub use survey::Point;
use survey::Surveyor;
use turns::Turns;
pub use view::{Interval, Settings, Snapshot, View, WhenDown, Widget};

use crate::line::clock::Clock;
use crate::line::model::Timestamp;
use crate::line::model::counts::Counts;
use crate::line::model::sources::Sources;
use crate::line::store::{
    Checkout, CheckoutStanding, Checks, Claim, Claimed, Join, NetworkUse, Place, Promotion, Standing, Store,
    StoreError, Stored,
};

/// A step is sent again when it finds that the overrides have changed, but not for ever.
const MAX_OUTDATED: usize = 3;

pub struct Room {
    name: String,
    clock: Clock,
    store: Arc<dyn Store>,
    fleet: Arc<Fleet>,
    /// What requests read. It is replaced whole, under `editing`.
    view: ArcSwap<View>,
    editing: Mutex<()>,
    turns: RwLock<Turns>,
    barred: RwLock<Barred>,
    networks: Networks,
    sources: Mutex<Sources>,
    checks: Mutex<Checks>,
    /// What this node has counted that no step of the store has.
    counts: Mutex<Counts>,
    open_requests: OpenRequests,
    checkouts: Checkouts,
    shop: ShopMeter,
    usage: Usage,
    form_let_in_at: Mutex<Option<Timestamp>>,
    /// On their way to the store.
    outbox: Outbox,
    joins: Batcher<Join, Standing>,
    looks: Batcher<Place, Standing>,
    promotions: Batcher<Promotion, Standing>,
    network_uses: Batcher<NetworkUse, bool>,
    claims: Batcher<Claim, Claimed>,
    checkout_questions: Batcher<Checkout, CheckoutStanding>,
    /// What single jobs keep between one time and the next.
    ticking: tick::Ticking,
    surveyor: tokio::sync::Mutex<Surveyor>,
    surveyed: tokio::sync::Notify,
    mixed_since: Mutex<Option<Timestamp>>,
    outage_tickets: Mutex<outage::OutageTickets>,
}

impl Room {
    /// It starts in an outage, until it has heard from its store.
    pub fn new(
        name: &str,
        settings: Settings,
        store: Arc<dyn Store>,
        clock: Clock,
        fleet: Arc<Fleet>,
    ) -> Self {
        let now = clock.now();
        Self {
            name: name.to_owned(),
            clock,
            store,
            fleet,
            view: ArcSwap::from_pointee(View::new(settings.into(), now)),
            editing: Mutex::default(),
            turns: RwLock::default(),
            barred: RwLock::default(),
            networks: Networks::default(),
            sources: Mutex::default(),
            checks: Mutex::default(),
            counts: Mutex::default(),
            open_requests: OpenRequests::default(),
            checkouts: Checkouts::default(),
            shop: ShopMeter::default(),
            usage: Usage::default(),
            form_let_in_at: Mutex::default(),
            outbox: Outbox::default(),
            joins: Batcher::default(),
            looks: Batcher::default(),
            promotions: Batcher::default(),
            network_uses: Batcher::default(),
            claims: Batcher::default(),
            checkout_questions: Batcher::default(),
            ticking: Default::default(),
            surveyor: Surveyor::new(now).into(),
            surveyed: Default::default(),
            mixed_since: Mutex::default(),
            outage_tickets: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    /// On the store's clock.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot { view: self.view.load(), now: self.now() }
    }

    /// The shop's answers through this node.
    pub fn shop(&self) -> &ShopMeter {
        &self.shop
    }

    fn edit_view<T>(&self, edit: impl FnOnce(&mut View) -> T) -> T {
        let _editing = self.editing.lock();
        let mut view = View::clone(&self.view.load());
        let result = edit(&mut view);
        view.derive_rules();
        self.view.store(view.into());
        result
    }

    /// Runs one step of the store, unless the store is known to be down. A failure starts an outage.
    async fn step<T, F: Future<Output = Stored<T>>>(&self, step: impl Fn(Arc<View>) -> F) -> Stored<T> {
        if let Some(outage) = &self.view.load().outage {
            return Err(outage.error());
        }
        self.attempt(step).await.inspect_err(|error| self.begin_outage(error))
    }

    /// Runs one step of the store, with the overrides that the store has.
    async fn attempt<T, F: Future<Output = Stored<T>>>(&self, step: impl Fn(Arc<View>) -> F) -> Stored<T> {
        for _ in 0..MAX_OUTDATED {
            match step(self.view.load_full()).await {
                Err(StoreError::Outdated(adjusted)) => self.adopt_overrides(*adjusted),
                outcome => return outcome,
            }
        }
        step(self.view.load_full()).await
    }
}

/// A request may report a sale after its room has been removed.
impl Drop for Room {
    fn drop(&mut self) {
        self.outbox.abandon();
    }
}
