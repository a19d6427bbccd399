//! A request that is not valid HTTP is refused by hyper, and never reaches the gate or its access
//! log. Yet it may be a webhook that the shop's own server used to accept, so it must leave a trace.
//! In HTTP/2 it leaves none, since hyper resets the stream and tells its caller nothing.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::log::Throttle;

/// Of one listener.
#[derive(Default)]
pub struct MalformedRequests {
    total: AtomicU64,
    warning: Throttle,
}

/// For one connection.
pub struct Reporter {
    requests: Arc<MalformedRequests>,
    peer: IpAddr,
}

impl MalformedRequests {
    pub fn total(&self) -> u64 {
        self.total.load(Relaxed)
    }

    pub fn reporter(self: &Arc<Self>, peer: IpAddr) -> Reporter {
        Reporter { requests: self.clone(), peer: peer.to_canonical() }
    }
}

impl Reporter {
    pub fn report(&self, cause: &dyn Display) {
        let total = self.requests.total.fetch_add(1, Relaxed) + 1;
        if self.requests.warning.is_due() {
            tracing::warn!(
                total,
                "refused a malformed request from {}: {cause}. The shop has not seen it. Common causes are an \
                 unescaped space, <, > or \" in the URL, a head over 64 KiB, and HTTPS sent to an HTTP port",
                self.peer
            );
        }
    }
}
