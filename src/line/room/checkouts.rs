//! One checkout at a time for each turn, over all nodes.
//!
//! A checkout first takes this node's lock, so that of many at once only one asks the store. The
//! store's lock has a lease, which the node renews. In an outage the node's own lock has to do,
//! unless an item or a person's one purchase is at stake. The checkout then waits for the store.

use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, timeout};

use super::batcher::Batcher;
use super::cache::VisitorCache;
use super::decide;
use super::link::StoreLink;
use super::view::Snapshot;
use crate::line::model::{AttemptId, Id, Number, VisitorId};
use crate::line::store::{Checkout, CheckoutStanding, Finish, Intent, Stored};
use crate::line::token::Token;

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(100);
/// Longer than a failover takes, and shorter than a buyer or a proxy waits.
const WAIT_FOR_STORE: Duration = Duration::from_secs(10);
/// For one visitor on one node. A browser has at most 128 requests open on a connection.
const MAX_WAITING: usize = 256;

/// How a request's wait for its turn's other checkouts has ended.
pub enum Wait<Lock> {
    Clear(Lock),
    /// The turn has had its checkout, or is over.
    Over(Earlier),
    /// Another checkout is still with the shop.
    GaveUp,
    /// Only the store knows whether this would sell something twice, and it cannot say.
    Unsure,
}

pub struct Earlier {
    /// As it was given to [`Sales::conclude`](super::sales::Sales::conclude), if it is still kept.
    pub confirmation: Option<String>,
    /// The earlier checkout was still with the shop when this request came.
    pub overlapped: bool,
}

#[derive(Default)]
struct Queue {
    lock: Arc<tokio::sync::Mutex<()>>,
    length: usize,
    /// The one that is with the shop.
    holder: Option<Checkout>,
}

pub struct Checkouts {
    link: Arc<StoreLink>,
    cache: Arc<VisitorCache>,
    queues: Mutex<HashMap<VisitorId, Queue>>,
    questions: Batcher<Checkout, CheckoutStanding>,
}

impl Checkouts {
    pub(super) fn new(link: &Arc<StoreLink>, cache: &Arc<VisitorCache>) -> Self {
        let (queues, questions) = Default::default();
        Self { link: link.clone(), cache: cache.clone(), queues, questions }
    }

    /// Waits, for no longer than `patience`, until the token's turn has no other checkout with the shop.
    pub async fn begin(self: &Arc<Self>, token: &Token, patience: Duration) -> Wait<CheckoutLock> {
        let Some(queued) = Queued::enter(self, token.id) else { return Wait::GaveUp };
        let begin = async {
            let (local, attempt) = (queued.lock.clone().lock_owned().await, AttemptId(Id::random()));
            let overlapped = !queued.is_first;
            if self.cache.has_ended(token) {
                drop(local);
                return Wait::Over(self.follow_checkouts(token.id, token.number, overlapped).await);
            }
            let mut lock = CheckoutLock { attempt, is_in_store: false, _local: local, queued };
            let checkout = Checkout { id: token.id, number: token.number, attempt, intent: Intent::Begin };
            match self.ask_to_begin(checkout, &mut lock, overlapped).await {
                Wait::Clear(()) => {
                    self.set_holder(token.id, Some(Checkout { intent: Intent::Follow, ..checkout }));
                    Wait::Clear(lock)
                }
                Wait::Over(earlier) => Wait::Over(earlier),
                Wait::GaveUp => Wait::GaveUp,
                Wait::Unsure => Wait::Unsure,
            }
        };
        timeout(patience, begin).await.unwrap_or(Wait::GaveUp)
    }

    async fn ask_to_begin(&self, checkout: Checkout, lock: &mut CheckoutLock, overlapped: bool) -> Wait<()> {
        let give_up_at = Instant::now() + WAIT_FOR_STORE;
        while Instant::now() < give_up_at {
            let (needs_store, is_up, is_settling) = {
                let Snapshot { view, now } = self.link.snapshot();
                let is_settling = view.figures.recovery.is_settling(now);
                (decide::checkout_needs_store(&view, checkout.id, now), view.outage.is_none(), is_settling)
            };
            if !needs_store || (is_up && !is_settling) {
                lock.is_in_store |= is_up;
                match self.ask_until_free(checkout, overlapped).await {
                    Some((CheckoutStanding::Over { confirmation }, overlapped)) => {
                        lock.is_in_store = false;
                        return Wait::Over(Earlier { confirmation, overlapped });
                    }
                    None if needs_store => {}
                    _ => return Wait::Clear(()),
                }
            }
            self.link.usage.note();
            sleep(ASK_AGAIN_AFTER).await;
        }
        Wait::Unsure
    }

