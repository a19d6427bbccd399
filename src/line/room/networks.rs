//! A pass is for one person, and so for a few networks at a time: `networks_per_pass`.
//!
//! The store decides, over all nodes. A node goes by its last answer for a while, so that few requests wait for one.

use std::net::IpAddr;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Room;
use crate::line::model::{Span, Timestamp, VisitorId};
use crate::line::store::NetworkUse;
use crate::line::store::tuning::NETWORK_MEMORY;

const ASK_AGAIN_AFTER: Span = Span::secs(15);

/// For each pass, the networks that it has been let in on, and when.
#[derive(Default)]
pub struct Networks(Mutex<HashMap<VisitorId, Vec<(IpAddr, Timestamp)>>>);

impl Networks {
    pub(super) fn forget_old(&self, now: Timestamp) {
        self.0.lock().retain(|_, seen| seen.iter().any(|(_, at)| *at > now - NETWORK_MEMORY));
    }
}

impl Room {
    /// If not, [`Room::check_network`] has to say whether the pass may be used there.
    pub fn is_known_network(&self, id: VisitorId, network: IpAddr) -> bool {
        let since = self.now() - ASK_AGAIN_AFTER;
        let is_it = |(known, at): &(IpAddr, Timestamp)| *known == network && *at > since;
        self.networks.0.lock().get(&id).is_some_and(|seen| seen.iter().any(is_it))
    }

    /// Returns whether the pass is let in. Without the store, a node counts the networks that it has seen itself.
    pub async fn check_network(&self, network_use: NetworkUse, network: IpAddr) -> bool {
        let by_store = self.network_uses.ask(network_use).await.and_then(Result::ok);
        let (most, now) = (self.view.load().rules.networks_per_pass.unwrap_or(u64::MAX), self.now());
        let mut networks = self.networks.0.lock();
        let seen = networks.entry(network_use.id).or_default();
        let is_other = |(known, at): &(IpAddr, Timestamp)| *known != network && *at > now - NETWORK_MEMORY;
        let has_room = (seen.iter().filter(|seen| is_other(seen)).count() as u64) < most;
        let is_let_in = has_room && by_store != Some(false);
        if is_let_in {
            seen.retain(is_other);
            seen.push((network, now));
        }
        is_let_in
    }
}
