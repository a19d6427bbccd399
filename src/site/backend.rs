//! Where a node's rooms keep their lines, and how a room is opened there. Rooms may come and go at any time.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::clock::Clock;
use crate::config::{Config, RoomConfig};
use crate::log::Throttle;
use crate::queue::VisitorId;
use crate::room::{Fleet, Room};
use crate::scheduler::{self, Running};
use crate::store::memory::MemoryStore;
use crate::store::redis::{Member, Redis, Roster};
use crate::store::{Store, StoreError};

const CHECK_IN_EVERY: Duration = Duration::from_secs(1);

pub struct Backend {
    fleet: Arc<Fleet>,
    /// None for the embedded store.
    redis: Option<Shared>,
}

struct Shared {
    redis: Redis,
    membership: Arc<Membership>,
    _checking_in: AbortOnDropHandle<()>,
}

impl Backend {
    pub fn new(config: &Config) -> Self {
        let fleet = Fleet::new(VisitorId::random());
        let Some(settings) = &config.redis else {
            fleet.set_roster(vec![fleet.node()], vec![fleet.node()]);
            return Self { fleet, redis: None };
        };
        let redis = Redis::new(settings.address.clone(), &settings.prefix);
        let membership = Arc::new(Membership {
            roster: redis.roster(),
            fleet: fleet.clone(),
            rooms: rooms_hash(config).into(),
            refusal_warning: Throttle::default(),
        });
        let checking_in = AbortOnDropHandle::new(tokio::spawn(membership.clone().keep_checking_in()));
        Self { fleet, redis: Some(Shared { redis, membership, _checking_in: checking_in }) }
    }

    /// Lets the other nodes know which rooms this one has from now on.
    pub fn announce_rooms(&self, config: &Config) {
        if let Some(shared) = &self.redis {
            *shared.membership.rooms.lock() = rooms_hash(config);
        }
    }

    /// The room runs until its [`Running`] is dropped.
    pub async fn open(&self, config: &RoomConfig) -> (Arc<Room>, Running) {
        let sells = config.claims || config.settings.rules.stock.is_some();
        let store: Arc<dyn Store> = match &self.redis {
            Some(shared) => Arc::new(shared.redis.room(&config.name, sells)),
            None => Arc::new(MemoryStore::new(Clock::system())),
        };
        let settings = config.settings.clone();
        let room = Arc::new(Room::new(&config.name, settings, store, Clock::system(), self.fleet.clone()));
        (room.clone(), scheduler::start(room).await)
    }
}

fn rooms_hash(config: &Config) -> VisitorId {
    let mut names: Vec<&str> = config.rooms.iter().map(|room| room.name.as_str()).collect();
    names.sort_unstable();
    VisitorId::hashed(&names.join(" "))
}

/// This node's entry in the roster.
struct Membership {
    roster: Roster,
    fleet: Arc<Fleet>,
    rooms: Mutex<VisitorId>,
    refusal_warning: Throttle,
}

impl Membership {
    /// While Redis is down the last roster stands. The rooms log the outage.
    async fn keep_checking_in(self: Arc<Self>) {
        let mut is_connected = false;
        loop {
            if is_connected || self.roster.connect().await.is_ok() {
                is_connected = self.check_in().await;
            }
            tokio::time::sleep(CHECK_IN_EVERY).await;
        }
    }

    async fn check_in(&self) -> bool {
        let rooms = *self.rooms.lock();
        match self.roster.check_in(Member { id: self.fleet.node(), rooms }).await {
            Ok(members) => {
                let alike = members.iter().filter(|member| member.rooms == rooms).map(|member| member.id);
                self.fleet.set_roster(members.iter().map(|member| member.id).collect(), alike.collect());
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
}