    /// What became of the last checkout of a turn that is over. None if it is still with the shop.
    pub async fn earlier(
        self: &Arc<Self>,
        id: VisitorId,
        number: Number,
        patience: Duration,
    ) -> Option<Earlier> {
        let queued = Queued::enter(self, id)?;
        let follow = async {
            drop(queued.lock.lock().await);
            self.follow_checkouts(id, number, !queued.is_first).await
        };
        timeout(patience, follow).await.ok()
    }

    async fn follow_checkouts(&self, id: VisitorId, number: Number, overlapped: bool) -> Earlier {
        let checkout = Checkout { id, number, attempt: AttemptId(Id::random()), intent: Intent::Follow };
        match self.ask_until_free(checkout, overlapped).await {
            Some((CheckoutStanding::Over { confirmation }, overlapped)) => {
                Earlier { confirmation, overlapped }
            }
            _ => Earlier { confirmation: None, overlapped },
        }
    }

    /// Returns the first answer that is not `Busy`, and whether any was. None if the store cannot say.
    async fn ask_until_free(
        &self,
        checkout: Checkout,
        mut was_busy: bool,
    ) -> Option<(CheckoutStanding, bool)> {
        let mut is_held_elsewhere = false;
        loop {
            self.link.usage.note();
            let unsent = self.link.outbox.confirmation_for(checkout.id, checkout.number, self.link.now());
            let standing = match unsent {
                Some(confirmation) => CheckoutStanding::Over { confirmation: Some(confirmation) },
                None => match self.questions.ask(checkout).await {
                    Some(Ok(standing)) => standing,
                    // The store went away while another node had the lock, which it may have still.
                    _ if is_held_elsewhere => CheckoutStanding::Busy,
                    _ => return None,
                },
            };
            if standing != CheckoutStanding::Busy {
                return Some((standing, was_busy));
            }
            (was_busy, is_held_elsewhere) = (true, true);
            sleep(ASK_AGAIN_AFTER).await;
        }
    }

    /// Renews the store's lease on each checkout that is with the shop.
    pub async fn renew_locks(&self) -> Stored<()> {
        self.send_locks(Intent::Follow).await
    }

    /// For a store that has lost them.
    pub async fn restore_locks(&self) -> Stored<()> {
        self.send_locks(Intent::Begin).await
    }

    async fn send_locks(&self, intent: Intent) -> Stored<()> {
        let holder = |queue: &Queue| Some(Checkout { intent, ..queue.holder? });
        let held: Vec<Checkout> = self.queues.lock().values().filter_map(holder).collect();
        self.link.in_batches(&held, |store, call, held| store.checkout(call, held)).await.map(drop)
    }

    pub(super) async fn serve(&self) {
        self.link.serve(&self.questions, |store, call, asked| store.checkout(call, asked)).await;
    }

    pub fn is_empty(&self) -> bool {
        self.queues.lock().is_empty()
    }

    fn set_holder(&self, id: VisitorId, holder: Option<Checkout>) {
        if let Some(queue) = self.queues.lock().get_mut(&id) {
            queue.holder = holder;
        }
    }
}

/// A request's place among the checkouts of its visitor on this node.
struct Queued {
    checkouts: Arc<Checkouts>,
    id: VisitorId,
    lock: Arc<tokio::sync::Mutex<()>>,
    is_first: bool,
}

impl Queued {
    fn enter(checkouts: &Arc<Checkouts>, id: VisitorId) -> Option<Self> {
        let mut queues = checkouts.queues.lock();
        let queue = queues.entry(id).or_default();
        if queue.length >= MAX_WAITING {
            return None;
        }
        queue.length += 1;
        Some(Self { checkouts: checkouts.clone(), id, lock: queue.lock.clone(), is_first: queue.length == 1 })
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        if let Entry::Occupied(mut queue) = self.checkouts.queues.lock().entry(self.id) {
            queue.get_mut().length -= 1;
            if queue.get().length == 0 {
                queue.remove();
            }
        }
    }
}

/// While this is held, the turn's other checkouts wait. Drop it after the outcome has been reported.
pub struct CheckoutLock {
    attempt: AttemptId,
    /// The store may have its lock too. A request that is dropped while it asks cannot know.
    is_in_store: bool,
    _local: OwnedMutexGuard<()>,
    queued: Queued,
}

impl Drop for CheckoutLock {
    fn drop(&mut self) {
        let Queued { checkouts, id, .. } = &self.queued;
        checkouts.set_holder(*id, None);
        if self.is_in_store {
            checkouts.link.outbox.finish(Finish { unlocks: Some(self.attempt), ..Finish::of(*id) });
        }
    }
}
