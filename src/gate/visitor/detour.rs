//! Sending a browser to another page, when htmx or Turbo made the request.
//!
//! These libraries load pages by script, and would ignore a refusal or paste it into the shop's page.

use bytes::Bytes;
use http::header::REFERER;
use http::{HeaderValue, StatusCode, Uri};

use super::asker::Asker;
use super::reply::{Content, HTML, JSON, Reply, reply};
use crate::node::RoomHandle;

const TURBO_STREAM: &str = "text/vnd.turbo-stream.html";

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    Htmx,
    Turbo,
}

/// A path with two slashes or a backslash in front would name another site.
pub fn local_path(target: &str) -> String {
    let target = percent_encoding::utf8_percent_encode(target, percent_encoding::CONTROLS).to_string();
    format!("/{}", target.trim_start_matches(['/', '\\', ' ']))
}

impl Asker<'_> {
    pub(super) fn library(&self) -> Option<Library> {
        if self.header("hx-request") == Some(b"true") {
            return Some(Library::Htmx);
        }
        let is_turbo =
            self.has("x-turbo-request-id") || self.has("turbo-frame") || self.accepts(TURBO_STREAM);
        is_turbo.then_some(Library::Turbo)
    }

    /// The address of a waiting page that leads back to where this request's visitor was going.
    pub(super) fn waiting_page_url(&self, handle: &RoomHandle, library: Library) -> String {
        let is_whole_page = match library {
            Library::Htmx => self.has("hx-boosted"),
            Library::Turbo => !self.has("turbo-frame"),
        };
        // A fragment or a form's target is no page to return to, so the page that asked for it is.
        let asking_page = self.header("hx-current-url").or(self.header(REFERER));
        let destination = match asking_page.and_then(|url| Uri::try_from(url).ok()) {
            _ if is_whole_page && self.is_read_only() => self.head.uri.clone(),
            page => page.unwrap_or_default(),
        };
        let mut parameters = vec![("to", destination.path_and_query().map_or("/", |target| target.as_str()))];
        parameters.extend(self.submission(handle).note().map(|note| ("note", note)));
        self.route_url("wait", handle, &parameters)
    }

    /// `json` is for a library that needs no particular body.
    pub(super) fn detour(&self, library: Library, url: &str, code: StatusCode, json: Bytes) -> Reply {
        let escaped = url.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;");
        let refresh = format!("<meta http-equiv=\"refresh\" content=\"0; url={escaped}\">");
        match library {
            Library::Htmx => {
                let mut reply = reply(code, JSON, Content::Whole(json));
                if let Ok(url) = HeaderValue::from_str(url) {
                    reply.headers_mut().insert("hx-redirect", url);
                }
                reply
            }
            // Turbo loads a link when the pointer rests on it, and shows that answer only after a click.
            // The first tag makes a frame give the answer to the whole page.
            Library::Turbo if self.is_prefetch() => {
                let page = format!(
                    "<!doctype html><html><head><meta name=\"turbo-visit-control\" content=\"reload\">{refresh}</head><body></body></html>"
                );
                reply(code, HTML, Content::Whole(page.into()))
            }
            // Turbo applies a stream at once, whatever its status and whatever was asked for. A page would
            // not do for a form: if its head differs from the shop's, Turbo only reloads the form's page.
            Library::Turbo => {
                let stream = format!(
                    "<turbo-stream action=\"append\" targets=\"head\"><template>{refresh}</template></turbo-stream>"
                );
                reply(code, TURBO_STREAM, Content::Whole(stream.into()))
            }
        }
    }
}
