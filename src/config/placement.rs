//! Whether a room fits in with the other rooms, and with the rest of the config. Each answer is the mistake, if there is one.

use std::collections::HashMap;
use std::sync::Arc;

use super::matching::Place;
use super::values::quoted;
use super::{Area, RoomConfig};
use crate::http::parse::host::Pattern;

/// The rooms that cover each place, at one time or another.
#[derive(Default)]
pub struct Coverage(HashMap<Place, Vec<Arc<RoomConfig>>>);

impl Coverage {
    pub fn add(&mut self, room: &Arc<RoomConfig>) {
        room.places().for_each(|place| self.0.entry(place).or_default().push(room.clone()));
    }

    /// Another room that covers `place` while `room` is there.
    pub fn rival(&self, place: &Place, room: &RoomConfig) -> Option<&str> {
        let is_rival = |other: &&Arc<RoomConfig>| {
            other.name != room.name && other.settings.gate.overlaps(room.settings.gate)
        };
        Some(&self.0.get(place)?.iter().find(is_rival)?.name)
    }

    pub fn clash_with(&self, room: &RoomConfig) -> Option<String> {
        let rivals = |place: Place| {
            let sharer =
                self.rival(&Place { is_shared: true, ..place.clone() }, room).filter(|_| !place.is_shared);
            self.rival(&Place { is_shared: false, ..place }, room).or(sharer)
        };
        let other = room.places().filter_map(rivals).min()?;
        Some(format!(
            "room {} covers the same host and path. Give one of them other `hosts`, `paths` or `query`, list the \
             path in the `shared_paths` of both, or keep them apart with `gate_from` and `gate_until`",
            quoted(other)
        ))
    }
}

/// Of `ungated_hosts`.
pub fn gated_host(room: &RoomConfig, ungated_hosts: &[Pattern]) -> Option<String> {
    let host = room.named_hosts().find(|host| ungated_hosts.contains(host))?;
    Some(format!("{:?} is also in a room's `hosts`. Keep it in one place", host.as_str()))
}

/// Of a `route_prefix` that has been moved.
pub fn hidden_paths(room: &RoomConfig, route_prefix: &str) -> Option<String> {
    let routes = format!("{route_prefix}/").to_lowercase();
    let is_hidden =
        room.paths().any(|path| format!("{}/", path.as_str()).to_lowercase().starts_with(&routes));
    is_hidden.then(|| {
        format!(
            "would hide the paths of room {:?} from the shop. Write \"{route_prefix}/_ropeline\"",
            room.name
        )
    })
}

/// Of `cookie.domain`.
pub fn host_outside(room: &RoomConfig, domain: &str) -> Option<String> {
    let is_inside = |host: &&Pattern| {
        host.as_str().strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let host = room.named_hosts().find(|host| !is_inside(host))?;
    Some(format!(
        "browsers would drop the cookie on {:?}, which is not under it. Name a shared parent, or remove this line",
        host.as_str()
    ))
}

impl RoomConfig {
    pub fn covers_everything(&self) -> bool {
        self.areas.iter().any(Area::is_everything)
    }
}
