//! The request that a proxy asks about.

use http::header::HOST;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri};

use crate::gate::forward::is_forged;
use crate::gate::request::announces_body;
use crate::http::headers::{FORWARDED_HOST, ROOMS};
use crate::http::parse::body::SentBody;
use crate::http::rule::may_change_things;

const FORWARDED_METHOD: HeaderName = HeaderName::from_static("x-forwarded-method");
const FORWARDED_URI: HeaderName = HeaderName::from_static("x-forwarded-uri");

/// Nothing is guessed, since a guess could be of a path that no room covers.
pub fn request(mut head: Parts) -> Result<Parts, &'static str> {
    let headers = &head.headers;
    let method =
        only(headers, FORWARDED_METHOD).and_then(|method| Method::from_bytes(method.as_bytes()).ok());
    let uri = only(headers, FORWARDED_URI).cloned();
    let host = only(headers, FORWARDED_HOST).cloned();
    head.method = method.ok_or("the proxy must send X-Forwarded-Method once, with the request's method")?;
    let uri = uri.ok_or("the proxy must send X-Forwarded-Uri once, with the request's path and query")?;
    head.uri = Uri::try_from(uri.as_bytes()).ok().filter(|uri| uri.authority().is_none()).ok_or(
        "X-Forwarded-Uri is not a path and query. The client may have sent a character that needs escaping",
    )?;
    head.headers
        .insert(HOST, host.ok_or("the proxy must send X-Forwarded-Host once, with the request's host")?);
    Ok(head)
}

/// A proxy sends no body, and may say that its length is 0.
pub fn body(head: &Parts) -> SentBody {
    if may_change_things(&head.method) || announces_body(head) { SentBody::Unknown } else { SentBody::Empty }
}

fn only(headers: &HeaderMap, name: HeaderName) -> Option<&HeaderValue> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())
}

/// A proxy replaces `Ropeline-User`, but passes on `Ropeline_User`, which CGI and its heirs take for the same.
/// One that was set up with no shared path in mind passes on `Ropeline-Rooms` too.
pub fn has_disguised_header(head: &Parts) -> bool {
    let is_plain = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
    head.headers.contains_key(ROOMS)
        || head.headers.keys().map(AsRef::as_ref).any(|name| is_forged(name, false) && !is_plain(name))
}
