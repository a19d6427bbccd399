//! A pass is for one person, and so for a few networks at a time: `networks_per_pass`.
//!
//! The store decides, over all nodes. A node goes by its last answer for a while, so that few requests wait for one.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::batcher::Batcher;
use super::link::StoreLink;
use crate::line::model::{Span, Timestamp, VisitorId};
use crate::line::store::NetworkUse;
use crate::line::store::tuning::NETWORK_MEMORY;

const ASK_AGAIN_AFTER: Span = Span::secs(15);

pub struct Networks {
    link: Arc<StoreLink>,
    /// For each pass, the networks that it has been let in on, and when.
    known: Mutex<HashMap<VisitorId, Vec<(IpAddr, Timestamp)>>>,
    questions: Batcher<NetworkUse, bool>,
}

impl Networks {
    pub(super) fn new(link: &Arc<StoreLink>) -> Self {
        let (known, questions) = Default::default();
        Self { link: link.clone(), known, questions }
    }

    /// If not, [`Self::check_network`] has to say whether the pass may be used there.
    pub fn is_known_network(&self, id: VisitorId, network: IpAddr) -> bool {
        let since = self.link.now() - ASK_AGAIN_AFTER;
        let is_it = |(known, at): &(IpAddr, Timestamp)| *known == network && *at > since;
        self.known.lock().get(&id).is_some_and(|seen| seen.iter().any(is_it))
    }

    /// Returns whether the pass is let in. Without the store, a node counts the networks that it has seen itself.
    pub async fn check_network(&self, network_use: NetworkUse, network: IpAddr) -> bool {
        let by_store = self.questions.ask(network_use).await.and_then(Result::ok);
        let (most, now) = (self.link.view().rules.networks_per_pass.unwrap_or(u64::MAX), self.link.now());
        let mut networks = self.known.lock();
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

    pub(super) fn forget_old(&self, now: Timestamp) {
        self.known.lock().retain(|_, seen| seen.iter().any(|(_, at)| *at > now - NETWORK_MEMORY));
    }

    pub(super) async fn serve(&self) {
        self.link.serve(&self.questions, |store, call, uses| store.check_networks(call, uses)).await;
    }
}
