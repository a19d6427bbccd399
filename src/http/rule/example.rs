//! How two patterns relate, for the config's warnings. Each answer comes from making up a request
//! and matching it for real, so a warning cannot disagree with the gate.

use std::collections::BTreeMap;

use http::{Method, Request};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::body::FieldPattern;
use super::path::{PathPattern, placeholder};
use super::query::QueryPattern;
use super::request::Rule;
use super::target::{Target, may_change_things};
use crate::http::parse::body::SentBody;
use crate::http::parse::path::Path;

/// Fills a placeholder. No literal is likely to equal it.
const ANYTHING: &str = "any~thing";
const NOT_IN_A_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// A browser's escaping of what a person has typed.
pub fn escape_url(text: &str) -> String {
    utf8_percent_encode(text, NOT_IN_A_PATH).to_string()
}

fn segments(pattern: Option<&PathPattern>) -> Vec<&str> {
    pattern.map_or("", PathPattern::as_str).split('/').filter(|segment| !segment.is_empty()).collect()
}

/// A path that fits `own`, and is as like `other` as it can be. With `goes_deeper`, it also has the
/// segments of `other` that are past the end of `own`.
fn example(own: Option<&PathPattern>, other: Option<&PathPattern>, goes_deeper: bool) -> String {
    let (own, other) = (segments(own), segments(other));
    let depth = if goes_deeper { own.len().max(other.len()) } else { own.len() };
    let names = (0..depth).map(|position| {
        let mut choices = own.get(position).into_iter().chain(other.get(position)).copied();
        choices.find(|segment| placeholder(segment).is_none()).unwrap_or(ANYTHING)
    });
    escape_url(&format!("/{}", names.collect::<Vec<_>>().join("/")))
}

/// Questions about a bypass rule.
impl Rule {
    /// Whether its path takes in `covered`, and all that is below that.
    pub fn opens_all_of(&self, covered: &PathPattern) -> bool {
        let top = example(Some(covered), None, false);
        !self.exact && self.path.as_ref().is_none_or(|path| path.surely_fits(&Path::read(&top), false))
    }

    /// Whether some path that it opens is `covered` or below it.
    pub fn opens_some_of(&self, covered: &PathPattern) -> bool {
        covered.may_fit(&Path::read(&example(self.path.as_ref(), Some(covered), !self.exact)), false)
    }

    /// Whether it opens a request that places an order by the rule `checkout`.
    pub fn opens_checkout(&self, checkout: &Rule) -> bool {
        // A checkout that is named by its parameters is one on every path below its own.
        let goes_deeper = !checkout.exact && (!checkout.query.is_empty() || checkout.body.is_some());
        // A bypass for `/static` beside a checkout at `/{org}/pay` says that `static` is no `org`.
        // So the checkout's placeholders are filled first, with nothing from the bypass.
        let top = PathPattern::new(&example(checkout.path.as_ref(), None, false));
        let path = example(top.as_ref(), self.path.as_ref(), goes_deeper);
        let mut parameters = BTreeMap::new();
        for (name, value) in checkout.query.entries().chain(self.query.entries()) {
            let chosen = parameters.entry(name).or_insert(value);
            *chosen = chosen.or(value);
        }
        let query = encode(parameters.into_iter().map(|(name, value)| (name, value.unwrap_or(ANYTHING))));
        let fields = encode(checkout.body.iter().flat_map(|body| body.example()));

        let usual = self.methods.iter().filter(|method| may_change_things(method)).chain([&Method::POST]);
        let methods: Vec<&Method> =
            if checkout.methods.is_empty() { usual.collect() } else { checkout.methods.iter().collect() };
        methods.into_iter().any(|method| {
            let (url, body) = match may_change_things(method) {
                true => (format!("{path}?{query}"), SentBody::Whole(fields.clone().into())),
                false => (format!("{path}?{query}&{fields}"), SentBody::Empty),
            };
            Request::builder().method(method).uri(url).body(()).is_ok_and(|request| {
                let (head, ()) = request.into_parts();
                let target = &Target::with_body(&head, None, &body);
                self.surely_fits_request_line(target)
                    && checkout.may_fit_request_line(target)
                    && self.exception_for(target).is_none()
            })
        })
    }

    /// The same rule, for a shop that takes from a form what this one asks of the query. PHP, Rails and Java do.
    pub fn with_query_in_form(&self) -> Self {
        let mut body = self.body.as_deref().cloned().unwrap_or_default();
        let fields = self
            .query
            .entries()
            .map(|(name, value)| FieldPattern::new(name, vec![value.unwrap_or(ANYTHING).into()]));
        body.form.extend(fields);
        Self { query: QueryPattern::default(), body: Some(body.into()), ..self.clone() }
    }
}

fn encode<'a>(pairs: impl Iterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
