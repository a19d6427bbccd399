//! A rule: conditions on a request, all of which must hold.

use std::fmt;
use std::sync::Arc;

use http::Method;
use http::header::{COOKIE, HeaderName, USER_AGENT};
use ipnet::IpNet;

use super::body::BodyPattern;
use super::path::{PathPattern, names_a_script};
use super::query::{AllowedName, QueryPattern};
use super::target::Target;
use crate::http::parse::cookies;
use crate::http::parse::forwarded::is_within;

/// Ten random characters are past guessing over a network. `1`, `true` and `preview` are not.
const SHORTEST_SECRET: usize = 10;

/// An empty list sets no condition.
#[derive(Clone, Default)]
pub struct Rule {
    pub path: Option<PathPattern>,
    /// What is below `path` does not fit.
    pub exact: bool,
    pub query: QueryPattern,
    /// What a query may have beside `query`, and still surely fit. None: anything.
    pub other_parameters: Option<Vec<AllowedName>>,
    /// Without their dots.
    pub extensions: Vec<String>,
    pub methods: Vec<Method>,
    pub headers: Vec<(HeaderName, Secret)>,
    pub cookies: Vec<(String, Secret)>,
    /// In lower case. The request's must contain one of them.
    pub user_agents: Vec<String>,
    pub from: Vec<IpNet>,
    /// A body is never sure to fit, so no bypass has this.
    pub body: Option<Arc<BodyPattern>>,
    /// A request that may fit one of these does not surely fit the rule.
    pub except: Vec<Rule>,
    /// The same, for those that many rules have. They are not printed with each.
    pub common_except: &'static [Rule],
}

/// The value of a header or a cookie. It cannot be printed, and timing does not give it away.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub fn is_guessable(&self) -> bool {
        self.0.len() < SHORTEST_SECRET
    }

    fn is(&self, given: &[u8]) -> bool {
        aws_lc_rs::constant_time::verify_slices_are_equal(self.0.as_bytes(), given).is_ok()
    }
}

impl Rule {
    /// Whether any common server could read the request as one that fits.
    pub fn may_fit(&self, target: &Target<'_>) -> bool {
        self.may_fit_head(target) && self.body.as_ref().is_none_or(|body| body.may_fit(target))
    }

    /// The same, whatever its body.
    pub fn may_fit_head(&self, target: &Target<'_>) -> bool {
        self.may_fit_request_line(target) && self.fits_sender(target)
    }

    pub(super) fn may_fit_request_line(&self, target: &Target<'_>) -> bool {
        // Django takes `post` for POST.
        let is_sent = |method: &Method| method.as_str().eq_ignore_ascii_case(target.method.as_str());
        (self.methods.is_empty() || self.methods.iter().any(is_sent))
            && self.path.as_ref().is_none_or(|path| path.may_fit(&target.path, self.exact))
            && (self.query.is_empty() || self.query.may_fit(target.pairs()))
    }

    /// Whether every common server would read the request as one that fits.
    pub fn surely_fits(&self, target: &Target<'_>) -> bool {
        self.surely_fits_head(target) && self.exception_for(target).is_none()
    }

    fn surely_fits_head(&self, target: &Target<'_>) -> bool {
        self.surely_fits_request_line(target) && self.fits_sender(target)
    }

    fn exceptions(&self) -> impl Iterator<Item = &Self> {
        self.except.iter().chain(self.common_except)
    }

    /// The first that may fit.
    pub fn exception_for(&self, target: &Target<'_>) -> Option<&Self> {
        self.exceptions().find(|rule| rule.may_fit(target))
    }

    /// It names an address or a secret.
    pub fn asks_for_proof(&self) -> bool {
        !(self.from.is_empty() && self.headers.is_empty() && self.cookies.is_empty())
    }

    pub fn has_exception_by_body(&self) -> bool {
        self.exceptions().any(|rule| rule.body.is_some())
    }

    /// Whether it takes the body to tell if the request surely fits.
    pub fn needs_body_for_exception(&self, target: &Target<'_>) -> bool {
        self.surely_fits_head(target)
            && self.exceptions().any(|rule| rule.body.is_some() && rule.may_fit_head(target))
    }

