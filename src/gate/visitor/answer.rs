//! Telling a visitor an outcome: as JSON, a page or a redirect, with their token if it is new.

use http::StatusCode;
use http::header::*;

use super::asker::Asker;
use super::reply::{Content, JSON, Reply, error, reply};
use super::status::Status;
use super::{headers, page};
use crate::line::model::Timestamp;
use crate::line::room::{Outcome, Reason, State};
use crate::node::RoomHandle;

pub const NOT_READY: &str = "The waiting room is not ready. Try again in a moment";

impl Asker<'_> {
    /// The answer of a route under `/_ropeline/`.
    pub fn tell(&self, handle: &RoomHandle, outcome: &Outcome, extra: Extra<'_>) -> Reply {
        let snapshot = handle.room.snapshot();
        let status = Status {
            claim_id: extra.claim_id,
            error: extra.error,
            ..Status::at(self.node, handle, &snapshot, outcome)
        };
        let mut reply =
            reply(extra.code.unwrap_or(status.code()), JSON, Content::Whole(status.json().into()));
        if matches!(outcome.state, State::Full | State::Limited | State::NotOpen) {
            set_retry_after(&mut reply, &status);
        }
        self.label(handle, outcome, snapshot.now, reply)
    }

    /// The answer to a request for the shop that is not forwarded.
    pub fn turn_away(&self, handle: &RoomHandle, outcome: &Outcome) -> Reply {
        let snapshot = handle.room.snapshot();
        let status = Status::at(self.node, handle, &snapshot, outcome);
        self.label(handle, outcome, snapshot.now, self.refusal(handle, outcome, &status))
    }

    /// In the form that the client can use.
    pub(super) fn refusal(&self, handle: &RoomHandle, outcome: &Outcome, status: &Status<'_>) -> Reply {
        let code = match outcome.state {
            State::Limited | State::InvitationRequired => status.code(),
            _ => handle.config.waiting_status,
        };
        let is_page = self.is_page_load();
        let can_sign_in = outcome.state == State::LoginRequired && is_page && self.is_read_only();
        if can_sign_in && let Some(url) = self.login_url(handle) {
            let mut redirect = reply(StatusCode::FOUND, JSON, Content::Whole(status.json().into()));
            redirect.headers_mut().insert(LOCATION, url);
            return redirect;
        }
        // A shopper who is over the limit on requests has nothing to wait for on another page.
        let library = self.library().filter(|_| outcome.state != State::Limited);
        let mut reply = match library {
            Some(library) => {
                self.detour(library, &self.waiting_page_url(handle, library), code, status.json().into())
            }
            None if self.is_link_previewer() => page::render(self, handle, outcome, status, StatusCode::OK),
            None if is_page => page::render(self, handle, outcome, status, code),
            None => reply(code, JSON, Content::Whole(status.json().into())),
        };
        set_retry_after(&mut reply, status);
        reply
    }

    /// As text for a page load, and as JSON for anything else.
    pub fn error(&self, code: StatusCode, message: &str) -> Reply {
        if !self.is_page_load() {
            return error(code, message);
        }
        reply(code, "text/plain; charset=utf-8", Content::Whole(format!("{message}.\n").into()))
    }

    /// For a request that this node cannot yet tell what to do with. Another node may.
    pub fn not_ready(&self) -> Reply {
        let mut reply = self.error(StatusCode::SERVICE_UNAVAILABLE, NOT_READY);
        reply.headers_mut().insert(RETRY_AFTER, 2.into());
        reply
    }

    /// Where a route that takes `to` leads.
    pub(super) fn onward_location(&self) -> HeaderValue {
        self.destination().and_then(|to| to.try_into().ok()).unwrap_or(HeaderValue::from_static("/"))
    }

    fn login_url(&self, handle: &RoomHandle) -> Option<HeaderValue> {
        self.login_url_for(handle, &self.own_address())?.try_into().ok()
    }

    /// Counts the answer, and adds its state and any new token.
    pub(super) fn label(
        &self,
        handle: &RoomHandle,
        outcome: &Outcome,
        now: Timestamp,
        mut reply: Reply,
    ) -> Reply {
        handle.answers.count(outcome.state);
        if outcome.state == State::LoginRequired {
            self.note_refused_login(handle);
        }
        reply.headers_mut().insert(headers::STATE, HeaderValue::from_static(outcome.state.name()));
        if outcome.issued
            && let Some(token) = &outcome.token
            && let Some(delivery) = self.deliver(handle, token, now)
        {
            delivery.add_to(reply.headers_mut());
        }
        // A visitor is told once that their invitation is of no use, and can then go on without it.
        if outcome.reason.is_some_and(|reason| Reason::OF_INVITATIONS.contains(&reason))
            && !self.is_about_link()
            && let Some(removal) = self.invitation_removal(handle)
        {
            reply.headers_mut().append(SET_COOKIE, removal);
        }
        reply
    }

    /// Lets a listed origin read the answer.
    pub fn share(&self, mut reply: Reply) -> Reply {
        if let Some(origin) = self.listed_origin()
            && !reply.headers().contains_key(ACCESS_CONTROL_ALLOW_ORIGIN)
        {
            let headers = reply.headers_mut();
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            headers.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
            headers.insert(
                ACCESS_CONTROL_EXPOSE_HEADERS,
                HeaderValue::from_static("Ropeline-Token, Ropeline-State, Retry-After"),
            );
            headers.append(VARY, HeaderValue::from_static("Origin"));
        }
        reply
    }

    /// For a token from a newer Ropeline. It is left as it is, since another node can read it.
    pub fn refuse_newer_token(&self) -> Reply {
        if self.node.format_warning.is_due() {
            tracing::error!("a visitor has a token from a newer Ropeline. Upgrade this node");
        }
        let mut reply = error(
            StatusCode::SERVICE_UNAVAILABLE,
            "this token is from a newer version of the waiting room. Try again",
        );
        reply.headers_mut().insert(RETRY_AFTER, 1.into());
        reply
    }
}

/// What `leave` and `claim` change in the usual answer.
#[derive(Default)]
pub struct Extra<'a> {
    pub code: Option<StatusCode>,
    pub claim_id: Option<&'a str>,
    pub error: Option<&'a str>,
}

fn set_retry_after(reply: &mut Reply, status: &Status<'_>) {
    if let Some(seconds) = status.poll_after_seconds {
        reply.headers_mut().insert(RETRY_AFTER, (seconds.ceil() as u64).into());
    }
}
