//! A request, as rules see it.

use std::net::IpAddr;
use std::sync::OnceLock;

use http::header::HOST;
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderMap, Method};

use crate::http::parse::body::SentBody;
use crate::http::parse::fields::Fields;
use crate::http::parse::graphql::Operations;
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
    body: &'a SentBody,
    contents: OnceLock<Box<Contents>>,
}

struct Contents {
    fields: Fields,
    operations: OnceLock<Operations>,
}

impl<'a> Target<'a> {
    /// For a request with no body.
    pub fn new(head: &'a Parts, client: Option<IpAddr>) -> Self {
        Self::with_body(head, client, &SentBody::Empty)
    }

    pub fn with_body(head: &'a Parts, client: Option<IpAddr>, body: &'a SentBody) -> Self {
        let host = || head.headers.get(HOST)?.to_str().ok();
        Self {
            method: &head.method,
            authority: head.uri.authority().map(Authority::as_str).or_else(host),
            path: Path::read(head.uri.path()),
            query: head.uri.query(),
            headers: &head.headers,
            client,
            pairs: OnceLock::new(),
            body,
            contents: OnceLock::new(),
        }
    }

    fn contents(&self) -> &Contents {
        self.contents.get_or_init(|| {
            let fields = Fields::read(self.query, self.headers, self.body);
            Box::new(Contents { fields, operations: OnceLock::new() })
        })
    }

    pub(super) fn fields(&self) -> &Fields {
        &self.contents().fields
    }

    pub fn has_unreadable_body(&self) -> bool {
        self.fields().may_have_more
    }

    pub fn operations(&self) -> &Operations {
        let Contents { fields, operations } = self.contents();
        operations.get_or_init(|| Operations::read(fields, self.headers, self.body, self.may_change_things()))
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
