//! How two patterns relate, for the config's warnings. Each answer comes from making up a request
//! and matching it for real, so a warning cannot disagree with the gate.

use std::collections::BTreeMap;

use http::{Method, Request};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::path::{PathPattern, placeholder};
use super::request::Rule;
use super::target::{Target, may_change_things};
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
        // A checkout that is named by its query is one on every path below its own.
        let goes_deeper = !checkout.exact && !checkout.query.is_empty();
        // A bypass for `/static` beside a checkout at `/{org}/pay` says that `static` is no `org`.
        // So the checkout's placeholders are filled first, with nothing from the bypass.
        let top = PathPattern::new(&example(checkout.path.as_ref(), None, false));
        let path = example(top.as_ref(), self.path.as_ref(), goes_deeper);
        let mut parameters = BTreeMap::new();
        for (name, value) in checkout.query.entries().chain(self.query.entries()) {
            let chosen = parameters.entry(name).or_insert(value);
            *chosen = chosen.or(value);
        }
        let parameters = parameters.into_iter().map(|(name, value)| (name, value.unwrap_or(ANYTHING)));
        let url = format!(
            "{path}?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish()
        );

        let usual = self.methods.iter().filter(|method| may_change_things(method)).chain([&Method::POST]);
        let methods: Vec<&Method> =
            if checkout.methods.is_empty() { usual.collect() } else { checkout.methods.iter().collect() };
        let requests = methods
            .into_iter()
            .filter_map(|method| Request::builder().method(method).uri(&url).body(()).ok());
        requests.map(|request| request.into_parts().0).any(|head| {
            let target = Target::new(&head, None);
            self.surely_fits_request_line(&target) && checkout.may_fit_request_line(&target)
        })
    }
}
