//! The nodes that share a Redis and a prefix. A sleeping room reports nothing, and learns here who is alive.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::primary::Channel;
use super::scripts;
use super::slot::{Slot, Topology, to_json};
use crate::line::model::{NodeId, RoomsHash};
use crate::line::store::Stored;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: NodeId,
    pub rooms: RoomsHash,
    /// Its link to Redis has not lately flapped, or failed while others worked.
    pub is_steady: bool,
}

pub struct Roster {
    slot: Slot,
    key: Bytes,
}

impl Roster {
    pub(super) fn new(topology: Topology, prefix: &str) -> Self {
        let key = Bytes::from(format!("{prefix}:nodes"));
        Self { slot: Slot::new(topology, key.clone()), key }
    }

    pub async fn connect(&self) -> Stored<()> {
        self.slot.connect(false).await
    }

    pub fn is_flapping(&self) -> bool {
        self.slot.is_flapping()
    }

    /// Returns the nodes that have checked in lately, this one included.
    pub async fn check_in(&self, member: Member) -> Stored<Vec<Member>> {
        self.slot.eval(Channel::Requests, &scripts::ROSTER, [self.key.clone()], [to_json(member)?]).await
    }
}
