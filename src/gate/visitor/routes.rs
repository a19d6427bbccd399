//! The routes under `/_ropeline/`.

use std::sync::Arc;

use http::header::*;
use http::{Method, StatusCode};

use super::answer::Extra;
use super::asker::Asker;
use super::reply::{Content, JSON, Reply, error, reply};
use super::room_query::{InRoom, choose_room};
use super::status::Status;
pub use super::verify::AnyBody;
use super::{assets, board, cookie_check, events, headers, invite, verify};
use crate::line::room::{ClaimOutcome, Outcome, Purpose, State};
use crate::line::store::Entry;
use crate::line::token::{Token, Unreadable};
use crate::node::{Node, RoomHandle};

/// A balancer reaches each node directly, so its check stays here wherever the other routes move.
pub const HEALTH: &str = "/_ropeline/health";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Join,
    Status,
    Board,
    Events,
    Leave,
    Claim,
    Verify,
    Invite,
    Wait,
    Check,
    Asset,
    Health,
}

/// A route that has yet to wait for the store.
pub enum Pending {
    /// An invitation's link, which names its room by itself.
    Invite,
    InRoom(InRoomRequest),
}

pub struct InRoomRequest {
    action: Action,
    handle: Arc<RoomHandle>,
    token: Option<Token>,
    /// The browser has several tokens, and must be left with one.
    is_unsettled: bool,
}

pub enum Started {
    Answered(Reply),
    Pending(Pending),
}

/// Answers at once where it can, as for most polls.
pub fn start(asker: &Asker<'_>, node: &Arc<Node>) -> Started {
    let resolved = match resolve(asker) {
        Ok(Action::Invite) => return Started::Pending(Pending::Invite),
        action => action.and_then(|action| Ok((action, choose_room(asker)?))),
    };
    let (action, handle) = match resolved {
        Ok(resolved) => resolved,
        Err(reply) => return Started::Answered(*reply),
    };
    if action == Action::Board {
        return Started::Answered(board::board(node, handle));
    }
    if action == Action::Check {
        return Started::Answered(cookie_check::check(asker, handle));
    }
    let token = match asker.token(handle) {
        Err(Unreadable::Newer) => return Started::Answered(asker.refuse_newer_token()),
        token => token.ok(),
    };
    let is_unsettled = token.as_ref().is_some_and(|token| asker.has_unsettled_cookies(handle, token));
    let recalled = match (action, &token) {
        (Action::Status | Action::Events, _) if !asker.site.router.is_gating(handle) => {
            Some(State::Admitted.into())
        }
        (Action::Status | Action::Events, None) if asker.lacks_login_key(handle) => None,
        (Action::Status | Action::Events, None) => Some(stranger(asker, handle)),
        (Action::Status, Some(token)) if !is_unsettled => handle.room.recall(token, Purpose::Poll),
        (Action::Events, Some(token)) => {
            return Started::Answered(events::open(asker, node, handle, token));
        }
        _ => None,
    };
    let limited = || {
        let wait = asker.site.limiters.requests.check(&token.as_ref()?.id).err()?;
        (!handle.room.is_observing()).then(|| Outcome::limited(wait))
    };
    match recalled.or_else(limited) {
        Some(outcome) => Started::Answered(asker.tell(handle, &outcome, Extra::default())),
        None => Started::Pending(Pending::InRoom(InRoomRequest {
            action,
            handle: handle.clone(),
            token,
            is_unsettled,
        })),
    }
}

impl Pending {
    pub async fn finish(self, asker: &Asker<'_>, body: &mut AnyBody) -> Reply {
        match self {
            Self::InRoom(request) => request.finish(asker, body).await,
            Self::Invite => {
                let route = asker.head.uri.path().strip_prefix(&asker.site.config.route_prefix);
                let code = route.and_then(|route| route.strip_prefix("/invite")).unwrap_or_default();
                Box::pin(invite::open(asker, code.trim_matches('/'))).await
            }
        }
    }
}

