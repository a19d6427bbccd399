//! Which room a request belongs to. Each answer comes from an index, so a request costs about the
//! same among 2,000 rooms as among five.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::by_host::ByHost;
use super::cover::Cover;
use super::room_handle::RoomHandle;
use crate::config::RoomConfig;
use crate::http::parse::host::Pattern;
use crate::http::rule::{Index, Target, keys_of};
use crate::line::model::Timestamp;

#[derive(Clone, Copy)]
pub enum Route<'a> {
    Room(&'a Arc<RoomHandle>),
    /// It is for a path in the `shared_paths` of this room, and perhaps of others.
    Shared(&'a Arc<RoomHandle>),
    Uncovered,
    /// The path is covered on some host, and nothing names this one.
    Misdirected,
    /// Servers would disagree on the room.
    Ambiguous,
}

/// A room's place in `handles`.
type RoomNumber = usize;

#[derive(Clone, Copy)]
struct RoomPath {
    room: RoomNumber,
    /// Its area's place in the room's, and its own in that area's `paths`.
    area: usize,
    path: usize,
}

pub struct Router {
    pub(super) handles: Vec<Arc<RoomHandle>>,
    /// A room with `gate_from` or `gate_until`. All go by its clock, so that one takes over from another with no gap.
    timekeeper: Option<RoomNumber>,
    rooms: ByHost<Vec<RoomNumber>>,
    ungated_hosts: ByHost<()>,
    paths: ByHost<Index<RoomPath>>,
    paths_on_any_host: Index<RoomPath>,
    login_pages: Index<RoomNumber>,
    /// For a room that takes a path over from another, that other.
    predecessors: HashMap<String, RoomNumber>,
    /// `checkout` and `done_when`, and each bypass that may need a body.
    sale_rules: ByHost<Index<RoomNumber>>,
}

impl Router {
    pub fn new(handles: Vec<Arc<RoomHandle>>, ungated_hosts: &[Pattern]) -> Self {
        let (mut rooms, mut paths, mut sale_rules) = (Vec::new(), Vec::new(), Vec::new());
        let (mut login_pages, mut login_urls) = (Vec::new(), HashSet::new());
        for (number, room) in handles.iter().map(|handle| &handle.config).enumerate() {
            for (area_place, area) in room.areas.iter().enumerate() {
                rooms.push((area.hosts.as_slice(), number));
                for (place, path) in area.paths.iter().enumerate() {
                    let entry = RoomPath { room: number, area: area_place, path: place };
                    paths.push((area.hosts.as_slice(), (keys_of(Some(path), &area.query), entry)));
                }
            }
            let hosts = room.hosts.as_slice();
            for rule in room.sale_rules().chain(room.bypasses_that_read_bodies()) {
                sale_rules.push((hosts, (keys_of(rule.path.as_ref(), &rule.query), number)));
            }
            if let Some(identity) = &room.identity
                && let Some((_, page)) = &identity.login_page
                && login_urls.insert(&identity.login_url)
            {
                login_pages.push((keys_of(page.path.as_ref(), &page.query), number));
            }
        }
        let ungated_hosts = ungated_hosts.chunks(1).map(|host| (host, ()));
        Self {
            rooms: ByHost::new(rooms.into_iter(), |rooms| rooms),
            ungated_hosts: ByHost::new(ungated_hosts, drop),
            paths_on_any_host: Index::new(paths.iter().map(|(_, entry)| entry.clone()).collect()),
            paths: ByHost::new(paths.into_iter(), Index::new),
            login_pages: Index::new(login_pages),
            sale_rules: ByHost::new(sale_rules.into_iter(), Index::new),
            predecessors: predecessors(&handles),
            timekeeper: handles.iter().position(|handle| !handle.config.settings.gate.is_always()),
            handles,
        }
    }

    /// Where no room has times, any will do, and no clock is read.
    pub fn now(&self) -> Timestamp {
        self.timekeeper.map(|number| self.handles[number].room.now()).unwrap_or_default()
    }

    pub fn predecessor_of(&self, handle: &RoomHandle) -> Option<&Arc<RoomHandle>> {
        handle.config.settings.gate.from?;
        self.handles.get(*self.predecessors.get(&handle.config.name)?)
    }

    pub fn is_gating(&self, handle: &RoomHandle) -> bool {
        handle.config.settings.gate.contains(self.now())
    }

    fn room_at(&self, number: RoomNumber, now: Timestamp) -> Option<&Arc<RoomHandle>> {
        Some(&self.handles[number]).filter(|handle| handle.config.settings.gate.contains(now))
    }
}

fn predecessors(handles: &[Arc<RoomHandle>]) -> HashMap<String, RoomNumber> {
    let mut ending = HashMap::new();
    for (number, room) in handles.iter().map(|handle| &handle.config).enumerate() {
        if let Some(until) = room.settings.gate.until {
            ending.extend(
                room.places()
                    .filter(|place| !place.is_shared)
                    .map(|place| ((until.as_micros(), place), number)),
            );
        }
    }
    let predecessor = |room: &RoomConfig| {
        let from = room.settings.gate.from?.as_micros();
        Some((room.name.clone(), room.places().find_map(|place| ending.get(&(from, place)).copied())?))
    };
    handles.iter().filter_map(|handle| predecessor(&handle.config)).collect()
}

impl Router {
    /// `hosts` are all that the shop might go by, and the request is gated if any of them is.
    pub fn route<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str>,
        target: &Target<'_>,
        now: Timestamp,
    ) -> Route<'_> {
        hosts.map(|host| self.route_on(host, target, now)).fold(Route::Uncovered, |so_far, next| {
            match (so_far, next) {
                (Route::Ambiguous, _) | (_, Route::Ambiguous) => Route::Ambiguous,
                (Route::Room(a), Route::Room(b))
                    if !(Arc::ptr_eq(a, b) || (a.room.is_observing() && b.room.is_observing())) =>
                {
                    Route::Ambiguous
                }
                (Route::Shared(a), Route::Shared(b)) if !Arc::ptr_eq(a, b) => Route::Ambiguous,
                (Route::Room(_), Route::Shared(_)) | (Route::Shared(_), Route::Room(_)) => Route::Ambiguous,
                (Route::Room(_) | Route::Shared(_), _) | (_, Route::Uncovered) => so_far,
                _ => next,
            }
        })
    }

    fn route_on(&self, host: &str, target: &Target<'_>, now: Timestamp) -> Route<'_> {
        // A dry run refuses nobody.
        let holds_people = |cover: &Cover<'_>| !self.handles[cover.number].room.is_observing();
        let ungated = self.ungated_hosts.get(host).map(|(fit, _)| fit).max();
        // Most requests have one cover, and `losers` then allocates nothing.
        let (mut best, mut losers) = (None::<Cover<'_>>, Vec::new());
        for (host_fit, index) in self.paths.get(host).filter(|(fit, _)| Some(*fit) > ungated) {
            for cover in
                index.candidates(target).filter_map(|entry| self.cover(*entry, host_fit, target, now))
            {
                match best {
                    Some(best) if best.rank() > cover.rank() => losers.push(cover),
                    _ => losers.extend(best.replace(cover)),
                }
            }
        }
        if let Some(best) = best {
            losers.retain(|loser| !loser.is_like(&best));
            return match losers.iter().any(|loser| {
                best.is_contested_by(loser, target) && (holds_people(&best) || holds_people(loser))
            }) {
                true => Route::Ambiguous,
                false if best.area.is_shared => Route::Shared(&self.handles[best.number]),
                false => Route::Room(&self.handles[best.number]),
            };
        }
        let is_named = ungated.is_some() || self.rooms.get(host).any(|(fit, _)| fit > 0);
        let is_covered_elsewhere = || {
            let candidates = self.paths_on_any_host.candidates(target);
            candidates
                .filter_map(|entry| self.cover(*entry, 0, target, now))
                .any(|cover| holds_people(&cover))
        };
        if !is_named && is_covered_elsewhere() { Route::Misdirected } else { Route::Uncovered }
    }

    /// The rooms that have the request's path in their `shared_paths` just now, in the file's order.
    pub fn rooms_sharing<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str>,
        target: &Target<'_>,
    ) -> Vec<&Arc<RoomHandle>> {
        let (now, indices) = (self.now(), hosts.flat_map(|host| self.paths.get(host)));
        let entries = indices.flat_map(|(_, index)| index.candidates(target));
        let covers = entries.filter_map(|entry| self.cover(*entry, 0, target, now));
        let numbers: BTreeSet<RoomNumber> =
            covers.filter(|cover| cover.area.is_shared).map(|cover| cover.number).collect();
        numbers.into_iter().map(|number| &self.handles[number]).collect()
    }

    /// One that would cover the request if it were for another host.
    pub fn room_on_any_host(&self, target: &Target<'_>) -> Option<&Arc<RoomHandle>> {
        let (now, mut candidates) = (self.now(), self.paths_on_any_host.candidates(target));
        candidates
            .find_map(|entry| self.cover(*entry, 0, target, now))
            .map(|cover| &self.handles[cover.number])
    }

    fn cover(
        &self,
        entry: RoomPath,
        host_fit: usize,
        target: &Target<'_>,
        now: Timestamp,
    ) -> Option<Cover<'_>> {
        let room = &*self.room_at(entry.room, now)?.config;
        let area = &room.areas[entry.area];
        let (path, query) = (&area.paths[entry.path], &area.query);
        let may_fit =
            path.may_fit(&target.path, false) && (query.is_empty() || query.may_fit(target.pairs()));
        may_fit.then(|| {
            let has_sure_query = query.is_empty() || query.surely_fits(target.pairs());
            Cover { number: entry.room, room, area, path, host_fit, has_sure_query }
        })
    }

    /// The room whose `login_url` this is.
    pub fn room_signing_in_at<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str> + Clone,
        target: &Target<'_>,
    ) -> Option<&RoomConfig> {
        let is_here = |host: &String| hosts.clone().any(|ours| ours.eq_ignore_ascii_case(host));
        self.login_pages.candidates(target).map(|number| &*self.handles[*number].config).find(|room| {
            let login_page = room.identity.as_ref().and_then(|identity| identity.login_page.as_ref());
            login_page
                .is_some_and(|(host, page)| page.surely_fits(target) && host.as_ref().is_none_or(is_here))
        })
    }

    /// The rooms on these hosts with a `checkout` or `done_when` rule that may fit, in the file's order.
    pub fn rooms_with_sale_rules_for<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str>,
        target: &Target<'_>,
    ) -> Vec<&Arc<RoomHandle>> {
        let (numbers, now) = (self.sale_candidates(hosts, target), self.now());
        let handles = numbers.into_iter().filter_map(|number| self.room_at(number, now));
        handles.filter(|handle| handle.config.has_sale_rule_for(target)).collect()
    }

    pub fn has_rules_for_bodies(&self) -> bool {
        !self.sale_rules.is_empty()
    }

    /// A room past its `gate_until` counts too, since its last turns may still be under way.
    pub fn needs_body<'a>(&self, hosts: impl Iterator<Item = &'a str>, target: &Target<'_>) -> bool {
        self.sale_candidates(hosts, target)
            .iter()
            .any(|number| self.handles[*number].config.needs_body(target))
    }

    fn sale_candidates<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str>,
        target: &Target<'_>,
    ) -> Vec<RoomNumber> {
        let indices = hosts.flat_map(|host| self.sale_rules.get(host));
        let mut numbers: Vec<RoomNumber> =
            indices.flat_map(|(_, index)| index.candidates(target)).copied().collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// The rooms that a visitor of these hosts can be in, at one time or another. A room may come more than once.
    fn rooms_on<'a>(&self, hosts: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &Arc<RoomHandle>> {
        let lists = hosts.flat_map(|host| self.rooms.get(host));
        lists.flat_map(|(_, numbers)| numbers).map(|number| &self.handles[*number])
    }

    pub fn has_room_on<'a>(&self, hosts: impl Iterator<Item = &'a str>) -> bool {
        self.rooms_on(hosts).next().is_some()
    }

    /// None if these hosts have no room just now, or several.
    pub fn only_room_on<'a>(&self, hosts: impl Iterator<Item = &'a str>) -> Option<&Arc<RoomHandle>> {
        let now = self.now();
        only(self.rooms_on(hosts).filter(|handle| handle.config.settings.gate.contains(now)))
    }

    pub fn only_room_ever_on<'a>(&self, hosts: impl Iterator<Item = &'a str>) -> Option<&Arc<RoomHandle>> {
        only(self.rooms_on(hosts))
    }
}

fn only<'a>(mut rooms: impl Iterator<Item = &'a Arc<RoomHandle>>) -> Option<&'a Arc<RoomHandle>> {
    let first = rooms.next()?;
    rooms.all(|other| Arc::ptr_eq(first, other)).then_some(first)
}
