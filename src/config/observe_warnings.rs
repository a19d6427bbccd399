//! What a dry run lets through that its operator may not have in mind.

use super::{Area, Config, RoomConfig};
use crate::http::rule::{PathPattern, Rule};

impl Config {
    /// For a room that observes, by its settings or by an override.
    pub(crate) fn risks_of_observing(&self, room: &RoomConfig) -> Vec<String> {
        let holds_people = |other: &&std::sync::Arc<RoomConfig>| !other.settings.rules.observe;
        let outranked = self.rooms.iter().filter(holds_people).find(|other| room.takes_requests_from(other));
        Vec::from_iter(outranked.map(|other| {
            format!(
                "it covers part of room {}, and while it observes nobody waits for that part. Give it other `paths` \
                 or `hosts` if they should",
                other.name
            )
        }))
    }
}

impl RoomConfig {
    /// Whether this room is the more specific of the two for some request.
    fn takes_requests_from(&self, other: &Self) -> bool {
        let outranks = self.areas.iter().any(|area| other.areas.iter().any(|wider| area.outranks(wider)));
        outranks && self.name != other.name && self.settings.gate.overlaps(other.settings.gate)
    }
}

impl Area {
    fn outranks(&self, other: &Self) -> bool {
        let is_within = |inner: &PathPattern, outer: &PathPattern| {
            Rule { path: Some(outer.clone()), ..Rule::default() }.opens_all_of(inner)
        };
        let has_path_within = |inner: &Self, outer: &Self| {
            inner.paths.iter().any(|path| outer.paths.iter().any(|wider| is_within(path, wider)))
        };
        let has_narrower_host = self.hosts.iter().any(|host| {
            other.hosts.is_empty()
                || other.hosts.iter().any(|wider| wider != host && wider.fit(host.as_str()).is_some())
        });
        let shares_host = (self.hosts.is_empty() && other.hosts.is_empty())
            || self.hosts.iter().any(|host| other.hosts.contains(host));
        match has_narrower_host {
            true => has_path_within(self, other) || has_path_within(other, self),
            false => shares_host && has_path_within(self, other),
        }
    }
}