impl InRoomRequest {
    async fn finish(self, asker: &Asker<'_>, body: &mut AnyBody) -> Reply {
        let handle = &self.handle;
        let mut token = self.token;
        if self.is_unsettled {
            token = Box::pin(asker.settle_cookies(handle)).await.or(token);
        }
        // `join` and `wait` see to this themselves, if they come to need the login.
        let needs_login = || match self.action {
            Action::Leave | Action::Claim => {
                token.as_ref().is_none_or(|token| !asker.may_act_as(handle, token))
            }
            Action::Status | Action::Events => token.is_none(),
            _ => false,
        };
        if handle.provider.is_some()
            && needs_login()
            && let Err(outcome) = asker.await_login_key(handle).await
        {
            return asker.tell(handle, &outcome, Extra::default());
        }
        match (self.action, token) {
            (Action::Join, token) => join(asker, handle, token).await,
            (Action::Leave, token) => leave(asker, handle, token).await,
            (Action::Claim, token) => claim(asker, handle, token).await,
            (Action::Verify, Some(token)) => Box::pin(verify::verify(asker, handle, &token, body)).await,
            (Action::Wait, token) => wait(asker, handle, token).await,
            (_, token) => status(asker, handle, token, self.is_unsettled).await,
        }
    }
}

fn resolve(asker: &Asker<'_>) -> Result<Action, Box<Reply>> {
    let path = asker.head.uri.path();
    let name = path.strip_prefix(&asker.site.config.route_prefix).or((path == HEALTH).then_some("/health"));
    let (action, method) = match name.unwrap_or_default().trim_end_matches('/') {
        "/status" => (Action::Status, Method::GET),
        "/board" => (Action::Board, Method::GET),
        "/join" => (Action::Join, Method::POST),
        "/events" => (Action::Events, Method::GET),
        "/leave" => (Action::Leave, Method::POST),
        "/claim" => (Action::Claim, Method::POST),
        "/verify" => (Action::Verify, Method::POST),
        name if name == "/invite" || name.starts_with("/invite/") => (Action::Invite, Method::GET),
        "/wait" => (Action::Wait, Method::GET),
        "/check" => (Action::Check, Method::GET),
        name if name.starts_with("/assets/") => (Action::Asset, Method::GET),
        "/health" => (Action::Health, Method::GET),
        _ => {
            return Err(error(
                StatusCode::NOT_FOUND,
                "the routes here are join, status, board, events, leave, claim, verify, invite, wait, check, assets and health",
            )
            .into());
        }
    };
    if asker.is_preflight() {
        return Err(preflight(asker).into());
    }
    if asker.head.method != method && !(method == Method::GET && asker.is_read_only()) {
        let mut reply = error(StatusCode::METHOD_NOT_ALLOWED, &format!("use {method}"));
        reply.headers_mut().insert(
            ALLOW,
            HeaderValue::from_static(if method == Method::GET { "GET, HEAD" } else { "POST" }),
        );
        return Err(reply.into());
    }
    if action == Action::Health {
        return Err(health(asker.node).into());
    }
    if let Some(file) = name.and_then(|name| name.strip_prefix("/assets/")) {
        return Err(assets::serve(asker, file).into());
    }
    if method == Method::POST && asker.is_from_elsewhere() {
        return Err(error(
            StatusCode::FORBIDDEN,
            "another origin may not do this for a visitor, unless it is in `cors_origins`",
        )
        .into());
    }
    Ok(action)
}

