//! Idle connections to the shop. The newest is used first, so that a surplus ages out.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::link::Link;
use crate::config::Upstream;

/// Under the 5 s after which Node.js and Apache close theirs.
pub const MAX_IDLE_TIME: Duration = Duration::from_secs(4);
const MAX_IDLE: usize = 1024;

pub struct Pool {
    pub upstream: Upstream,
    pub stall_timeout: Duration,
    /// Oldest first.
    idle: Mutex<VecDeque<(Instant, Link)>>,
}

impl Pool {
    pub fn start(upstream: Upstream, stall_timeout: Duration) -> Arc<Self> {
        let pool = Arc::new(Self { upstream, stall_timeout, idle: Mutex::default() });
        let weak = Arc::downgrade(&pool);
        tokio::spawn(async move {
            while weak
                .upgrade()
                .map(|pool| pool.idle.lock().retain(|(since, _)| since.elapsed() < MAX_IDLE_TIME))
                .is_some()
            {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        pool
    }

    pub fn take(&self, max_idle_time: Duration) -> Option<Link> {
        loop {
            let (_, mut link) = {
                let mut idle = self.idle.lock();
                idle.back().filter(|(since, _)| since.elapsed() < max_idle_time)?;
                idle.pop_back()?
            };
            if link.is_ready() {
                return Some(link);
            }
        }
    }

    pub fn put(&self, mut link: Link) {
        if link.is_ready() {
            let mut idle = self.idle.lock();
            if idle.len() < MAX_IDLE {
                idle.push_back((Instant::now(), link));
            }
        }
    }
}
