//! Where the nodes that share a Redis and a prefix keep the rooms that were made by API.

use bytes::Bytes;

use super::primary::Channel;
use super::slot::{Slot, Topology};
use crate::line::store::{Document, Exchange, Stored};

pub struct SharedCatalog {
    slot: Slot,
    key: Bytes,
}

impl SharedCatalog {
    pub(super) fn new(topology: Topology, prefix: &str) -> Self {
        let key = Bytes::from(format!("{prefix}:rooms"));
        Self { slot: Slot::new(topology, key.clone()), key }
    }

    pub async fn exchange(&self, exchange: &Exchange) -> Stored<Document> {
        let send = || Box::pin(self.slot.exchange(Channel::Requests, self.key.clone(), exchange));
        if let Ok(document) = send().await {
            return Ok(document);
        }
        Box::pin(self.slot.connect(false)).await?;
        send().await
    }
}
