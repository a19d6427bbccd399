//! The headers that the shop sees: ours are ours alone, and a client cannot say where it is from.

use http::header::{CONNECTION, COOKIE, Entry, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::gate::request::{Peer, Source};
use crate::http::headers::{FORWARDED_FOR, FORWARDED_HOST, FORWARDED_PROTO};
use crate::http::parse::{cookies, forwarded};

/// Names that frameworks take for the client's address, scheme or host.
const ORIGIN_CLAIMS: [&str; 3] = ["forwarded", "x-real-ip", "x-forwarded-"];
/// Names that some frameworks route by instead of the path. The gate has not checked that path.
const PATH_OVERRIDES: [&str; 2] = ["x-original-url", "x-rewrite-url"];

/// CGI and its heirs give `a_b` and `a-b` the same variable.
fn starts_like(name: &[u8], start: &str) -> bool {
    let same = |(a, b): (&u8, u8)| a.to_ascii_lowercase() == b || (b == b'-' && !a.is_ascii_alphanumeric());
    name.len() >= start.len() && name.iter().zip(start.bytes()).all(same)
}

pub fn is_forged(name: &[u8], believed: bool) -> bool {
    let is_any = |starts: &[&str]| starts.iter().any(|start| starts_like(name, start));
    match name.first().map(u8::to_ascii_lowercase) {
        Some(b'r') => starts_like(name, "ropeline-"),
        Some(b'x' | b'f') => {
            is_any(&PATH_OVERRIDES) || (is_any(&ORIGIN_CLAIMS) && (!believed || name.contains(&b'_')))
        }
        _ => false,
    }
}

pub fn scrub(head: &mut Parts, source: Source, peer: Option<Peer>) {
    let headers = &mut head.headers;
    let believed = source.trusted || peer.is_none();
    let forged: Vec<HeaderName> =
        headers.keys().filter(|name| is_forged(name.as_ref(), believed)).cloned().collect();
    for name in forged {
        headers.remove(name);
    }
    tidy_cookies(headers);
    protect_from_connection(headers);
    if let Some(authority) =
        head.uri.authority().and_then(|authority| HeaderValue::from_str(authority.as_str()).ok())
    {
        headers.insert(HOST, authority);
    }
    if let Some(peer) = peer {
        add_forwarded_headers(headers, source, peer);
    }
}

/// Takes out our cookies, and joins the several lines that HTTP/2 sends.
fn tidy_cookies(headers: &mut HeaderMap) {
    let Entry::Occupied(mut lines) = headers.entry(COOKIE) else { return };
    let has_several = lines.iter().nth(1).is_some();
    let joined =
        has_several.then(|| lines.iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b"; "[..]));
    let all = joined.as_deref().unwrap_or(lines.get().as_bytes());
    // One line with none of ours stays as it is.
    let Some(rest) = cookies::without_ours(all).or(joined) else { return };
    match HeaderValue::try_from(rest) {
        Ok(rest) if !rest.is_empty() => drop(lines.insert(rest)),
        _ => drop(lines.remove()),
    }
}

/// A proxy drops the headers that `Connection` names. A client could use that to remove the ones
/// that the gate adds, so their names are taken out of it.
fn protect_from_connection(headers: &mut HeaderMap) {
    let is_ours = |name: &&[u8]| is_forged(name, false) || name.eq_ignore_ascii_case(b"host");
    let names = || forwarded::items(headers.get_all(CONNECTION).into_iter());
    if names().any(|name| is_ours(&name)) {
        let rest = names().filter(|name| !is_ours(name)).collect::<Vec<_>>().join(&b", "[..]);
        headers.insert(CONNECTION, HeaderValue::try_from(rest).unwrap_or(HeaderValue::from_static("close")));
    }
}

fn add_forwarded_headers(headers: &mut HeaderMap, source: Source, peer: Peer) {
    let mut chain = peer.text;
    if source.trusted && headers.contains_key(FORWARDED_FOR) {
        let hops: Vec<&[u8]> =
            headers.get_all(FORWARDED_FOR).iter().chain([&chain]).map(HeaderValue::as_bytes).collect();
        chain = HeaderValue::try_from(hops.join(&b", "[..])).unwrap_or(chain);
    }
    headers.insert(FORWARDED_FOR, chain);
    headers.insert(FORWARDED_PROTO, HeaderValue::from_static(if source.https { "https" } else { "http" }));
    if let Some(host) = headers.get(HOST).cloned() {
        headers.entry(FORWARDED_HOST).or_insert(host);
    }
}
