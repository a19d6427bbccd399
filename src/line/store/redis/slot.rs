//! Keys that live together, and the way to whichever primary holds them now.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use fred::prelude::*;
use serde::de::DeserializeOwned;

use super::address::Address;
use super::cluster::Cluster;
use super::failure::IS_CLUSTER_NODE;
use super::primary::{Channel, Primary, Whereabouts};
use super::scripts::{self, Script};
use crate::line::store::{Document, Exchange, StoreError, Stored};

/// The servers behind one URL.
#[derive(Clone)]
pub enum Topology {
    One(Arc<Primary>),
    Cluster(Arc<Cluster>),
}

impl Topology {
    pub fn new(address: Address) -> Self {
        let whereabouts = match &address.config.server {
            ServerConfig::Clustered { .. } => return Self::Cluster(Cluster::new(address)),
            ServerConfig::Sentinel { .. } => Whereabouts::AskSentinels,
            ServerConfig::Centralized { server } => Whereabouts::At(server.clone()),
        };
        Self::One(Primary::new(address, whereabouts))
    }

    pub async fn primary_of(&self, key: &[u8]) -> Stored<Arc<Primary>> {
        match self {
            Self::One(primary) => Ok(primary.clone()),
            Self::Cluster(cluster) => cluster.owner_of(key).await,
        }
    }
}

pub struct Slot {
    topology: Topology,
    /// Any key in the slot.
    key: Bytes,
    primary: ArcSwapOption<Primary>,
}

impl Slot {
    pub fn new(topology: Topology, key: Bytes) -> Self {
        Self { topology, key, primary: None.into() }
    }

    /// Finds the primary, at the start and after any failure.
    pub async fn connect(&self, records_sales: bool) -> Stored<()> {
        let primary = self.topology.primary_of(&self.key).await?;
        self.primary.store(Some(primary.clone()));
        primary.connect(records_sales).await
    }

    pub fn is_flapping(&self) -> bool {
        self.primary.load().as_ref().is_some_and(|primary| primary.is_flapping())
    }

    pub async fn send(&self, channel: Channel, name: &'static str, arguments: &[Value]) -> Stored<Value> {
        let primary =
            self.primary.load_full().ok_or_else(|| StoreError::Unavailable("not connected".into()))?;
        match (primary.send(channel, name, arguments).await, &self.topology) {
            (Err(StoreError::Unavailable(error)), Topology::One(_)) if error.starts_with("MOVED ") => {
                Err(StoreError::Misconfigured(IS_CLUSTER_NODE.into()))
            }
            (outcome, _) => outcome,
        }
    }

    /// Runs a script, and reads its reply as JSON.
    pub async fn eval<T: DeserializeOwned>(
        &self,
        channel: Channel,
        script: &Script,
        keys: impl IntoIterator<Item = Bytes>,
        arguments: impl IntoIterator<Item = Bytes>,
    ) -> Stored<T> {
        let mut command = vec![Value::Bytes(script.sha.clone()), Value::Null];
        command.extend(keys.into_iter().map(Value::Bytes));
        command[1] = Value::Integer(command.len() as i64 - 2);
        command.extend(arguments.into_iter().map(Value::Bytes));
        let reply = match self.send(channel, "EVALSHA", &command).await {
            Err(StoreError::Unavailable(error)) if error.starts_with("NOSCRIPT") => {
                command[0] = Value::Bytes(script.source.clone());
                self.send(channel, "EVAL", &command).await
            }
            outcome => outcome,
        }?;
        serde_json::from_slice(reply.as_bytes().unwrap_or_default()).map_err(garbled)
    }

    /// Reads or replaces the document at `key`.
    pub async fn exchange(&self, channel: Channel, key: Bytes, exchange: &Exchange) -> Stored<Document> {
        let mut arguments = vec![to_json(exchange.known)?];
        if let Some((revision, text)) = &exchange.replacement {
            arguments.extend([to_json(revision)?, text.clone().into()]);
        }
        self.eval(channel, &scripts::DOCUMENT, [key], arguments).await
    }
}

pub fn to_json(value: impl serde::Serialize) -> Stored<Bytes> {
    serde_json::to_vec(&value).map(Bytes::from).map_err(garbled)
}

fn garbled(error: serde_json::Error) -> StoreError {
    StoreError::Unavailable(format!("a script's JSON is not as expected: {error}"))
}