fn preflight(asker: &Asker<'_>) -> Reply {
    if asker.listed_origin().is_none() {
        return error(StatusCode::FORBIDDEN, "this origin is not in `cors_origins`");
    }
    let mut reply = reply(StatusCode::NO_CONTENT, JSON, Content::Whole(Default::default()));
    let headers = reply.headers_mut();
    headers.insert(ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("GET, POST"));
    headers.insert(ACCESS_CONTROL_MAX_AGE, 7200.into());
    if let Some(asked) = asker.head.headers.get(ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    reply
}

fn stranger(asker: &Asker<'_>, handle: &RoomHandle) -> Outcome {
    let Some(newcomer) = asker.newcomer(handle, Entry::Ask) else { return State::LoginRequired.into() };
    let is_uninvited = handle.room.refusal(newcomer.line) == Some(State::InvitationRequired);
    if is_uninvited { State::InvitationRequired } else { State::None }.into()
}

/// For balancers: 200 while this node serves, even with its store down.
#[utoipa::path(get, path = "/_ropeline/health", tag = "visitor", responses(
    (status = 200, description = "Serving"),
    (status = 503, description = "Shutting down, or yet to learn of the rooms made by API"),
))]
fn health(node: &Node) -> Reply {
    let (code, status) = if node.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"draining"}"#)
    } else if node.site.load().by_api.are_unknown {
        (StatusCode::SERVICE_UNAVAILABLE, r#"{"status":"starting"}"#)
    } else {
        (StatusCode::OK, r#"{"status":"ok"}"#)
    };
    reply(code, JSON, Content::Whole(status.into()))
}

/// Takes a ticket, or a pass if the room is quiet. With a live token, gives the same place again.
#[utoipa::path(post, path = "/_ropeline/join", tag = "visitor", params(
    InRoom,
    ("Ropeline-Invitation" = Option<String>, Header, description = "An invitation's code"),
), responses(
    (status = 200, description = "`admitted`", body = Status),
    (status = 202, description = "`waiting` or `early`", body = Status),
    (status = 401, description = "`login_required`", body = Status),
    (status = 403, description = "`not_open` or `invitation_required`, or the request is from another origin", body = Status),
    (status = 410, description = "`done`, `closed` or `sold_out`", body = Status),
    (status = 429, description = "`full` or `limited`", body = Status),
))]
async fn join(asker: &Asker<'_>, handle: &RoomHandle, token: Option<Token>) -> Reply {
    asker.tell(handle, &take_place(asker, handle, token).await, Extra::default())
}

async fn take_place(asker: &Asker<'_>, handle: &RoomHandle, token: Option<Token>) -> Outcome {
    if !asker.site.router.is_gating(handle) {
        return State::Admitted.into();
    }
    let mut outcome = Outcome::from(State::None);
    if let Some(token) = token {
        outcome = handle.room.visit(&token, Purpose::Poll).await;
        outcome.issued |= !outcome.in_grace;
        if handle.room.is_observing() {
            outcome = asker.with_new_login(handle, outcome, Entry::Ask);
        }
        if matches!(outcome.state, State::Waiting | State::Early) && asker.has(headers::INVITATION) {
            match asker.invitation(handle) {
                Some(Ok(invitation)) if invite::is_worth_trading(handle, &token, invitation) => {
                    return Box::pin(invite::trade(asker, handle, &token, invitation)).await;
                }
                Some(Err(refusal)) => return *refusal,
                Some(Ok(_)) | None => {}
            }
        }
    }
    if outcome.is_void() {
        outcome = asker.join(handle, Entry::Ask).await;
    }
    outcome
}

/// The waiting page at an address of its own. It leads to `to` once the turn has come.
#[utoipa::path(get, path = "/_ropeline/wait", tag = "visitor", params(
    InRoom,
    ("to" = Option<String>, Query, description = "A path on this site. The default is /"),
), responses(
    (status = 303, description = "`admitted`"),
    (status = 429, description = "The waiting page, with the room's `waiting_status`"),
))]
async fn wait(asker: &Asker<'_>, handle: &RoomHandle, token: Option<Token>) -> Reply {
    // Any site can make a browser send a GET, so only a page that someone is looking at takes a place.
    if !asker.is_page_load() || asker.is_prefetch() || (asker.is_robot() && token.is_none()) {
        return asker.turn_away(handle, &State::None.into());
    }
    let outcome = take_place(asker, handle, token).await;
    if outcome.state != State::Admitted || asker.has_form_to_resend() {
        return asker.turn_away(handle, &outcome);
    }
    let mut reply =
        asker.tell(handle, &outcome, Extra { code: Some(StatusCode::SEE_OTHER), ..Extra::default() });
    reply.headers_mut().insert(LOCATION, asker.onward_location());
    reply
}

/// Keeps the place alive, and hands over the pass once the turn has come.
#[utoipa::path(get, path = "/_ropeline/status", tag = "visitor", params(InRoom), responses(
    (status = 200, description = "`admitted`", body = Status),
    (status = 202, description = "`waiting` or `early`", body = Status),
    (status = 401, description = "`none` or `login_required`", body = Status),
    (status = 410, description = "`done`, `closed` or `sold_out`", body = Status),
    (status = 429, description = "`limited`", body = Status),
))]
async fn status(asker: &Asker<'_>, handle: &RoomHandle, token: Option<Token>, must_send: bool) -> Reply {
    let mut outcome = match token {
        Some(token) => handle.room.visit(&token, Purpose::Poll).await,
        None => stranger(asker, handle),
    };
    outcome.issued |= must_send;
    asker.tell(handle, &outcome, Extra::default())
}

