//! Rate limits by key, in bounded memory.

use std::hash::Hash;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::fast::RandomState;
use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::DashMapStateStore;
use governor::{Quota, RateLimiter};

use crate::log::Throttle;

/// governor never evicts a key, so its map is looked at after this many checks.
const TIDY_EVERY: usize = 16_384;
/// With more keys than this still in debt, all are forgiven. Refusing new keys instead would let
/// whoever has many addresses lock everyone else out.
const MAX_KEYS: usize = 80_000;

pub struct Limiter<K: Hash + Eq + Clone> {
    /// None if there is no limit.
    buckets: Option<Buckets<K>>,
}

struct Buckets<K: Hash + Eq + Clone> {
    quota: Quota,
    keys: ArcSwap<Keys<K>>,
    checks: AtomicUsize,
    overflow_warning: Throttle,
}

type Keys<K> = RateLimiter<
    K,
    DashMapStateStore<K, RandomState>,
    LimitClock,
    NoOpMiddleware<<LimitClock as Clock>::Instant>,
>;

/// It is read for every request, and is quicker than the system's.
#[cfg(not(test))]
type LimitClock = governor::clock::DefaultClock;

/// tokio's, which a test can pause.
#[cfg(test)]
#[derive(Default)]
struct LimitClock(());

#[cfg(test)]
impl Clock for LimitClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        tokio::time::Instant::now().into_std()
    }
}

fn no_keys<K: Hash + Eq + Clone>(quota: Quota) -> Keys<K> {
    RateLimiter::dashmap_with_clock_and_hasher(quota, LimitClock::default(), RandomState::default())
}

impl<K: Hash + Eq + Clone> Limiter<K> {
    /// A `rate` of 0 is no limit.
    pub fn new(rate: u32, per: Duration, burst: u32) -> Self {
        let buckets = quota(rate, per, burst).map(|quota| Buckets {
            quota,
            keys: ArcSwap::from_pointee(no_keys(quota)),
            checks: AtomicUsize::new(1),
            overflow_warning: Throttle::default(),
        });
        Self { buckets }
    }

    /// An error says how long to wait.
    pub fn check(&self, key: &K) -> Result<(), Duration> {
        let Some(buckets) = &self.buckets else { return Ok(()) };
        let keys = buckets.keys.load();
        if buckets.checks.fetch_add(1, Relaxed) % TIDY_EVERY == 0 {
            buckets.tidy(&keys);
        }
        keys.check_key(key).map_err(|refusal| refusal.wait_time_from(keys.clock().now()))
    }
}

impl<K: Hash + Eq + Clone> Buckets<K> {
    fn tidy(&self, keys: &Keys<K>) {
        if keys.len() > TIDY_EVERY {
            keys.retain_recent();
        }
        if keys.len() > MAX_KEYS {
            self.keys.store(Arc::new(no_keys(self.quota)));
            if self.overflow_warning.is_due() {
                tracing::warn!(
                    "a rate limiter is tracking over {MAX_KEYS} clients, and has started afresh. Until the crowd thins, one client can exceed `limits.joins_per_minute` or `limits.requests_per_second`"
                );
            }
        }
    }
}

fn quota(rate: u32, per: Duration, burst: u32) -> Option<Quota> {
    let period = per.checked_div(rate)?;
    Some(Quota::with_period(period)?.allow_burst(NonZeroU32::new(burst)?))
}

/// One subscriber has a whole IPv6 /64.
pub fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_addresses_keep_the_map_bounded_and_a_busy_one_is_still_limited() {
        let limiter = Limiter::new(2, Duration::from_secs(3600), 2);
        let mut refused = 0;
        for address in 0..1_000_000u32 {
            assert!(limiter.check(&address).is_ok());
            refused += u32::from(address % 100 == 0 && limiter.check(&u32::MAX).is_err());
            if address % 1000 == 0 {
                assert!(limiter.buckets.as_ref().unwrap().keys.load().len() <= MAX_KEYS + TIDY_EVERY);
            }
        }
        assert!(refused > 9_900, "{refused}");
    }
}
