//! Idle connections to the shop. The newest is used first, so that a surplus ages out.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::link::Link;
use super::resolver::Resolver;
use super::short_reads::LargeBuffers;
use crate::config::Upstream;

/// Under the 5 s after which Node.js and Apache close theirs.
pub const MAX_IDLE_TIME: Duration = Duration::from_secs(4);
const MAX_IDLE: usize = 1024;

pub struct Pool {
    pub upstream: Upstream,
    pub stall_timeout: Duration,
    pub resolver: Resolver,
    pub large_buffers: LargeBuffers,
    /// Oldest first.
    idle: Mutex<VecDeque<Idle>>,
}

struct Idle {
    link: Link,
    since: Instant,
}

impl Pool {
    pub fn start(upstream: Upstream, stall_timeout: Duration) -> Arc<Self> {
        let pool = Arc::new(Self {
            upstream,
            stall_timeout,
            resolver: Resolver::default(),
            large_buffers: LargeBuffers::default(),
            idle: Mutex::default(),
        });
        tokio::spawn(close_old_links(Arc::downgrade(&pool)));
        pool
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
