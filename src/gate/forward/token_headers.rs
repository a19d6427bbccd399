//! The visitor's token on the shop's answer: how it is added, and when the answer takes it away.

use http::header::{ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL};
use http::{HeaderMap, HeaderValue};

use crate::gate::session::TokenHeaders;
use crate::http::parse::forwarded;

/// These would let a shared cache store a response in spite of `Cache-Control`.
const CDN_CACHING: [&str; 6] = [
    "cdn-cache-control",
    "cloudflare-cdn-cache-control",
    "surrogate-control",
    "edge-control",
    "x-accel-expires",
    "expires",
];

/// The directives of `Cache-Control` that speak of shared caches.
const ON_SHARING: [&[u8]; 3] = [b"public", b"private", b"s-maxage"];

/// Where an answer that has a token may be kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Caching {
    Never,
    /// After `no-store`, Back to a form's answer asks to send the form again. No cache answers a POST by itself.
    InBrowser,
}

/// The shop has the browser drop all cookies, ours among them, as at a sign-out.
pub fn clears_cookies(headers: &HeaderMap) -> bool {
    let mut kinds = forwarded::items(headers.get_all("clear-site-data").into_iter());
    kinds.any(|kind| matches!(kind, b"\"cookies\"" | b"\"*\""))
}

/// A cache that kept this response would give the token to everyone, so it is made private.
pub fn add_token_headers(headers: &mut HeaderMap, token: TokenHeaders, exposed: bool, caching: Caching) {
    for name in CDN_CACHING {
        headers.remove(name);
    }
    let for_form = if caching == Caching::InBrowser { made_private(headers) } else { None };
    headers.insert(CACHE_CONTROL, for_form.unwrap_or(HeaderValue::from_static("private, no-store")));
    if exposed {
        headers.append(ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("Ropeline-Token"));
    }
    token.add_to(headers);
}

/// The shop's own `Cache-Control`, for the browser alone.
fn made_private(headers: &HeaderMap) -> Option<HeaderValue> {
    let is_kept = |item: &&[u8]| !ON_SHARING.iter().any(|name| item.to_ascii_lowercase().starts_with(name));
    let mut directives = vec![&b"private"[..]];
    directives.extend(forwarded::items(headers.get_all(CACHE_CONTROL).into_iter()).filter(is_kept));
    HeaderValue::try_from(directives.join(&b", "[..])).ok()
}
