//! A request, as rules see it.

use std::net::IpAddr;
use std::sync::OnceLock;

use http::header::HOST;
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Method};

use crate::http::parse::path::Path;
use crate::http::parse::query::{self, Pair};

pub struct Target<'a> {
    pub method: &'a Method,
    pub authority: Option<&'a str>,
    pub path: Path<'a>,
    pub query: Option<&'a str>,
    pub headers: &'a HeaderMap,
    pub client: Option<IpAddr>,
    /// Most requests meet no rule that has a query, so it is read only when one asks.
    pairs: OnceLock<Vec<Pair<'a>>>,
}

impl<'a> Target<'a> {
    pub fn new(head: &'a Parts, client: Option<IpAddr>) -> Self {
        let host = || head.headers.get(HOST)?.to_str().ok();
        Self {
            method: &head.method,
            authority: head.uri.authority().map(Authority::as_str).or_else(host),
            path: Path::read(head.uri.path()),
            query: head.uri.query(),
            headers: &head.headers,
            client,
            pairs: OnceLock::new(),
        }
    }

    pub fn pairs(&self) -> &[Pair<'a>] {
        self.pairs.get_or_init(|| query::pairs(self.query.unwrap_or_default()))
    }

    pub fn only_reads(&self) -> bool {
        matches!(*self.method, Method::GET | Method::HEAD)
    }

    pub fn may_change_things(&self) -> bool {
        may_change_things(self.method)
    }

    /// Crawlers and certificate authorities cannot wait. A query could name another page to a front controller.
    pub fn is_always_open(&self) -> bool {
        let well_known = self.path.is("/robots.txt") || self.path.is_under("/.well-known");
        well_known && self.query.is_none() && self.only_reads()
    }
}

pub fn may_change_things(method: &Method) -> bool {
    !matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS)
}
