//! Which of the shop's servers takes a request.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use http::HeaderMap;
use http::header::HOST;

use super::pool::{Lease, Pool};
use crate::config::{Shop, Upstreams};
use crate::http::headers::FORWARDED_HOST;
use crate::http::parse::forwarded;
use crate::http::parse::host::{self, Pattern};

pub struct Balancers {
    usual: Balancer,
    by_host: Vec<(Pattern, Balancer)>,
    pub stall_timeout: Duration,
}

pub struct Balancer {
    pools: Vec<Arc<Pool>>,
    /// Where the search starts, so that servers with equal loads take turns.
    next: AtomicUsize,
}

impl Balancers {
    pub fn start(Upstreams { usual, by_host }: Upstreams, stall_timeout: Duration) -> Self {
        let start = |Shop(servers)| {
            let has_peers = servers.len() > 1;
            let pools = servers.into_iter().map(|server| Pool::start(server, stall_timeout, has_peers));
            Balancer { pools: pools.collect(), next: AtomicUsize::default() }
        };
        let by_host = by_host.into_iter().map(|(host, shop)| (host, start(shop))).collect();
        Self { usual: start(usual), by_host, stall_timeout }
    }

    /// The gate has left only hosts that it has checked: that of a trusted proxy's client, and `Host`.
    pub fn for_request(&self, headers: &HeaderMap) -> &Balancer {
        if self.by_host.is_empty() {
            return &self.usual;
        }
        let forwarded = forwarded::items(headers.get_all(FORWARDED_HOST).into_iter()).next_back();
        let hosts = forwarded.into_iter().chain(headers.get(HOST).map(|host| host.as_bytes()));
        hosts.filter_map(host::name).find_map(|host| self.for_host(host)).unwrap_or(&self.usual)
    }

    fn for_host(&self, host: &str) -> Option<&Balancer> {
        let fits = self.by_host.iter().filter_map(|(pattern, balancer)| Some((pattern.fit(host)?, balancer)));
        fits.max_by_key(|(fit, _)| *fit).map(|(_, balancer)| balancer)
    }
}

impl Balancer {
    /// The server with the fewest requests, of those not yet `tried`. A dead one comes last, unless its rest is over.
    pub fn choose(&self, tried: &[Lease]) -> Option<Lease> {
        if let ([only], []) = (&self.pools[..], tried) {
            return Some(only.lease());
        }
        let (later, earlier) =
            self.pools.split_at(self.next.fetch_add(1, Relaxed).checked_rem(self.pools.len())?);
        let untried = earlier.iter().chain(later).filter(|pool| !tried.iter().any(|lease| lease.is_of(pool)));
        let on_trial = untried.clone().find(|pool| pool.health.begin_trial());
        on_trial
            .or_else(|| untried.min_by_key(|pool| (pool.health.is_dead(), pool.in_flight())))
            .map(Pool::lease)
    }
}