/// Gives up the place or the turn.
#[utoipa::path(post, path = "/_ropeline/leave", tag = "visitor", params(InRoom), responses(
    (status = 200, description = "`done`, or `none` if there was nothing to give up", body = Status),
    (status = 403, description = "The request is from another origin"),
))]
async fn leave(asker: &Asker<'_>, handle: &RoomHandle, token: Option<Token>) -> Reply {
    let ok = Extra { code: Some(StatusCode::OK), ..Extra::default() };
    let Some(token) = token else { return asker.tell(handle, &State::None.into(), ok) };
    // A user who has signed out keeps their place, whatever the next person at their browser does.
    let state = if asker.may_act_as(handle, &token) {
        handle.room.leave(&token).await;
        State::Done
    } else {
        State::None
    };
    let mut reply = asker.tell(handle, &state.into(), ok);
    asker.clear_cookies(handle, &mut reply);
    reply
}

/// Spends the turn on one item, without calling the shop.
#[utoipa::path(post, path = "/_ropeline/claim", tag = "visitor", params(InRoom), responses(
    (status = 200, description = "`done`, with `claim_id`. A repeat gives the same one", body = Status),
    (status = 202, description = "`waiting` or `early`: the turn has not come", body = Status),
    (status = 401, description = "`none` or `login_required`", body = Status),
    (status = 403, description = "`not_open` or `invitation_required`, or the request is from another origin"),
    (status = 404, description = "The room takes no claims"),
    (status = 410, description = "`done`, `closed` or `sold_out`", body = Status),
    (status = 503, description = "The store cannot count it now. Try again after `Retry-After`", body = Status),
))]
async fn claim(asker: &Asker<'_>, handle: &RoomHandle, token: Option<Token>) -> Reply {
    if !handle.config.claims {
        return error(StatusCode::NOT_FOUND, "this room takes no claims. Set claims = true");
    }
    let is_nameless = |token: &Token| handle.config.identity.is_some() && token.user.is_none();
    let claimed = match (token, asker.newcomer(handle, Entry::Ask)) {
        (Some(token), _) if !asker.may_act_as(handle, &token) || is_nameless(&token) => {
            ClaimOutcome::Refused(State::LoginRequired.into())
        }
        (token, newcomer) if !asker.site.router.is_gating(handle) => {
            handle.room.claim_out_of_hours(token.map(|token| token.id).or(newcomer.map(|new| new.id))).await
        }
        (Some(token), _) => handle.room.claim(&token).await,
        (None, Some(newcomer)) if newcomer.user.is_some() || newcomer.id.is_invitation() => {
            handle.room.earlier_claim(newcomer.id).await
        }
        (None, _) => ClaimOutcome::Refused(stranger(asker, handle)),
    };
    match claimed {
        ClaimOutcome::Claimed(id) => asker.tell(
            handle,
            &State::Done.into(),
            Extra { code: Some(StatusCode::OK), claim_id: Some(&id), error: None },
        ),
        ClaimOutcome::Refused(outcome) if outcome.state != State::Admitted => {
            asker.tell(handle, &outcome, Extra::default())
        }
        ClaimOutcome::Retry(outcome) | ClaimOutcome::Refused(outcome) => {
            let error = Some("the claim cannot be counted right now. Try again: a repeat is safe");
            let mut reply = asker.tell(
                handle,
                &outcome,
                Extra { code: Some(StatusCode::SERVICE_UNAVAILABLE), claim_id: None, error },
            );
            reply.headers_mut().insert(RETRY_AFTER, 1.into());
            reply
        }
    }
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(
    join,
    status,
    board::board,
    events::open,
    leave,
    claim,
    verify::verify,
    invite::open,
    wait,
    cookie_check::check,
    assets::serve,
    health
))]
pub struct Description;
