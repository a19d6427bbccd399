//! The addresses that a request names, and those that its answer leads to.
//!
//! A waiting page usually loads its own address again. But a form must not be sent again, and a page with no
//! script can remember things only in its address. Those go by way of the routes `wait` and `check`.

use http::Uri;
use http::header::REFERER;

use super::RequestContext;
use crate::config::RoomConfig;

/// A path with two slashes or a backslash in front would name another site.
pub fn local_path(target: &str) -> String {
    let target = percent_encoding::utf8_percent_encode(target, percent_encoding::CONTROLS).to_string();
    format!("/{}", target.trim_start_matches(['/', '\\', ' ']))
}

pub fn path_and_query(uri: &Uri) -> &str {
    uri.path_and_query().map_or("/", |target| target.as_str())
}

/// What the request asked for, as a path that cannot be taken for another site's address.
pub fn own_address(request: &RequestContext<'_>) -> String {
    let target = path_and_query(&request.head.uri);
    // A browser removes the dot, and keeps both slashes.
    let dot = if target.starts_with("//") || target.starts_with("/\\") { "/." } else { "" };
    format!("{dot}{target}")
}

/// The page that a form was on, if the browser says so and it is one of ours.
pub fn form_address(request: &RequestContext<'_>) -> String {
    let page = request.header(REFERER).and_then(|referer| {
        let target = Uri::try_from(referer).ok()?.path_and_query()?.clone();
        request.is_own(referer, target.as_str().as_bytes()).then(|| local_path(target.as_str()))
    });
    page.unwrap_or_else(|| "/".into())
}

/// Of a request for one of our routes. The shop's own addresses may have the same parameters.
pub fn route_parameter(request: &RequestContext<'_>, name: &str) -> Option<String> {
    request.after_prefix()?.strip_prefix('/')?;
    let mut query = form_urlencoded::parse(request.head.uri.query()?.as_bytes());
    Some(query.find(|(key, _)| key == name)?.1.into_owned())
}

/// It is for an invitation's link, or for the page that says why one has not worked.
pub fn is_invite_route(request: &RequestContext<'_>) -> bool {
    request.after_prefix().is_some_and(|route| route.starts_with("/invite"))
}

/// The `to` of `wait`, `check` or `invite`.
pub fn destination(request: &RequestContext<'_>) -> Option<String> {
    Some(local_path(&route_parameter(request, "to")?))
}

/// The room's login page, which leads back to `onward`.
pub fn login_url(room: &RoomConfig, onward: &str) -> Option<String> {
    let url = room.identity.as_ref()?.login_url.as_ref()?;
    // The shop may remove the dot that `own_address` puts in front of two slashes.
    let path = local_path(onward.strip_prefix("/./").unwrap_or(onward));
    Some(url.replace("{return_to}", &form_urlencoded::byte_serialize(path.as_bytes()).collect::<String>()))
}
