//! Which primary of a cluster holds a key. A room lives in one hash slot, so it needs only a plain
//! link to that slot's owner, and the failure of another shard does not touch it.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fred::prelude::*;
use fred::types::config::Server;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::address::Address;
use super::attempts::{Latest, first_success};
use super::connection::Connection;
use super::primary::{Primary, Whereabouts};
use crate::line::store::{StoreError, Stored};

/// A room asks at its start and after each failure. All that ask within this time share one answer.
const MAP_LASTS: Duration = Duration::from_millis(200);

struct Shard {
    slots: RangeInclusive<i64>,
    /// The primary, and then its replicas.
    servers: Vec<Server>,
}

pub struct Cluster {
    address: Address,
    /// Every node heard of. Each look-up starts from a different one.
    seeds: Mutex<Vec<Server>>,
    shards: Latest<Arc<Vec<Shard>>>,
    primaries: Mutex<HashMap<Server, Weak<Primary>>>,
}

impl Cluster {
    pub fn new(address: Address) -> Arc<Self> {
        let seeds = address.config.server.hosts().into();
        Arc::new(Self { address, seeds, shards: Latest::default(), primaries: Mutex::default() })
    }

    pub async fn owner_of(self: &Arc<Self>, key: &[u8]) -> Stored<Arc<Primary>> {
        let shards = self.shards.get(|_, age| age < MAP_LASTS, || self.clone().look_up()).await?;
        let slot = i64::from(fred::util::redis_keyslot(key));
        let owner =
            shards.iter().find(|shard| shard.slots.contains(&slot)).and_then(|shard| shard.servers.first());
        let owner =
            owner.ok_or_else(|| StoreError::Unavailable("no cluster node holds the room's slot".into()))?;

        let mut primaries = self.primaries.lock();
        if let Some(primary) = primaries.get(owner).and_then(Weak::upgrade) {
            return Ok(primary);
        }
        let primary = Primary::new(self.address.clone(), Whereabouts::At(owner.clone()));
        primaries.retain(|_, primary| primary.strong_count() > 0);
        primaries.insert(owner.clone(), Arc::downgrade(&primary));
        Ok(primary)
    }

    async fn look_up(self: Arc<Self>) -> Stored<Arc<Vec<Shard>>> {
        let seeds = {
            let mut seeds = self.seeds.lock();
            let first = seeds.len().min(1);
            seeds.rotate_left(first);
            seeds.clone()
        };
        let shards = first_success(seeds.len(), |number| self.ask(seeds.iter().cycle().nth(number))).await?;

        let mut nodes = self.address.config.server.hosts();
        nodes.extend(shards.iter().flat_map(|shard| shard.servers.clone()));
        nodes.sort();
        nodes.dedup();
        let mut seeds = self.seeds.lock();
        seeds.retain(|known| nodes.contains(known));
        nodes.retain(|node| !seeds.contains(node));
        seeds.extend(nodes);
        Ok(shards.into())
    }

    async fn ask(&self, seed: Option<&Server>) -> Stored<Vec<Shard>> {
        let seed = seed.ok_or_else(|| StoreError::Unavailable("no cluster node is known".into()))?;
        let connection = Connection::open(&self.address, seed, CancellationToken::new()).await?;
        let ranges = connection.send("CLUSTER", vec!["SLOTS".into()]).await?;
        Ok(ranges.into_array().into_iter().filter_map(|range| shard(range, seed)).collect())
    }
}

/// Each range is its first slot, its last, its primary, and then its replicas.
fn shard(range: Value, asked: &Server) -> Option<Shard> {
    let range = range.into_array();
    let [first, last, servers @ ..] = range.as_slice() else { return None };
    let servers = servers.iter().filter_map(|entry| server(entry, asked)).collect();
    Some(Shard { slots: first.as_i64()?..=last.as_i64()?, servers })
}

/// A node that does not know its own address gives an empty one.
fn server(entry: &Value, asked: &Server) -> Option<Server> {
    let Value::Array(fields) = entry else { return None };
    let host = fields.first()?.as_string().filter(|host| !host.is_empty()).unwrap_or(asked.host.to_string());
    Some(Server::new(host, fields.get(1)?.as_i64()?.try_into().ok()?))
}
