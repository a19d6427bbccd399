//! What belongs to one connection, and so stops at the proxy (RFC 9110, section 7.6.1).

use http::header::*;
use http::{Request, Response, Uri, Version};

use super::upload::Upload;
use crate::http::parse::forwarded::items;

fn lists(headers: &HeaderMap, name: HeaderName, item: &str) -> bool {
    items(headers.get_all(name).into_iter()).any(|listed| listed.eq_ignore_ascii_case(item.as_bytes()))
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

fn strip(headers: &mut HeaderMap) {
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    let named = items(headers.get_all(CONNECTION).into_iter())
        .filter(|name| !name.eq_ignore_ascii_case(b"keep-alive"));
    let named: Vec<HeaderName> = named.filter_map(|name| HeaderName::from_bytes(name).ok()).collect();
    for name in named {
        headers.remove(name);
    }
    while let Some(name) = headers.keys().find(|name| is_hop_by_hop(name)).cloned() {
        headers.remove(name);
    }
}

/// Returns whether the request asks for a WebSocket. Any other upgrade, such as to HTTP/2, would
/// carry later requests past the gate, and so is not passed on.
pub fn prepare_request(request: &mut Request<Upload>) -> bool {
    let has_body = !request.body().is_empty();
    let (mut websocket, headers) = (false, request.headers_mut());
    if headers.keys().any(is_hop_by_hop) {
        websocket = lists(headers, CONNECTION, "upgrade") && lists(headers, UPGRADE, "websocket");
        let trailers = lists(headers, TE, "trailers");
        strip(headers);
        if trailers {
            headers.insert(TE, HeaderValue::from_static("trailers"));
        }
    }
    if websocket {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    }
    // hyper would take a GET of unknown length to have no body.
    if has_body && !headers.contains_key(CONTENT_LENGTH) {
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if request.uri().authority().is_some() {
        *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    }
    *request.version_mut() = Version::HTTP_11;
    websocket
}

pub fn prepare_response<B>(response: &mut Response<B>, switches: bool) {
    *response.version_mut() = Version::HTTP_11;
    if !switches {
        strip(response.headers_mut());
    }
}
