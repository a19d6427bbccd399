//! A map from host patterns, which a host looks itself up in.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use crate::http::parse::host::Pattern;

pub struct ByHost<T> {
    exact: HashMap<String, T>,
    /// `*.shop.example` is kept as `.shop.example`.
    wildcards: HashMap<String, T>,
    longest_wildcard: usize,
    every_host: Option<T>,
}

impl<T> ByHost<T> {
    /// Lists each entry under each of its hosts, or under every host if it names none. `combine`
    /// makes each list into a value.
    pub fn new<'a, E: Clone>(
        entries: impl Iterator<Item = (&'a [Pattern], E)>,
        combine: impl Fn(Vec<E>) -> T,
    ) -> Self {
        let (mut named, mut every_host) = (HashMap::<&str, Vec<E>>::new(), Vec::new());
        for (hosts, entry) in entries {
            for host in hosts {
                named.entry(host.as_str()).or_default().push(entry.clone());
            }
            if hosts.is_empty() {
                every_host.push(entry);
            }
        }
        let (mut exact, mut wildcards) = (HashMap::new(), HashMap::new());
        for (host, entries) in named {
            match host.strip_prefix('*') {
                Some(ending) => wildcards.insert(ending.to_owned(), combine(entries)),
                None => exact.insert(host.to_owned(), combine(entries)),
            };
        }
        Self {
            longest_wildcard: wildcards.keys().map(String::len).max().unwrap_or(0),
            every_host: (!every_host.is_empty()).then(|| combine(every_host)),
            exact,
            wildcards,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty() && self.wildcards.is_empty() && self.every_host.is_none()
    }

    /// The values for `host`, each with how closely its pattern names it, as in [`Pattern::fit`].
    /// The one for every host has 0.
    pub fn get<'a>(&self, host: &'a str) -> impl Iterator<Item = (usize, &T)> {
        let has_capitals = host.bytes().any(|byte| byte.is_ascii_uppercase());
        let host: Cow<'a, str> = if has_capitals { host.to_ascii_lowercase().into() } else { host.into() };
        let exact = self.exact.get(&*host).map(|value| (usize::MAX, value));
        let starts = host.len().saturating_sub(self.longest_wildcard)..host.len();
        let wildcards = starts.filter_map(move |start| {
            let ending = host.get(start..).filter(|ending| ending.starts_with('.'))?;
            Some((ending.len(), self.wildcards.get(ending)?))
        });
        exact.into_iter().chain(wildcards).chain(self.every_host.iter().map(|value| (0, value)))
    }
}
