//! One server of the shop, and the idle connections to it. The newest is used first, so that a surplus ages out.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::failure::Failure;
use super::health::Health;
use super::link::Link;
use super::resolver::Resolver;
use super::short_reads::LargeBuffers;
use crate::config::Upstream;

/// Under the 5 s after which Node.js and Apache close theirs.
pub const MAX_IDLE_TIME: Duration = Duration::from_secs(4);
const MAX_IDLE: usize = 1024;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Where another server can take the request. It allows for one lost packet.
const SHORT_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Pool {
    pub upstream: Upstream,
    pub stall_timeout: Duration,
    pub health: Health,
    has_peers: bool,
    in_flight: AtomicUsize,
    resolver: Resolver,
    large_buffers: LargeBuffers,
    /// Oldest first.
    idle: Mutex<VecDeque<Idle>>,
}

/// Counts as a request in flight until it is dropped.
pub struct Lease(Arc<Pool>);

impl Lease {
    pub fn is_of(&self, pool: &Arc<Pool>) -> bool {
        Arc::ptr_eq(&self.0, pool)
    }
}

impl std::ops::Deref for Lease {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
    }
}

struct Idle {
    link: Link,
    since: Instant,
}

impl Pool {
    pub fn start(upstream: Upstream, stall_timeout: Duration, has_peers: bool) -> Arc<Self> {
        let pool = Arc::new(Self {
            upstream,
            stall_timeout,
            health: Health::default(),
            has_peers,
            in_flight: AtomicUsize::default(),
            resolver: Resolver::default(),
            large_buffers: LargeBuffers::default(),
            idle: Mutex::default(),
        });
        tokio::spawn(close_old_links(Arc::downgrade(&pool)));
        pool
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        self.in_flight.fetch_add(1, Relaxed);
        Lease(self.clone())
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.load(Relaxed)
    }

    pub async fn connect(&self) -> Result<Link, Failure> {
        let patience = if self.has_peers { SHORT_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT };
        let open = Link::open(&self.upstream, &self.resolver, &self.large_buffers);
        let opened = tokio::time::timeout(patience.min(self.upstream.timeout), open).await;
        opened.map_err(|_| std::io::Error::from(std::io::ErrorKind::TimedOut))?
    }

    pub fn note_answer(&self) {
        if self.health.note_answer() && self.has_peers {
            tracing::info!("the shop at {} answers again", self.upstream);
        }
    }

    /// A server that accepts and hangs up counts as dead too. It would otherwise have the fewest requests, and get them all.
    pub fn note_failure(&self, failure: &Failure) {
        let is_dead = match failure {
            Failure::Connect(_) => true,
            Failure::Broken(error) => !error.is_parse(),
            Failure::Slow | Failure::Upload => false,
        };
        if is_dead && self.health.note_failure() && self.has_peers {
            tracing::warn!("skipping the shop at {} until it answers again: {failure}", self.upstream);
        }
    }

    pub fn take(&self, max_idle_time: Duration) -> Option<Link> {
        loop {
            let mut link = self.pop_newest(max_idle_time)?;
            if link.is_ready() {
                return Some(link);
            }
        }
    }

    fn pop_newest(&self, max_idle_time: Duration) -> Option<Link> {
        let mut idle = self.idle.lock();
        if idle.back()?.since.elapsed() >= max_idle_time {
            return None;
        }
        idle.pop_back().map(|newest| newest.link)
    }

    pub fn put(&self, mut link: Link) {
        if link.is_ready() {
            let mut idle = self.idle.lock();
            if idle.len() < MAX_IDLE {
                idle.push_back(Idle { link, since: Instant::now() });
            }
        }
    }
}

/// Runs until the pool is dropped.
async fn close_old_links(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Some(pool) = pool.upgrade() else { return };
        pool.idle.lock().retain(|idle| idle.since.elapsed() < MAX_IDLE_TIME);
    }
}
