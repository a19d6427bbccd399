//! Giving a visitor their token, in a header and in cookies. `tokens.rs` says why there are spare ones.

use bytes::Bytes;
use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue};

use super::asker::Asker;
use super::cookie_budget::MAX_REMOVALS;
use super::headers::{self, FORWARDED_HOST};
use super::reply::Reply;
use super::tokens::suffix_for;
use crate::http::parse::host;
use crate::line::model::Timestamp;
use crate::line::token::Token;
use crate::node::RoomHandle;

/// An open stream can keep a turn alive past its token's expiry, and `status` must then still say
/// `done`. So the cookie outlasts its token by this many seconds.
const COOKIE_MARGIN: i64 = 24 * 3600;
/// A script can repeat its request without end, so all of its tokens share one spare cookie.
const SCRIPTS_SUFFIX: &str = "new";

/// A token as the headers that carry it.
pub struct Delivery {
    header: HeaderValue,
    cookie: HeaderValue,
    /// A spare cookie, and those that are to be removed.
    further_cookies: Vec<HeaderValue>,
}

impl Delivery {
    pub fn add_to(self, headers: &mut HeaderMap) {
        headers.append(SET_COOKIE, self.cookie);
        for cookie in self.further_cookies {
            headers.append(SET_COOKIE, cookie);
        }
        headers.insert(headers::TOKEN, self.header);
    }
}

enum Cookies {
    Main,
    MainAndCopy,
    /// The browser may have a token that this request did not show.
    SpareOnly,
}

impl<'a> Asker<'a> {
    pub fn deliver(&self, handle: &'a RoomHandle, token: &Token, now: Timestamp) -> Option<Delivery> {
        let text = self.site.keys.sign(&handle.config.name, token);
        let max_age = (token.expires_at - now).seconds() as i64 + COOKIE_MARGIN;
        let spare_name = |suffix| format!("{}.{suffix}", handle.cookie_name);
        let (spare_only, copy) = match self.cookies_for(handle, token) {
            Cookies::Main => (None, None),
            Cookies::MainAndCopy => (None, Some(spare_name(suffix_for(token)))),
            Cookies::SpareOnly => (Some(spare_name(SCRIPTS_SUFFIX)), None),
        };
        let name = spare_only.as_ref().unwrap_or(&handle.cookie_name);
        let cookie = self.cookie(name, &text, max_age);

        let mut further_cookies = Vec::new();
        if copy.is_some() || self.our_cookies().next().is_some() {
            let tidied = self.tidy_cookies(handle, token, name.len() + text.len(), copy.is_some());
            let copy =
                copy.filter(|_| tidied.has_room_for_copy).map(|name| self.cookie(&name, &text, max_age));
            let removals = tidied.removals.into_iter().map(|name| self.cookie(name, "", 0));
            further_cookies.extend(copy.into_iter().chain(removals).flat_map(HeaderValue::from_maybe_shared));
        }
        if !token.id.is_invitation() && self.has_outlived_invitation(handle) {
            further_cookies.extend(self.invitation_removal(handle));
        }
        let header = cookie.slice(name.len() + 1..).slice(..text.len());
        Some(Delivery {
            header: HeaderValue::from_maybe_shared(header).ok()?,
            cookie: HeaderValue::from_maybe_shared(cookie).ok()?,
            further_cookies,
        })
    }

    fn cookies_for(&self, handle: &'a RoomHandle, token: &Token) -> Cookies {
        // A user has one place, whichever of their tokens the browser ends up with.
        if !self.is_browser() || handle.config.identity.is_some() || self.has(headers::TOKEN) {
            return Cookies::Main;
        }
        if self.cookies_of(handle).any(|cookie| cookie.suffix == Some(suffix_for(token))) {
            return Cookies::Main;
        }
        let is_our_route = self.head.uri.path().starts_with(&self.site.config.route_prefix);
        if !self.has_cookie(handle) && !self.is_page_load() && !is_our_route {
            return Cookies::SpareOnly;
        }
        let is_renewal = self.token_in_cookie(handle, false).is_ok_and(|shown| shown.id == token.id);
        if is_renewal { Cookies::Main } else { Cookies::MainAndCopy }
    }

    pub fn clear_cookies(&self, handle: &'a RoomHandle, reply: &mut Reply) {
        let spares = self.cookies_of(handle).filter(|cookie| cookie.suffix.is_some()).take(MAX_REMOVALS);
        for name in std::iter::once(handle.cookie_name.as_str()).chain(spares.map(|cookie| cookie.name)) {
            if let Ok(removal) = HeaderValue::from_maybe_shared(self.cookie(name, "", 0)) {
                reply.headers_mut().append(SET_COOKIE, removal);
            }
        }
    }

    pub(super) fn cookie(&self, name: &str, value: &str, max_age: i64) -> Bytes {
        let settings = &self.site.config.cookie;
        let attributes = if self.source.https { &settings.over_https } else { &settings.over_http };
        let (label, domain) = self.cookie_domain().map_or(("", ""), |domain| ("; Domain=", domain));
        let mut digits = itoa::Buffer::new();
        let (max_age, before, after) =
            (digits.format(max_age), &attributes.before_domain, &attributes.after_domain);
        [name, "=", value, "; Max-Age=", max_age, before, label, domain, after].concat().into()
    }

    /// A browser drops a cookie for a domain that its host is not under, and would then wait for ever.
    fn cookie_domain(&self) -> Option<&'a str> {
        let domain = self.site.config.cookie.domain.as_deref()?;
        if self.hosts().any(|host| host::is_under(host, domain)) {
            return Some(domain);
        }
        // A balancer may have replaced the host, and an app may call by address what its web view calls by name.
        let is_host_unknown = !self.is_browser() || (self.source.trusted && !self.has(FORWARDED_HOST));
        if self.node.cookie_warning.is_due() {
            let host: String = self.hosts().next().unwrap_or_default().chars().take(253).collect();
            let outcome = match is_host_unknown {
                true => "If browsers use that host too, they drop the cookie and never get in",
                false => "Its visitors get a cookie for that host alone",
            };
            tracing::warn!(host, "a request's host is not under `cookie.domain`. {outcome}");
        }
        is_host_unknown.then_some(domain)
    }
}
