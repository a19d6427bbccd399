//! This node's entry in the roster of those that share a Redis.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::services::SharedStore;
use crate::config::Config;
use crate::line::model::{Id, RoomsHash};
use crate::line::room::{self, Fleet};
use crate::line::store::StoreError;
use crate::line::store::redis::Member;
use crate::log::Throttle;

const CHECK_IN_EVERY: Duration = Duration::from_secs(1);
/// Longer than a room that is made by API takes to reach every node, or a dead node stays on the roster.
const DIFFERENT_FOR: Duration = Duration::from_secs(5);

pub struct Membership {
    store: Arc<dyn SharedStore>,
    fleet: Arc<Fleet>,
    rooms: Mutex<RoomsHash>,
    has_news: Notify,
    /// The nodes, if not all have the same rooms, and since when it has been just so.
    difference: Mutex<Option<(Vec<Member>, Instant)>>,
    refusal_warning: Throttle,
    difference_warning: Throttle,
}

impl Membership {
    pub fn new(store: Arc<dyn SharedStore>, fleet: Arc<Fleet>, config: &Config) -> Arc<Self> {
        let (has_news, difference, refusal_warning, difference_warning) = Default::default();
        let rooms = rooms_hash(config).into();
        Arc::new(Self { store, fleet, rooms, has_news, difference, refusal_warning, difference_warning })
    }

    /// Lets the other nodes know which rooms this one has from now on.
    pub fn announce_rooms(&self, config: &Config) {
        *self.rooms.lock() = rooms_hash(config);
        self.has_news.notify_one();
    }

    pub fn rooms_differ(&self) -> bool {
        self.difference.lock().as_ref().is_some_and(|(_, since)| since.elapsed() >= DIFFERENT_FOR)
    }

    /// Waits, for no longer than `patience`, until every node has the same rooms as this one.
    pub async fn until_all_agree(&self, patience: Duration) {
        let agreed = async {
            while self.check_in().await && self.difference.lock().is_some() {
                sleep(Duration::from_millis(100)).await;
            }
        };
        let _ = timeout(patience, agreed).await;
    }

    /// While Redis is down the last roster stands. The rooms log the outage.
    pub async fn keep_checking_in(self: Arc<Self>) {
        let mut is_connected = false;
        loop {
            if is_connected || self.store.connect_roster().await.is_ok() {
                is_connected = self.check_in().await;
            }
            let _ = timeout(CHECK_IN_EVERY, self.has_news.notified()).await;
        }
    }

    async fn check_in(&self) -> bool {
        let rooms = *self.rooms.lock();
        let is_flapping = self.store.is_flapping();
        let is_steady = self.fleet.is_link_steady() && !is_flapping;
        let member = Member { id: self.fleet.node(), rooms, is_steady };
        match self.store.check_in(member).await {
            Ok(members) => {
                let alike = members.iter().filter(|member| member.rooms == rooms).map(|member| member.id);
                self.fleet.set_roster(room::Roster {
                    alive: members.iter().map(|member| member.id).collect(),
                    alike: alike.collect(),
                    has_steady_peer: members
                        .iter()
                        .any(|member| member.is_steady && member.id != self.fleet.node()),
                });
                // Only now that it has said so. If every link flaps, the last node to check in finds no steady peer.
                if is_flapping {
                    self.note_flapping();
                }
                self.compare_rooms(members, rooms);
                true
            }
            Err(error) => {
                if matches!(error, StoreError::Denied(_)) && self.refusal_warning.is_due() {
                    tracing::warn!(
                        "quiet rooms cannot sleep: {error}. Let this user have every key under `store.prefix`"
                    );
                }
                false
            }
        }
    }

    fn note_flapping(&self) {
        if self.fleet.is_link_steady() {
            tracing::warn!(
                "this node's connections to Redis keep breaking. While another node's link is sound, it fails `health` \
                 until its own has held for 10 s"
            );
        }
        self.fleet.note_cut_off();
    }

    fn compare_rooms(&self, mut members: Vec<Member>, ours: RoomsHash) {
        members.sort_unstable_by_key(|member| member.id);
        let others = members.iter().filter(|member| member.rooms != ours).count();
        let mut difference = self.difference.lock();
        let earlier = difference.take().filter(|(known, _)| *known == members);
        *difference = (others > 0).then(|| earlier.unwrap_or((members, Instant::now())));
        drop(difference);
        if self.rooms_differ() && self.difference_warning.is_due() {
            tracing::warn!(
                "the rooms differ between this node and {others} other(s), and a node serves ungated the paths of a room \
                 that it lacks. Give every node the same config, and reload them"
            );
        }
    }
}

fn rooms_hash(config: &Config) -> RoomsHash {
    let mut names: Vec<&str> = config.rooms.iter().map(|room| room.name.as_str()).collect();
    names.sort_unstable();
    RoomsHash(Id::hashed(&names.join(" ")))
}
