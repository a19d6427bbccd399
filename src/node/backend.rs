//! Where a node's rooms keep their lines, and how a room is opened there. Rooms may come and go at any time.

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

use super::embedded::Embedded;
use super::membership::Membership;
use crate::config::{Config, Error, RoomConfig};
use crate::line::clock::Clock;
use crate::line::journal::Keeper;
use crate::line::model::{Id, NodeId};
use crate::line::room::{Fleet, Room};
use crate::line::scheduler::{self, Running};
use crate::line::store::memory::MemoryStore;
use crate::line::store::redis::{Redis, SharedCatalog};
use crate::line::store::{Store, StoreError};

pub struct Backend {
    fleet: Arc<Fleet>,
    pub kind: Kind,
}

pub enum Kind {
    Embedded(Embedded),
    Redis(Shared),
}

pub struct Shared {
    redis: Redis,
    pub catalog: SharedCatalog,
    pub membership: Arc<Membership>,
    _checking_in: AbortOnDropHandle<()>,
}

/// A room runs until the last copy of this is dropped.
#[derive(Clone)]
pub struct Opened {
    pub room: Arc<Room>,
    pub journal: Arc<Keeper>,
    pub running: Arc<Running>,
}

impl Backend {
    pub async fn new(config: &Config) -> Result<Self, Error> {
        let fleet = Fleet::new(NodeId(Id::random()));
        let Some(settings) = &config.redis else {
            fleet.set_roster(vec![fleet.node()], vec![fleet.node()]);
            return Ok(Self { fleet, kind: Kind::Embedded(Embedded::open(config).await?) });
        };
        let redis = Redis::new(settings.address.clone(), &settings.prefix);
        let membership = Membership::new(redis.roster(), fleet.clone(), config);
        let checking_in = AbortOnDropHandle::new(tokio::spawn(membership.clone().keep_checking_in()));
        let shared = Shared { catalog: redis.catalog(), redis, membership, _checking_in: checking_in };
        Ok(Self { fleet, kind: Kind::Redis(shared) })
    }

    pub fn shared(&self) -> Option<&Shared> {
        match &self.kind {
            Kind::Redis(shared) => Some(shared),
            Kind::Embedded(_) => None,
        }
    }

    /// It has yet to be connected.
    pub async fn store(&self, room: &str, sells: bool) -> Result<Arc<dyn Store>, Error> {
        Ok(match &self.kind {
            Kind::Redis(shared) => Arc::new(shared.redis.room(room, sells)),
            Kind::Embedded(embedded) => embedded.store(room).await?,
        })
    }

    pub async fn open(&self, config: &RoomConfig) -> Result<Opened, Error> {
        let store = match config.fault() {
            // Its limits may be what could not be read, so it must not move the real line.
            Some(_) => Arc::new(MemoryStore::new(Clock::system())),
            None => self.store(&config.name, config.sells()).await?,
        };
        let settings = config.settings.clone();
        let room =
            Arc::new(Room::new(&config.name, settings, store.clone(), Clock::system(), self.fleet.clone()));
        let (running, journal) = (scheduler::start(room.clone()).await, Keeper::new(room.clone(), store));
        // As with a wrong password, no waiting will help. A room made by API is opened all the same, to guard its paths.
        let cause = room.snapshot().view.outage.as_ref().map(|outage| outage.error());
        if let (Some(StoreError::Misconfigured(fix)), None) = (cause, &config.by_api) {
            return Err(Error(format!("cannot use Redis: {fix}")));
        }
        running.spawn(journal.clone().run());
        Ok(Opened { room, journal, running: running.into() })
    }
}
