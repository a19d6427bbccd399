//! What a room covers: its `hosts`, `paths` and `query`, each entry of `also`, and its `shared_paths`.

use std::collections::HashSet;
use std::fmt;

use super::reader::Section;
use super::rules;
use super::values::{self, from_text};
use crate::http::parse::host::{self, Pattern};
use crate::http::rule::{PathPattern, QueryPattern};

pub struct Area {
    /// Empty: every host.
    pub hosts: Vec<Pattern>,
    pub paths: Vec<PathPattern>,
    pub query: QueryPattern,
    /// A turn in any room that has it will do.
    pub is_shared: bool,
}

/// The room's own keys come first.
pub fn read_all(room: &Section<'_>) -> Vec<Area> {
    let mut areas = vec![Area::read(room)];
    for section in room.sections("also") {
        if !["hosts", "paths", "query"].iter().any(|key| section.has(key)) {
            section.mistake("", "this entry would cover every request. Give it `hosts`, `paths` or `query`");
        }
        areas.push(Area::read(&section));
    }
    if areas.len() > 1 && areas[0].is_everything() {
        room.warn(
            "also",
            "adds nothing, since the room covers every request. Give the room `hosts` or `paths`",
        );
    }
    let paths = room.list("shared_paths", from_text(values::path));
    if !paths.is_empty() {
        areas.push(Area { hosts: all_hosts(&areas), paths, query: QueryPattern::default(), is_shared: true });
    }
    areas
}

/// Empty if one of them is on every host.
pub fn all_hosts(areas: &[Area]) -> Vec<Pattern> {
    if areas.iter().any(|area| area.hosts.is_empty()) {
        return Vec::new();
    }
    let mut seen = HashSet::new();
    areas.iter().flat_map(|area| &area.hosts).filter(|host| seen.insert(*host)).cloned().collect()
}

/// Those hosts that have another of them below, as `shop.example` has `www.shop.example`. The shorter come first.
/// A parent that is not listed may be a public suffix, for which browsers take no cookie.
pub fn parent_hosts(areas: &[Area]) -> Vec<String> {
    let hosts: HashSet<&str> = areas.iter().flat_map(|area| &area.hosts).map(Pattern::as_str).collect();
    let parents = hosts.iter().flat_map(|name| name.match_indices('.').map(|(dot, _)| &name[dot + 1..]));
    let parents: HashSet<&str> = parents.filter(|name| name.contains('.') && hosts.contains(name)).collect();
    let mut parents: Vec<String> = parents.into_iter().map(String::from).collect();
    parents.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
    parents
}

impl Area {
    fn read(section: &Section<'_>) -> Self {
        Self {
            hosts: section.list("hosts", from_text(values::host)),
            paths: rules::paths(section),
            query: rules::query(section),
            is_shared: false,
        }
    }

    /// None stands for every host.
    pub fn each_host(&self) -> impl Iterator<Item = Option<&Pattern>> {
        self.hosts.iter().map(Some).chain(self.hosts.is_empty().then_some(None))
    }

    pub fn is_on(&self, host: &str) -> bool {
        self.hosts.is_empty() || self.hosts.iter().any(|pattern| pattern.fit(host).is_some())
    }

    pub fn is_everything(&self) -> bool {
        self.hosts.is_empty()
            && self.query.is_empty()
            && self.paths.iter().any(|path| path.shape().is_empty())
    }

    /// Whether a cookie for `domain` reaches all of it.
    pub fn is_under(&self, domain: &str) -> bool {
        !self.hosts.is_empty() && self.hosts.iter().all(|name| host::is_under(name.as_str(), domain))
    }
}

/// As in "/tickets with ?event=7 on shop.example".
impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<&str> = self.hosts.iter().map(Pattern::as_str).collect();
        let hosts = if hosts.is_empty() { "every host".into() } else { hosts.join(", ") };
        let paths: Vec<&str> = self.paths.iter().map(PathPattern::as_str).collect();
        let query = if self.query.is_empty() { String::new() } else { format!(" with ?{}", self.query) };
        write!(f, "{}{query} on {hosts}", paths.join(", "))
    }
}
