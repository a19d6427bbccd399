//! Making and removing rooms while the node runs.

use std::sync::Arc;

use super::Node;
use crate::config::{Definition, Error, Mistakes};
use crate::line::model::{Span, Timestamp};
use crate::line::store::{Mergeable, Store, StoreError};
use crate::node::registry::{RoomRegistry, read_room};
use crate::node::sealed;

/// The same as for a config file.
const MAX_CATALOG: usize = 4 << 20;
/// Every node that reaches Redis has closed a removed room by then.
const CLOSING_TIME: Span = Span::millis(2500);
/// Each failed attempt means that another node has made or removed a room.
const MAX_ATTEMPTS: usize = 30;

pub struct Put {
    pub is_new: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{}", .0.text)]
    Mistakes(Mistakes),
    #[error("the room is in the config file. Change it there and reload, or choose another name")]
    InFile,
    #[error(
        "a node that starts while Redis is down would not know to expect this room, and would serve its paths \
         ungated. Add a [defaults] table, which may be empty, to every node's config, and reload"
    )]
    Unexpected,
    #[error("there is no room of that name")]
    Unknown,
    #[error("the rooms made by API would take over {} MiB. Remove those of past sales", MAX_CATALOG >> 20)]
    TooLarge,
    #[error("other calls keep changing the rooms. Try again")]
    Busy,
    /// Nothing has changed.
    #[error("{0}")]
    Store(StoreError),
    /// The change may have been made.
    #[error("{0}")]
    Unconfirmed(StoreError),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl Node {
    pub async fn put_room(&self, name: &str, definition: Definition) -> Result<Put, Refusal> {
        for _ in 0..MAX_ATTEMPTS {
            let mut registry = self.registry.lock().await;
            let now = self.catch_up(&mut registry, name).await?;
            let is_new = !registry.catalog().has(name);
            if is_new && registry.file.redis.is_some() && !registry.file.expects_rooms_by_api() {
                return Err(Refusal::Unexpected);
            }
            let (room, mistakes) = read_room(&registry.file, name, &definition, now).await?;
            let site = self.site.load_full();
            if let Some(mistakes) = mistakes.or_else(|| site.config.conflict(&room)) {
                return Err(Refusal::Mistakes(mistakes));
            }
            let catalog =
                registry.catalog().with(name, Some(sealed::seal(&site.keys, name, definition.clone())), now);
            if catalog.to_text().len() > MAX_CATALOG {
                return Err(Refusal::TooLarge);
            }
            // The removal of an earlier room of this name may be under way, or have been cut short.
            if let Some(removed_at) = registry.catalog().removed_at(name) {
                self.until_closed_everywhere(removed_at + CLOSING_TIME - now).await;
                registry.sync(&self.backend).await.map_err(Refusal::Store)?;
                if registry.has_news() {
                    continue;
                }
                self.erase(name, false).await?;
            }
            if registry.replace(&self.backend, catalog).await.map_err(Refusal::Unconfirmed)? {
                self.apply(&mut registry).await?;
                let mut warnings =
                    [site.config.warnings_of(&room), self.warnings_of_keeping(&registry)].concat();
                let is_given = |key: &str| definition.get(key).is_some_and(|value| !value.is_null());
                if !["paths", "hosts", "query"].into_iter().any(is_given) && room.covers_everything() {
                    warnings
                        .push("with no `paths`, `hosts` or `query`, the room covers the whole site".into());
                }
                return Ok(Put { is_new, warnings });
            }
        }
        Err(Refusal::Busy)
    }

    /// Returns how many sales are kept. For a room that was removed earlier, it looks at those again.
    pub async fn remove_room(&self, name: &str, discards_sales: bool) -> Result<u64, Refusal> {
        let closing_time = self.strike_out(name).await?;
        tokio::join!(self.until_closed_everywhere(closing_time), self.until_late_sales_are_recorded());
        let mut registry = self.registry.lock().await;
        self.catch_up(&mut registry, name).await?;
        if registry.catalog().has(name) {
            return Err(Refusal::Busy);
        }
        self.erase(name, discards_sales).await
    }

    /// After a change of `secret`, so that the rooms do not depend on the previous one. A failure is tried again.
    pub(super) async fn reseal_secrets(&self, registry: &mut RoomRegistry) {
        if !registry.has_new_keys {
            return;
        }
        let Some(catalog) = registry.catalog().resealed(&self.site.load().keys) else {
            registry.has_new_keys = !registry.is_confirmed;
            return;
        };
        if registry.replace(&self.backend, catalog).await == Ok(true) {
            registry.has_new_keys = self.apply(registry).await.is_err();
        }
    }

    /// Returns how much longer other nodes may run the room.
    async fn strike_out(&self, name: &str) -> Result<Span, Refusal> {
        let mut registry = self.registry.lock().await;
        for _ in 0..MAX_ATTEMPTS {
            let now = self.catch_up(&mut registry, name).await?;
            if !registry.catalog().has(name) {
                return Ok(registry.catalog().removed_at(name).ok_or(Refusal::Unknown)? + CLOSING_TIME - now);
            }
            let catalog = registry.catalog().with(name, None, now);
            if registry.replace(&self.backend, catalog).await.map_err(Refusal::Unconfirmed)? {
                self.apply(&mut registry).await?;
                return Ok(CLOSING_TIME);
            }
        }
        Err(Refusal::Busy)
    }

    /// Before a change to the room `name`. Returns the store's time.
    async fn catch_up(&self, registry: &mut RoomRegistry, name: &str) -> Result<Timestamp, Refusal> {
        if registry.file.rooms.iter().any(|room| room.name == name) {
            return Err(Refusal::InFile);
        }
        let now = registry.sync(&self.backend).await.map_err(Refusal::Store)?;
        self.apply(registry).await?;
        Ok(now)
    }

    pub(super) async fn follow_catalog_once(&self) -> Result<(), Refusal> {
        let mut registry = self.registry.lock().await;
        let now = registry.sync(&self.backend).await.map_err(Refusal::Store)?;
        let old = self.site.load_full();
        if !registry.has_news() {
            self.reseal_secrets(&mut registry).await;
            return Ok(());
        }
        self.apply(&mut registry).await?;
        // This node was cut off when the room was removed, and may have put its keys back on returning.
        let is_late =
            |name: &&str| registry.catalog().removed_at(name).is_some_and(|at| now > at + CLOSING_TIME);
        let by_api = old.config.rooms.iter().filter(|room| room.by_api.is_some());
        let late: Vec<&str> = by_api.map(|room| room.name.as_str()).filter(is_late).collect();
        for name in late {
            self.erase(name, false).await?;
        }
        Ok(())
    }

    async fn until_closed_everywhere(&self, at_most: Span) {
        if let Some(shared) = self.backend.shared().filter(|_| at_most > Span::ZERO) {
            Box::pin(shared.membership.until_all_agree(at_most.min(CLOSING_TIME).duration())).await;
        }
    }

    pub(super) async fn erase(&self, name: &str, discards_sales: bool) -> Result<u64, Refusal> {
        self.store_of_removed(name).await?.erase(discards_sales).await.map_err(Refusal::Unconfirmed)
    }

    /// For the sales that it has left.
    pub async fn store_of_removed(&self, name: &str) -> Result<Arc<dyn Store>, Refusal> {
        let store = self.backend.store(name, false).await?;
        store.connect().await.map_err(Refusal::Store)?;
        Ok(store)
    }

    fn warnings_of_keeping(&self, registry: &RoomRegistry) -> Vec<String> {
        let mut warnings = self.disk_failures();
        if registry.file.redis.is_none() && registry.file.data_file.is_none() {
            warnings.push("with no data file this room ends with the process. Set `store.file`".into());
        }
        warnings
    }
}
