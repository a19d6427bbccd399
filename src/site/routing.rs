//! Which room a request belongs to, and whether it is exempt.

use std::net::IpAddr;
use std::sync::Arc;

use http::Method;

use super::{Entrance, Site};
use crate::config::Bypass;
use crate::parse::forwarded::is_within;
use crate::parse::path::Path;

#[derive(Clone, Copy)]
pub enum Route<'a> {
    Room(&'a Arc<Entrance>),
    Uncovered,
    /// The path is covered on some host, and nothing names this one.
    Misdirected,
    /// Servers would disagree on the room.
    Ambiguous,
}

impl Entrance {
    /// How closely the room names `host`: 0 if it is for every host.
    fn host_fit(&self, host: &str) -> Option<usize> {
        let hosts = &self.config.hosts;
        if hosts.is_empty() { Some(0) } else { hosts.iter().filter_map(|pattern| pattern.fit(host)).max() }
    }

    fn path_fit(&self, path: &Path<'_>) -> Option<usize> {
        self.config.paths.iter().filter(|prefix| path.may_be_under(prefix)).map(|prefix| prefix.depth()).max()
    }
}

impl Site {
    /// `hosts` are all that the shop might go by, and the request is gated if any of them is.
    pub fn route<'a>(&self, hosts: impl Iterator<Item = &'a str>, path: &Path<'_>) -> Route<'_> {
        hosts.map(|host| self.route_on(host, path)).fold(Route::Uncovered, |so_far, next| {
            match (so_far, next) {
                (Route::Ambiguous, _) | (_, Route::Ambiguous) => Route::Ambiguous,
                (Route::Room(a), Route::Room(b)) if !Arc::ptr_eq(a, b) => Route::Ambiguous,
                (Route::Room(_), _) | (_, Route::Uncovered) => so_far,
                _ => next,
            }
        })
    }

    fn route_on(&self, host: &str, path: &Path<'_>) -> Route<'_> {
        let ungated = self.config.ungated_hosts.iter().filter_map(|pattern| pattern.fit(host)).max();
        let (mut best, mut rooms, mut covered, mut named) = (None, 0, false, ungated.is_some());
        for entrance in &self.entrances {
            let (host_fit, path_fit) = (entrance.host_fit(host), entrance.path_fit(path));
            covered |= path_fit.is_some();
            named |= host_fit > Some(0);
            if let Some(fit) = host_fit.filter(|_| host_fit > ungated).zip(path_fit) {
                rooms += 1;
                if best.is_none_or(|(best_fit, _)| fit >= best_fit) {
                    best = Some((fit, entrance));
                }
            }
        }
        match best {
            Some(_) if rooms > 1 && path.is_uncertain => Route::Ambiguous,
            Some((_, entrance)) => Route::Room(entrance),
            None if covered && !named => Route::Misdirected,
            None => Route::Uncovered,
        }
    }

    /// The rooms that a visitor of these hosts can be in.
    pub fn rooms_on<'a>(
        &self,
        hosts: impl Iterator<Item = &'a str> + Clone,
    ) -> impl Iterator<Item = &Arc<Entrance>> {
        self.entrances().filter(move |entrance| hosts.clone().any(|host| entrance.host_fit(host).is_some()))
    }
}

/// What a bypass rule looks at.
pub struct Target<'a> {
    pub method: &'a Method,
    pub path: &'a Path<'a>,
    pub query: Option<&'a str>,
    pub client: Option<IpAddr>,
}

impl Target<'_> {
    /// Crawlers and certificate authorities cannot wait. A query could name another page to a front controller.
    pub fn is_always_open(&self) -> bool {
        let well_known = self.path.is("/robots.txt") || self.path.is_under("/.well-known");
        well_known && self.query.is_none() && matches!(*self.method, Method::GET | Method::HEAD)
    }

    pub fn fits(&self, rule: &Bypass) -> bool {
        let path = rule.path.as_ref().is_none_or(|path| match &rule.query {
            Some(wanted) => self.path.is(path.as_str()) && self.has_query(wanted, &rule.free_parameters),
            None => self.path.is_under(path.as_str()),
        });
        path && (rule.methods.is_empty() || rule.methods.contains(self.method))
            && (rule.from.is_empty() || self.client.is_some_and(|client| is_within(&rule.from, client)))
    }

    fn has_query(&self, wanted: &[(String, String)], free: &[String]) -> bool {
        let query = self.query.unwrap_or_default();
        let pairs = || form_urlencoded::parse(query.as_bytes());
        let appears_once = |(name, value): &(String, String)| {
            let mut values = pairs().filter(|(other, _)| other == name);
            values.next().is_some_and(|(_, other)| other == *value) && values.next().is_none()
        };
        let is_listed =
            |name: &str| wanted.iter().map(|(wanted, _)| wanted).chain(free).any(|listed| listed == name);
        // Some servers split a query at semicolons too.
        !query.contains(';') && wanted.iter().all(appears_once) && pairs().all(|(name, _)| is_listed(&name))
    }
}
