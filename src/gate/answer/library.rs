//! Sending a browser to another page, when htmx or Turbo made the request.
//!
//! These libraries load pages by script, and would ignore a refusal or paste it into the shop's page.

use http::header::REFERER;
use http::{HeaderName, HeaderValue, StatusCode, Uri};

use super::note;
use super::reply::{HTML, JSON, Reply, reply};
use crate::gate::request::{RequestContext, client, urls};
use crate::gate::session::Session;
use crate::page::escape;

const HX_REQUEST: HeaderName = HeaderName::from_static("hx-request");
const TURBO_REQUEST_ID: HeaderName = HeaderName::from_static("x-turbo-request-id");
const TURBO_FRAME: HeaderName = HeaderName::from_static("turbo-frame");
const TURBO_STREAM: &str = "text/vnd.turbo-stream.html";
/// It makes a frame give the answer to the whole page.
const TURBO_RELOAD: &str = r#"<meta name="turbo-visit-control" content="reload">"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Htmx,
    Turbo,
}

pub fn detect(request: &RequestContext<'_>) -> Option<Library> {
    if request.header(HX_REQUEST) == Some(b"true") {
        return Some(Library::Htmx);
    }
    let is_turbo = request.has(TURBO_REQUEST_ID) || request.has(TURBO_FRAME);
    (is_turbo || client::accepts(request, TURBO_STREAM)).then_some(Library::Turbo)
}

/// The address of a waiting page that leads back to where this request's visitor was going.
pub(super) fn waiting_page_url(session: &Session<'_>, library: Library) -> String {
    let request = session.request;
    let is_whole_page = match library {
        Library::Htmx => request.has("hx-boosted"),
        Library::Turbo => !request.has(TURBO_FRAME),
    };
    // A fragment or a form's target is no page to return to, so the page that asked for it is.
    let asking_page = request.header("hx-current-url").or(request.header(REFERER));
    let destination = match asking_page.and_then(|url| Uri::try_from(url).ok()) {
        _ if is_whole_page && request.is_read_only() => request.head.uri.clone(),
        page => page.unwrap_or_default(),
    };
    let mut parameters = vec![("to", urls::path_and_query(&destination))];
    parameters.extend(note::about_form(session).map(|note| ("note", note)));
    session.route_url("wait", &parameters)
}

/// `json` is for a library that needs no particular body.
pub fn redirect(
    request: &RequestContext<'_>,
    library: Library,
    url: &str,
    code: StatusCode,
    json: Vec<u8>,
) -> Reply {
    let escaped = escape(url);
    let refresh = format!(r#"<meta http-equiv="refresh" content="0; url={escaped}">"#);
    match library {
        Library::Htmx => {
            let mut reply = reply(code, JSON, json);
            if let Ok(url) = HeaderValue::from_str(url) {
                reply.headers_mut().insert("hx-redirect", url);
            }
            reply
        }
        // Turbo loads a link when the pointer rests on it, and shows that answer only after a click.
        Library::Turbo if client::is_prefetch(request) => {
            let page =
                format!("<!doctype html><html><head>{TURBO_RELOAD}{refresh}</head><body></body></html>");
            reply(code, HTML, page)
        }
        // Turbo applies a stream at once, whatever its status and whatever was asked for. A page would
        // not do for a form: if its head differs from the shop's, Turbo only reloads the form's page.
        Library::Turbo => {
            let template = format!("<template>{refresh}</template>");
            let stream = format!(r#"<turbo-stream action="append" targets="head">{template}</turbo-stream>"#);
            reply(code, HeaderValue::from_static(TURBO_STREAM), stream)
        }
    }
}
