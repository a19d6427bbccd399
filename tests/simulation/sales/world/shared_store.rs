//! What the nodes share in place of Redis: a store for each room, the catalog and the roster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::line::model::{NodeId, Span, Timestamp};
use crate::line::store::redis::Member;
use crate::line::store::tuning::NODE_TIMEOUT;
use crate::line::store::{Document, Exchange, Store, Stored};
use crate::node::SharedStore;
use crate::simulation::link::{Link, Quality};
use crate::simulation::sales::plan::{Plan, ROOM, SUCCESSOR, Sabotage, StoreKind};
use crate::simulation::server::Server;

pub struct Servers {
    rooms: BTreeMap<&'static str, Arc<Server>>,
    /// The catalog is a document, as a journal is, so a store with no room keeps it.
    catalog: Arc<Server>,
    roster: Mutex<BTreeMap<NodeId, (Member, Timestamp)>>,
}

impl Servers {
    pub fn start(plan: &Plan) -> Self {
        let names = std::iter::once(ROOM).chain(plan.has_successor.then_some(SUCCESSOR));
        let rooms = names.map(|name| (name, Server::start(plan.store == StoreKind::Lua).into())).collect();
        Self { rooms, catalog: Server::start(false).into(), roster: Mutex::default() }
    }

    pub fn each(&self, change: impl Fn(&Server)) {
        self.rooms.values().chain([&self.catalog]).for_each(|server| change(server));
    }

    pub fn wipe(&self) {
        self.each(|server| {
            // A wipe of the model leaves its journal.
            server.run(server.store.at(server.now()).erase(true)).unwrap();
            server.store.wipe();
        });
        self.roster.lock().clear();
    }
}

/// One process's way to the servers.
pub struct Connection {
    servers: Arc<Servers>,
    quality: Quality,
    is_cut: Arc<AtomicBool>,
    to_catalog: Link,
}

impl Connection {
    pub fn new(plan: &Plan, node: usize, servers: Arc<Servers>) -> Self {
        let quality = Quality {
            seed: plan.seed << 8 | node as u64,
            round_trip: Span::from_seconds(plan.round_trip),
            loses_replies: false,
            sabotage: match plan.sabotage {
                Some(Sabotage::Store(sabotage)) => Some(sabotage),
                _ => None,
            },
        };
        let to_catalog = Link::unwatched(quality, servers.catalog.clone(), Arc::default());
        Self { servers, quality, is_cut: to_catalog.is_cut.clone(), to_catalog }
    }

    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.store(is_cut, Relaxed);
    }
}

#[async_trait]
impl SharedStore for Connection {
    fn room(&self, name: &str, _: bool) -> Arc<dyn Store> {
        Arc::new(Link::unwatched(self.quality, self.servers.rooms[name].clone(), self.is_cut.clone()))
    }

    async fn exchange_catalog(&self, exchange: &Exchange) -> Stored<Document> {
        self.to_catalog.journal(exchange).await
    }

    async fn connect_roster(&self) -> Stored<()> {
        Ok(())
    }

    fn is_flapping(&self) -> bool {
        false
    }

    async fn check_in(&self, member: Member) -> Stored<Vec<Member>> {
        let check_in = |server: &Server| {
            let (mut roster, now) = (self.servers.roster.lock(), server.now());
            roster.insert(member.id, (member, now));
            roster.retain(|_, (_, heard_at)| *heard_at > now - NODE_TIMEOUT);
            Ok(roster.values().map(|(member, _)| *member).collect())
        };
        self.to_catalog.carry(check_in).await
    }
}