    pub fn has_graphql(&self) -> bool {
        self.body.as_ref().is_some_and(|body| !body.graphql.is_empty())
    }

    pub(super) fn surely_fits_request_line(&self, target: &Target<'_>) -> bool {
        (self.methods.is_empty() || self.methods.contains(target.method))
            && self.path.as_ref().is_none_or(|path| path.surely_fits(&target.path, self.exact))
            && (self.extensions.is_empty() || self.is_file(target))
            && self
                .other_parameters
                .as_ref()
                .is_none_or(|others| self.query.is_all_of(target.pairs(), others))
    }

    /// `/checkout.php/x.css` ends like a file, and runs the checkout.
    fn is_file(&self, target: &Target<'_>) -> bool {
        let last_name = target.path.plain_names().and_then(Iterator::last).unwrap_or_default();
        let is_listed =
            |ending: &str| self.extensions.iter().any(|listed| listed.eq_ignore_ascii_case(ending));
        target.only_reads()
            && last_name.match_indices('.').any(|(dot, _)| is_listed(&last_name[dot + 1..]))
            && target.path.plain_names().is_some_and(|mut names| !names.any(names_a_script))
    }

    fn fits_sender(&self, target: &Target<'_>) -> bool {
        let lines = |name: &HeaderName| target.headers.get_all(name).into_iter().map(|line| line.as_bytes());
        let has_header = |(name, secret): &(HeaderName, Secret)| lines(name).any(|value| secret.is(value));
        let has_cookie = |(name, secret): &(String, Secret)| {
            lines(&COOKIE).flat_map(|line| cookies::values(line, name)).any(|value| secret.is(value))
        };
        let is_listed_agent = |agent: &[u8]| {
            let agent = String::from_utf8_lossy(agent).to_lowercase();
            self.user_agents.iter().any(|part| agent.contains(part))
        };
        (self.from.is_empty() || target.client.is_some_and(|client| is_within(&self.from, client)))
            && self.headers.iter().all(has_header)
            && self.cookies.iter().all(has_cookie)
            && (self.user_agents.is_empty() || lines(&USER_AGENT).any(is_listed_agent))
    }
}

pub(super) fn either(choices: impl IntoIterator<Item = impl ToString>) -> String {
    choices.into_iter().map(|choice| choice.to_string()).collect::<Vec<_>>().join(" or ")
}

/// As in "POST /pay and below, from 192.0.2.0/24". It names secrets, and never shows them.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.methods.is_empty() {
            write!(f, "{} ", either(&self.methods))?;
        }
        match &self.path {
            Some(path) if self.exact => write!(f, "{}", path.as_str())?,
            Some(path) => write!(f, "{} and below", path.as_str())?,
            None => write!(f, "any path")?,
        }
        if !self.extensions.is_empty() {
            write!(f, " that ends in .{}", self.extensions.join(" or ."))?;
        }
        if !self.query.is_empty() {
            write!(f, " with ?{}", self.query)?;
        }
        match self.other_parameters.as_deref() {
            Some([]) => write!(f, " and no other parameter")?,
            Some(others) => write!(f, " and no other parameter but {}", either(others))?,
            None => {}
        }
        self.body.iter().try_for_each(|body| write!(f, "{body}"))?;
        for (name, _) in &self.headers {
            write!(f, ", with the right {name} header")?;
        }
        for (name, _) in &self.cookies {
            write!(f, ", with the right {name} cookie")?;
        }
        if !self.user_agents.is_empty() {
            write!(
                f,
                ", with {} in its User-Agent",
                either(self.user_agents.iter().map(|part| format!("{part:?}")))
            )?;
        }
        if !self.from.is_empty() {
            write!(f, ", from {}", either(&self.from))?;
        }
        if !self.except.is_empty() {
            write!(f, ", except {}", either(self.except.iter().map(|rule| format!("({rule})"))))?;
        }
        Ok(())
    }
}
