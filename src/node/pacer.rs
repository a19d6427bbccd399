//! Keeps a node quick for those who are shopping, when it is asked more than it can answer.
//!
//! The runtime serves ready connections in turn, so a shopper's request would wait behind a whole crowd's polls, and
//! again for the shop's answer. Instead only a few answers for the line go out in each round, and the rest are held.
//! A connection whose answer is held sends nothing more, so the rounds stay short. No CPU is left idle by this.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::log::Throttle;

/// For each thread. They take about a millisecond.
const ANSWERS_PER_ROUND: usize = 128;
/// Short rounds cost more calls to the kernel, so only an overloaded node makes them this many times shorter.
const SHORTENING: usize = 4;
/// A TLS handshake takes the place of this many answers.
const HANDSHAKE_COST: u32 = 32;
/// A burst is over sooner than this.
const OVERLOADED_AFTER: Duration = Duration::from_millis(250);
/// Further answers go out at once, since each that is held takes memory.
const MAX_HELD: usize = 100_000;

pub struct Pacer {
    rounds: Arc<Rounds>,
    _refilling: AbortOnDropHandle<()>,
}

struct Rounds {
    size: usize,
    /// What is left of this one.
    permits: Semaphore,
    running_low: Notify,
    held: AtomicUsize,
    is_overloaded: AtomicBool,
}

/// An answer or a handshake that waits for its round.
pub struct Held {
    rounds: Arc<Rounds>,
    cost: u32,
}

impl Pacer {
    pub fn start() -> Self {
        let size = ANSWERS_PER_ROUND * tokio::runtime::Handle::current().metrics().num_workers();
        let (running_low, held, is_overloaded) = Default::default();
        let rounds =
            Arc::new(Rounds { size, permits: Semaphore::new(size), running_low, held, is_overloaded });
        Self { _refilling: AbortOnDropHandle::new(tokio::spawn(refill(rounds.clone()))), rounds }
    }

    /// None if the answer may go out now.
    pub fn hold(&self) -> Option<Held> {
        self.hold_at_cost(1)
    }

    pub fn hold_handshake(&self) -> Option<Held> {
        self.hold_at_cost(HANDSHAKE_COST)
    }

    fn hold_at_cost(&self, cost: u32) -> Option<Held> {
        let rounds = &self.rounds;
        let has_permit = rounds.permits.try_acquire_many(cost).map(SemaphorePermit::forget).is_ok();
        if rounds.permits.available_permits() < rounds.size / 2 {
            rounds.running_low.notify_one();
        }
        if has_permit || rounds.held.load(Relaxed) >= MAX_HELD {
            return None;
        }
        rounds.held.fetch_add(1, Relaxed);
        Some(Held { rounds: rounds.clone(), cost })
    }

    /// Answers have been held without a break for some time.
    pub fn is_overloaded(&self) -> bool {
        self.rounds.is_overloaded.load(Relaxed)
    }
}

impl Held {
    pub async fn until_released(self) {
        // The semaphore is never closed.
        let _ = self.rounds.permits.acquire_many(self.cost).await.map(SemaphorePermit::forget);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.rounds.held.fetch_sub(1, Relaxed);
    }
}

/// A task that yields runs again after all that were ready, which makes one round.
async fn refill(rounds: Arc<Rounds>) {
    let warning = Throttle::default();
    loop {
        rounds.running_low.notified().await;
        let began = Instant::now();
        loop {
            tokio::task::yield_now().await;
            let is_holding = rounds.held.load(Relaxed) > 0;
            let is_overloaded = is_holding && began.elapsed() >= OVERLOADED_AFTER;
            let size = if is_overloaded { rounds.size / SHORTENING } else { rounds.size };
            rounds.permits.add_permits(size.saturating_sub(rounds.permits.available_permits()));
            rounds.is_overloaded.store(is_overloaded, Relaxed);
            if is_overloaded && warning.is_due() {
                tracing::warn!(
                    "this node is overloaded. Shoppers go first, and those in line are told to ask less often. Add a node"
                );
            }
            if !is_holding {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;
    use tokio::task::JoinSet;

    use super::*;

    #[tokio::test]
    async fn a_shopper_waits_for_a_few_rounds_and_not_for_the_crowd_which_keeps_its_order() {
        let (pacer, answered) = (Arc::new(Pacer::start()), Arc::new(Mutex::new(Vec::new())));
        let answer = |number: usize| {
            let (pacer, answered) = (pacer.clone(), answered.clone());
            async move {
                if let Some(held) = pacer.hold() {
                    held.until_released().await;
                }
                answered.lock().push(number);
            }
        };
        let crowd: JoinSet<()> = (0..20_000).map(answer).collect();
        let seen = answered.clone();
        let shopper = tokio::spawn(async move {
            tokio::task::yield_now().await;
            seen.lock().len()
        });
        assert!(shopper.await.unwrap() <= 4 * ANSWERS_PER_ROUND);
        crowd.join_all().await;
        assert_eq!(*answered.lock(), Vec::from_iter(0..20_000));
    }

    #[tokio::test(start_paused = true)]
    async fn a_node_is_overloaded_only_while_answers_go_on_being_held() {
        let pacer = Pacer::start();
        let held: Vec<Held> = (0..2 * MAX_HELD).filter_map(|_| pacer.hold()).collect();
        assert_eq!(held.len(), MAX_HELD);
        let after = async |wait| {
            tokio::time::advance(wait).await;
            for _ in 0..3 {
                tokio::task::yield_now().await;
            }
            pacer.is_overloaded()
        };
        assert!(!after(Duration::ZERO).await);
        assert!(after(OVERLOADED_AFTER).await);
        drop(held);
        assert!(!after(Duration::ZERO).await);
    }
}
