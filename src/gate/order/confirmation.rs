//! What a checkout's answer said, kept for a second click. The browser drops the first click's
//! answer, with its redirect and its cookies, so the second is given them instead.

use http::header::{LOCATION, SET_COOKIE};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use serde::{Deserialize, Serialize};

use crate::gate::answer::library::{self, Library};
use crate::gate::answer::{self, JSON, Reply, Status, reply};
use crate::gate::request::{client, urls};
use crate::gate::session::Session;
use crate::line::model::{Id, Number, RequestHash, VisitorId};
use crate::line::room::{Outcome, State};
use crate::line::token::{Keys, Token};

/// Of the location and the cookies together. Past it, a second click is only told of the order.
const MAX_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckoutResult {
    Ordered,
    /// The shop ended the turn with no sale, or sent the visitor to a page that may show one.
    Answered,
    /// The shop did not answer.
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Confirmation {
    /// Its [`fingerprint`].
    pub request: RequestHash,
    result: CheckoutResult,
    location: Option<String>,
    cookies: Vec<String>,
    /// The cookies are for the device that showed this token, and for no other of the same user.
    token_number: Number,
}

impl Confirmation {
    pub fn new(
        token: &Token,
        request: RequestHash,
        result: CheckoutResult,
        location: Option<&str>,
        answer: &HeaderMap,
    ) -> Self {
        let cookies = answer.get_all(SET_COOKIE).into_iter().filter_map(|cookie| cookie.to_str().ok());
        let mut cookies: Vec<String> = cookies.map(String::from).collect();
        let mut location = location.map(String::from);
        if cookies.iter().chain(&location).map(String::len).sum::<usize>() > MAX_BYTES {
            (cookies, location) = (Vec::new(), None);
        }
        Self { request, result, location, cookies, token_number: token.number }
    }

    pub fn seal(&self, keys: &Keys, owner: VisitorId) -> Option<String> {
        keys.seal(owner, serde_json::to_vec(self).ok()?)
    }

    pub fn unseal(keys: &Keys, owner: VisitorId, sealed: &str) -> Option<Self> {
        serde_json::from_slice(&keys.unseal(owner, sealed)?).ok()
    }

    /// The answer to a repeated checkout. `overlapped` is for one that waited for the first.
    pub fn reply(&self, session: &Session<'_>, number: Number, overlapped: bool) -> Reply {
        let Session { request, handle, .. } = *session;
        if self.result == CheckoutResult::Unknown {
            let message = "The shop did not answer an earlier attempt at this order, so this one was not \
                           sent. That attempt may have gone through: check before you order again";
            return answer::readable_error(request, StatusCode::CONFLICT, message);
        }
        let (outcome, snapshot) = (Outcome::from(State::Done), handle.room.snapshot());
        let location = self.location.as_deref();
        let status = Status {
            ordered: self.result == CheckoutResult::Ordered,
            confirmation: location,
            ..Status::new(&handle.config.name, &snapshot, &outcome)
        };
        // An app that sends a finished pass expects a refusal, and finds the location in it.
        let follows_redirect = overlapped || client::is_page_load(request) || client::is_browser(request);
        let mut reply = match location {
            Some(location) if library::detect(request) == Some(Library::Htmx) => {
                library::redirect(request, Library::Htmx, location, StatusCode::OK, Vec::new())
            }
            Some(_) if follows_redirect => reply(StatusCode::SEE_OTHER, JSON, status.json()),
            _ => answer::refusal_for_client(session, &outcome, &status),
        };
        let headers = reply.headers_mut();
        headers.extend(location.and_then(|location| Some((LOCATION, HeaderValue::from_str(location).ok()?))));
        if number == self.token_number {
            for cookie in self.cookies.iter().flat_map(HeaderValue::try_from) {
                headers.append(SET_COOKIE, cookie);
            }
        }
        answer::add_outcome_headers(session, &outcome, snapshot.now, &mut reply);
        reply
    }
}

/// The same for requests with the same method, path and query.
pub fn fingerprint(method: &Method, uri: &Uri) -> RequestHash {
    RequestHash(Id::hashed(&format!("{method} {}", urls::path_and_query(uri))))
}
