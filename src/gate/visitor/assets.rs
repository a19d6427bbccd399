//! The page's files, at `assets/VERSION/NAME`, or `assets/VERSION/ROOM/NAME` for those of one room.

use std::sync::LazyLock;

use http::header::*;
use http::{HeaderValue, StatusCode};

use super::asker::Asker;
use super::reply::{Content, Reply, error, reply};
use crate::page::{Asset, Encoding, Look};

static PLAIN_LOOK: LazyLock<Look> = LazyLock::new(Look::default);

/// The waiting page's script with its words, its styles and its logo. The page has their addresses.
#[utoipa::path(get, path = "/_ropeline/assets/{version}/{name}", operation_id = "asset", tag = "visitor", params(
    ("version" = String, Path, description = "A hash of the content"),
    ("name" = String, Path),
), responses(
    (status = 200, description = "The file, which can be cached for ever"),
    (status = 304, description = "It has not changed"),
    (status = 404, description = "There is no such file"),
))]
pub fn serve(asker: &Asker<'_>, path: &str) -> Reply {
    let Some((version, asset)) = find(asker, path) else {
        return error(StatusCode::NOT_FOUND, "the waiting page has no such file");
    };
    let tag = format!("W/\"{}\"", asset.version);
    let mut reply = if asker.header(IF_NONE_MATCH) == Some(tag.as_bytes()) {
        reply(StatusCode::NOT_MODIFIED, asset.content_type, Content::Whole(Default::default()))
    } else {
        whole(asker, asset)
    };
    let headers = reply.headers_mut();
    headers.insert(VARY, HeaderValue::from_static("accept-encoding"));
    // During an upgrade or a reload, a page from one node can ask another for a version that it lacks.
    // Ours is better than none, but must not be stored under that address.
    if version == asset.version
        && let Ok(tag) = tag.try_into()
    {
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=31536000, immutable"));
        headers.insert(ETAG, tag);
    }
    // An SVG that is opened by itself could otherwise run a script as this site.
    if asset.name == "logo.svg" {
        headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("script-src 'none'"));
    }
    reply
}

fn find<'a>(asker: &Asker<'a>, path: &'a str) -> Option<(&'a str, &'a Asset)> {
    let (version, rest) = path.split_once('/')?;
    let asset = match rest.split_once('/') {
        Some((room, name)) => asker.site.handle(room)?.config.look.asset(name),
        None => PLAIN_LOOK.asset(rest),
    };
    Some((version, asset?))
}

fn whole(asker: &Asker<'_>, asset: &Asset) -> Reply {
    let encoding =
        [Encoding::Brotli, Encoding::Gzip].into_iter().find(|encoding| can_decode(asker, *encoding));
    match encoding.and_then(|encoding| Some((encoding, asset.encoded(encoding)?))) {
        Some((encoding, bytes)) => {
            label_encoding(reply(StatusCode::OK, asset.content_type, Content::Whole(bytes)), encoding)
        }
        None => reply(StatusCode::OK, asset.content_type, Content::Whole(asset.plain())),
    }
}

pub fn can_decode(asker: &Asker<'_>, encoding: Encoding) -> bool {
    let accepted = asker.header(ACCEPT_ENCODING).and_then(|header| std::str::from_utf8(header).ok());
    accepted.unwrap_or_default().split(',').any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        let is_refused = weight.trim().strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
        name.trim().eq_ignore_ascii_case(encoding.name()) && !is_refused
    })
}

pub fn label_encoding(mut reply: Reply, encoding: Encoding) -> Reply {
    reply.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static(encoding.name()));
    reply
}
