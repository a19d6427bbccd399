//! `done_when`: a request and an answer that together mean "bought".

use std::fmt;
use std::sync::Arc;

use http::header::LOCATION;
use http::{HeaderMap, Request, StatusCode};
use sha2::{Digest, Sha256};
use url::Url;

use super::location::LocationPattern;
use super::path::PathPattern;
use super::request::{Rule, either};
use super::target::Target;

const MAX_ORDER_NAME: usize = 200;
/// `/orders/14.json` is order 14. Any other ending may be a part of the name, as in `2027.14`.
const FORMATS: [&str; 9] = ["json", "html", "htm", "xml", "js", "pdf", "txt", "csv", "turbo_stream"];
/// Stands in for the host of a request that names none.
const NO_HOST: &str = "http://host.invalid/";

pub struct DoneWhen {
    pub request: Rule,
    /// Empty: any.
    pub status: Vec<u16>,
    pub location: Option<LocationPattern>,
    pub items: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Sale {
    pub items: u64,
    pub order: Option<String>,
}

/// The `done_when` rules that a request fits, waiting for its answer.
#[derive(Default)]
pub struct PossibleSales {
    /// Each with the order that the request names.
    rules: Vec<(Arc<DoneWhen>, Option<String>)>,
    /// What a relative `Location` starts from. It is kept only if a rule has a `location`.
    request_url: Option<Box<Url>>,
}

impl DoneWhen {
    /// Whether a GET of `location` may fit, whoever sends it.
    pub fn is_shown_at(&self, location: &str) -> bool {
        let Ok(url) = Url::parse(NO_HOST).and_then(|root| root.join(location)) else { return false };
        let path_and_query = &url[url::Position::BeforePath..url::Position::AfterQuery];
        let Ok(request) = Request::get(path_and_query).body(()) else { return false };
        self.request.may_fit_request_line(&Target::new(&request.into_parts().0, None))
    }

    pub fn names_the_order(&self) -> bool {
        self.request.path.as_ref().is_some_and(PathPattern::names_the_order)
            || self.request.query.names_the_order()
            || self.location.as_ref().is_some_and(LocationPattern::names_the_order)
    }

    /// The order that the request itself names.
    pub fn order_in(&self, target: &Target<'_>) -> Option<String> {
        let Rule { path, exact, query, .. } = &self.request;
        let in_path = path.as_ref().and_then(|path| path.order_in(&target.path, *exact));
        in_path.or_else(|| query.order_in(target.pairs())).as_deref().map(order_name)
    }
}

impl PossibleSales {
    pub fn of(rules: &[Arc<DoneWhen>], target: &Target<'_>) -> Self {
        let fitting = rules.iter().filter(|rule| rule.request.may_fit(target));
        let rules: Vec<_> = fitting.map(|rule| (rule.clone(), rule.order_in(target))).collect();
        let needs_url = rules.iter().any(|(rule, _)| rule.location.is_some());
        Self { request_url: needs_url.then(|| url_of(target)).flatten().map(Box::new), rules }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The sale that this answer means, by the first rule that it fits.
    pub fn judge(&self, status: StatusCode, headers: &HeaderMap) -> Option<Sale> {
        let destination = self.request_url.as_ref().and_then(|request_url| {
            request_url.join(&String::from_utf8_lossy(headers.get(LOCATION)?.as_bytes())).ok()
        });
        self.rules.iter().find_map(|(rule, order_in_request)| {
            if !rule.status.is_empty() && !rule.status.contains(&status.as_u16()) {
                return None;
            }
            let order_in_answer = match &rule.location {
                Some(wanted) => wanted.order_in(destination.as_ref().filter(|url| wanted.fits(url))?),
                None => None,
            };
            let order = order_in_answer.as_deref().map(order_name).or_else(|| order_in_request.clone());
            Some(Sale { items: rule.items, order })
        })
    }
}

fn url_of(target: &Target<'_>) -> Option<Url> {
    let own = target.authority.and_then(|authority| Url::parse(&format!("http://{authority}/")).ok());
    let mut url = own.or_else(|| Url::parse(NO_HOST).ok())?;
    url.set_path(target.path.text());
    url.set_query(target.query);
    Some(url)
}

fn order_name(name: &str) -> String {
    let is_format = |ending: &str| FORMATS.iter().any(|format| format.eq_ignore_ascii_case(ending));
    match name.rsplit_once('.') {
        Some((stem, ending)) if !stem.is_empty() && is_format(ending) => bounded_order_name(stem),
        _ => bounded_order_name(name),
    }
}

/// Long names often start alike, as signed ones do. So the part that is cut off leaves its hash.
pub fn bounded_order_name(name: &str) -> String {
    if name.len() <= MAX_ORDER_NAME {
        return name.to_owned();
    }
    let hash: String = Sha256::digest(name).iter().take(16).map(|byte| format!("{byte:02x}")).collect();
    let room = MAX_ORDER_NAME - hash.len() - 1;
    let start = (0..=room).rev().find_map(|end| name.get(..end)).unwrap_or_default();
    format!("{start}~{hash}")
}

/// As in "POST /confirm answers 302 with Location /order/{order}".
impl fmt::Display for DoneWhen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} answers", self.request)?;
        if !self.status.is_empty() {
            write!(f, " {}", either(&self.status))?;
        }
        self.location.iter().try_for_each(|location| write!(f, " with Location {}", location.as_str()))
    }
}
