//! What `ropeline doctor` learns of each primary. It touches no key of a room.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::Instant;

use super::Redis;
use super::failure::IS_CLUSTER_NODE;
use super::inspection::Info;
use super::primary::Channel::Requests;
use super::scripts::{self, SCRATCH_KEYS};
use super::slot::{Slot, Topology};
use crate::line::store::{StoreError, Stored};

/// Hash tags are tried until there is one for each shard. This many miss none of a hundred shards.
const TAGS: usize = 2000;
const PINGS: usize = 3;

pub struct Examination {
    pub info: Info,
    /// None if the server hides it.
    pub appendfsync: Option<String>,
    /// The commands that a script was refused, or why it did not run.
    pub refused_commands: Stored<Vec<String>>,
    /// The shortest of a few.
    pub round_trip: Stored<Duration>,
}

impl Redis {
    /// One for each primary, with its address if it is a cluster's.
    pub async fn examine(&self) -> Stored<Vec<(Option<String>, Stored<Examination>)>> {
        let prefixes = (0..TAGS).map(|tag| format!("{}:doctor:{{{tag}}}:scratch-", self.prefix));
        let mut shards = Vec::new();
        for prefix in prefixes {
            let primary = self.topology.primary_of(prefix.as_bytes()).await?;
            if !shards.iter().any(|(known, _)| Arc::ptr_eq(known, &primary)) {
                shards.push((primary, prefix));
            }
        }
        let is_cluster = matches!(self.topology, Topology::Cluster(_));
        let examinations = shards.iter().map(async |(primary, prefix)| {
            (primary.server().filter(|_| is_cluster).map(ToString::to_string), self.examine_at(prefix).await)
        });
        Ok(join_all(examinations).await)
    }

    async fn examine_at(&self, prefix: &str) -> Stored<Examination> {
        let keys = SCRATCH_KEYS.map(|name| Bytes::from(format!("{prefix}{name}")));
        let slot = Slot::new(self.topology.clone(), keys[0].clone());
        slot.connect(false).await?;
        let info = Info::from(slot.send(Requests, "INFO", &[]).await.ok());
        // Such a node serves some keys, so a script may well run.
        if info.is_cluster_node() && matches!(self.topology, Topology::One(_)) {
            return Err(StoreError::Misconfigured(IS_CLUSTER_NODE.into()));
        }
        let setting = slot.send(Requests, "CONFIG", &["GET".into(), "appendfsync".into()]).await;
        Ok(Examination {
            info,
            appendfsync: setting.ok().and_then(|pair| pair.into_array().get(1)?.as_string()),
            round_trip: round_trip(&slot).await,
            // It is last, since the link to a replica is given up at the first write.
            refused_commands: slot.eval(Requests, &scripts::DOCTOR, keys, []).await,
        })
    }
}

async fn round_trip(slot: &Slot) -> Stored<Duration> {
    let mut shortest = Duration::MAX;
    for _ in 0..PINGS {
        let started = Instant::now();
        match slot.send(Requests, "PING", &[]).await {
            // A refusal has come as far as an answer.
            Ok(_) | Err(StoreError::Denied(_)) => shortest = shortest.min(started.elapsed()),
            Err(error) => return Err(error),
        }
    }
    Ok(shortest)
}
