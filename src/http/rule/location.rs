//! Where an answer must send the browser.

use url::Url;

use super::path::PathPattern;
use super::query::{Parameter, QueryPattern};
use crate::http::parse::path::Path;
use crate::http::parse::{host, query};

/// Only the parts that it has are compared, so `/thanks` fits `https://shop.example/thanks?a=1#top`.
pub struct LocationPattern {
    text: String,
    host: Option<host::Pattern>,
    path: PathPattern,
    query: QueryPattern,
    /// Single-page shops keep their routes here, as in `/#/order/{order}`.
    fragment: Option<PathPattern>,
}

fn fragment_as_path(fragment: &str) -> String {
    format!("/{}", fragment.trim_start_matches(['!', '/']))
}

impl LocationPattern {
    pub fn new(text: &str) -> Option<Self> {
        let (rest, fragment) = match text.split_once('#') {
            Some((rest, fragment)) => (rest, Some(PathPattern::new(&fragment_as_path(fragment))?)),
            None => (text, None),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host, path) = match rest.strip_prefix("https://").or(rest.strip_prefix("http://")) {
            Some(rest) => {
                let (authority, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
                (Some(host::Pattern::new(host::name(authority.as_bytes())?)?), path)
            }
            None => (None, rest),
        };
        let query =
            form_urlencoded::parse(query.as_bytes()).map(|(name, value)| Parameter::new(&name, &value));
        Some(Self {
            text: text.into(),
            host,
            path: PathPattern::new(path)?,
            query: query.collect(),
            fragment,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its path, and its fragment if it has one.
    pub fn paths(&self) -> impl Iterator<Item = &PathPattern> {
        std::iter::once(&self.path).chain(&self.fragment)
    }

    pub fn names_the_order(&self) -> bool {
        self.paths().any(PathPattern::names_the_order) || self.query.names_the_order()
    }

    pub fn fits(&self, url: &Url) -> bool {
        let fragment = fragment_as_path(url.fragment().unwrap_or_default());
        self.host.as_ref().is_none_or(|host| host.fit(url.host_str().unwrap_or_default()).is_some())
            && self.path.may_fit(&Path::read(url.path()), true)
            && self.query.may_fit(&query::pairs(url.query().unwrap_or_default()))
            && self.fragment.as_ref().is_none_or(|wanted| wanted.may_fit(&Path::read(&fragment), true))
    }

    /// What `url` has in the place of `{order}`.
    pub fn order_in(&self, url: &Url) -> Option<String> {
        let fragment = fragment_as_path(url.fragment().unwrap_or_default());
        self.path
            .order_in(&Path::read(url.path()), true)
            .or_else(|| self.query.order_in(&query::pairs(url.query().unwrap_or_default())))
            .or_else(|| self.fragment.as_ref()?.order_in(&Path::read(&fragment), true))
    }
}
