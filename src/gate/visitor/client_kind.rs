//! What kind of client is asking: a person's browser, a page's script, a prefetch or a robot.
//!
//! Browsers send `Sec-Fetch-*` only over HTTPS and to localhost. Elsewhere older headers have to tell.
//! Any client can forge all of these, so they only ever decide between honest ones.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError};
use http::header::*;

use super::asker::Asker;
use super::headers::{FETCH_DEST, FETCH_MODE, FETCH_SITE};

/// Firefox, Safari and Turbo each have their own name for `Sec-Purpose`.
static PURPOSES: [HeaderName; 5] = [
    HeaderName::from_static("sec-purpose"),
    HeaderName::from_static("purpose"),
    HeaderName::from_static("x-moz"),
    HeaderName::from_static("x-purpose"),
    HeaderName::from_static("x-sec-purpose"),
];
/// In the user agents of crawlers, previews and monitors, many of which otherwise pass for a browser.
const ROBOT_MARKS: [&str; 8] =
    ["bot", "crawl", "spider", "preview", "monitor", "synthetic", "http://", "https://"];
const ASSET_ENDINGS: [&str; 7] = [".js", ".mjs", ".woff", ".woff2", ".ttf", ".otf", ".webmanifest"];

static ROBOTS: LazyLock<Result<AhoCorasick, BuildError>> = LazyLock::new(|| {
    AhoCorasick::builder().ascii_case_insensitive(true).kind(Some(AhoCorasickKind::DFA)).build(ROBOT_MARKS)
});

fn mentions(value: &[u8], word: &str) -> bool {
    value.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

impl Asker<'_> {
    pub(super) fn accepts(&self, kind: &str) -> bool {
        let accept = self.header(ACCEPT).unwrap_or_default();
        accept.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind.as_bytes()))
    }

    /// The answer will be shown as a page.
    pub fn is_page_load(&self) -> bool {
        match (self.header(FETCH_DEST), self.header(FETCH_MODE)) {
            (Some(b"document" | b"iframe" | b"frame"), _) => true,
            // A service worker passes on a page load as one of these two.
            (Some(b"empty"), Some(b"navigate")) => true,
            (Some(b"empty"), Some(b"same-origin")) => self.accepts("text/html"),
            (Some(_), _) => false,
            (None, _) => self.accepts("text/html"),
        }
    }

    /// A browser is loading a page for someone who is looking at it.
    pub fn is_person(&self) -> bool {
        let is_browser = self.has(FETCH_DEST) || self.has(UPGRADE_INSECURE_REQUESTS);
        is_browser && self.is_page_load() && !self.is_prefetch() && !self.is_robot()
    }

    /// A browser sent this, for a page or for one of its scripts.
    pub fn is_browser(&self) -> bool {
        let is_from_page = self.has(REFERER) || self.has(ORIGIN);
        let is_mozilla = self.header(USER_AGENT).is_some_and(|agent| agent.starts_with(b"Mozilla/"));
        self.has(FETCH_DEST)
            || self.has(FETCH_SITE)
            || self.has(UPGRADE_INSECURE_REQUESTS)
            || (is_from_page && is_mozilla)
    }

    pub fn is_robot(&self) -> bool {
        let agent = self.header(USER_AGENT).unwrap_or_default();
        // Cubot makes phones.
        ROBOTS.as_ref().is_ok_and(|robots| robots.is_match(agent)) && !mentions(agent, "cubot")
    }

    /// The browser guesses that its user will want this, and may be wrong.
    pub fn is_prefetch(&self) -> bool {
        let mut purposes = PURPOSES.iter().filter_map(|name| self.header(name));
        self.is_read_only()
            && purposes.any(|purpose| mentions(purpose, "prefetch") || mentions(purpose, "preview"))
    }

    pub fn is_sub_resource(&self) -> bool {
        if !self.is_read_only() || self.has(UPGRADE) {
            return false;
        }
        if let Some(destination) = self.header(FETCH_DEST) {
            return !matches!(destination, b"document" | b"iframe" | b"frame" | b"empty");
        }
        let path = self.head.uri.path();
        let is_asset = || self.has(REFERER) && ASSET_ENDINGS.iter().any(|ending| path.ends_with(ending));
        path == "/favicon.ico"
            || self.accepts("image/")
            || self.accepts("text/css")
            || (self.accepts("*/*") && is_asset())
    }

    /// A browser's preflight has no credentials and no body, and so can do nothing in the shop.
    pub fn is_preflight(&self) -> bool {
        self.head.method == http::Method::OPTIONS
            && [ORIGIN, ACCESS_CONTROL_REQUEST_METHOD].into_iter().all(|name| self.has(name))
            && ![COOKIE, AUTHORIZATION, UPGRADE].into_iter().any(|name| self.has(name))
            && !self.has_body()
    }
}
