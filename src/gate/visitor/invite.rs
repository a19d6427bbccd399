//! An invitation's link. It only moves the code into a cookie, so a mail scanner that opens it spends nothing.

use http::header::{LOCATION, SET_COOKIE};
use http::{HeaderValue, StatusCode};

use super::answer::Extra;
use super::asker::Asker;
use super::reply::{Content, HTML, Reply, reply};
use super::room_query::choose_room;
use super::status::Status;
use super::{headers, invitation, page};
use crate::line::model::{Span, VisitorId};
use crate::line::room::{Outcome, Purpose, Reason, State};
use crate::line::store::Entry;
use crate::line::token::{Invitation, Token};
use crate::node::RoomHandle;

const COOKIE_LIFE: Span = Span::hours(90 * 24);
/// A browser keeps the invitations to this many other rooms. An older one works again when its link is opened.
const MAX_OTHERS: usize = 5;

/// Gives the browser the invitation, and leads on to `to`.
#[utoipa::path(get, path = "/_ropeline/invite/{code}", operation_id = "invite", tag = "visitor", params(
    ("code" = String, Path),
    ("to" = Option<String>, Query, description = "A path on this site. The default is the room's own"),
), responses(
    (status = 303, description = "To `to`. A page load with a bad code is led to a page that says why"),
    (status = 403, description = "`invitation_required`, with a `reason`", body = Status),
))]
pub async fn open(asker: &Asker<'_>, code: &str) -> Reply {
    let named = Invitation::room_of(code).and_then(|room| asker.site.handle(room));
    let Some(handle) = named.or_else(|| choose_room(asker).ok()) else {
        return match asker.is_page_load() && !code.is_empty() {
            true => redirect(&format!("{}/invite", asker.site.config.route_prefix)),
            false => asker
                .error(StatusCode::FORBIDDEN, "This invitation is not valid. Check that its link is whole"),
        };
    };
    if code.is_empty() {
        return explain(asker, handle);
    }
    let to = asker.destination().unwrap_or_else(|| handle.config.front_page());
    let invitation = match asker.read_invitation(handle, code) {
        Ok(invitation) => invitation,
        Err(refusal) => return refuse(asker, handle, &refusal, &to),
    };
    let mut reply = redirect(&to);
    if let Some(token) = asker.token(handle).ok().filter(|_| asker.site.router.is_gating(handle)) {
        let standing = handle.room.visit(&token, Purpose::Poll).await;
        match standing.state {
            State::Admitted => {}
            State::Waiting | State::Early
                if asker.is_prefetch() || !is_worth_trading(handle, &token, invitation) => {}
            State::Waiting | State::Early => {
                let outcome = trade(asker, handle, &token, invitation).await;
                if outcome.token.is_none() {
                    return refuse(asker, handle, &outcome, &to);
                }
                reply = asker.label(handle, &outcome, handle.room.now(), reply);
            }
            _ => asker.clear_cookies(handle, &mut reply),
        }
    }
    keep_in_cookie(asker, handle, code, &mut reply);
    reply
}

/// A link may be for a lane that opens later than the ticket's, or for one that has been removed.
pub fn is_worth_trading(handle: &RoomHandle, ticket: &Token, invitation: Invitation) -> bool {
    let rules = &handle.config.settings.rules;
    // Another invitation's place is not given up, so nothing can be lost.
    ticket.id.is_invitation() || rules.is_better(invitation.line, ticket.line, handle.room.now())
}

/// For a visitor who is in line already. They give up their ticket only once they have the better one.
pub async fn trade(
    asker: &Asker<'_>,
    handle: &RoomHandle,
    ticket: &Token,
    invitation: Invitation,
) -> Outcome {
    let outcome = asker.join_with(handle, Entry::Ask, VisitorId::anonymous(), Some(invitation)).await;
    // Another invitation's place is still there for whoever has its link.
    if outcome.token.as_ref().is_some_and(|token| token.id != ticket.id) && !ticket.id.is_invitation() {
        handle.room.give_up(ticket);
    }
    outcome
}

fn keep_in_cookie(asker: &Asker<'_>, handle: &RoomHandle, code: &str, reply: &mut Reply) {
    let name = format!("{}.{}", handle.cookie_name, invitation::SUFFIX);
    let others: Vec<_> = asker.invitation_cookies().filter(|cookie| cookie.name != name).collect();
    let oldest =
        others.iter().rev().skip(MAX_OTHERS).take(MAX_OTHERS).map(|old| asker.cookie(old.name, "", 0));
    let cookies = oldest.chain([asker.cookie(&name, code, COOKIE_LIFE.seconds() as i64)]);
    for cookie in cookies.flat_map(HeaderValue::from_maybe_shared) {
        reply.headers_mut().append(SET_COOKIE, cookie);
    }
}

/// The code must not stay in the address bar, so a browser is told at another address.
fn refuse(asker: &Asker<'_>, handle: &RoomHandle, outcome: &Outcome, to: &str) -> Reply {
    if !asker.is_page_load() {
        return asker.tell(handle, outcome, Extra::default());
    }
    let reason = outcome.reason.unwrap_or(Reason::InvitationLater);
    redirect(&asker.route_url("invite", handle, &[("reason", reason.name()), ("to", to)]))
}

fn explain(asker: &Asker<'_>, handle: &RoomHandle) -> Reply {
    let given = asker.route_parameter("reason").unwrap_or_default();
    let mut reasons = Reason::ALL.into_iter().filter(|reason| reason.name().starts_with("invitation"));
    let outcome =
        Outcome::from(reasons.find(|reason| reason.name() == given).unwrap_or(Reason::InvitationInvalid));
    let snapshot = handle.room.snapshot();
    let status = Status::new(&handle.config.name, &snapshot, &outcome);
    let mut reply = page::render(asker, handle, &outcome, &status, StatusCode::FORBIDDEN);
    reply.headers_mut().insert(headers::STATE, HeaderValue::from_static(outcome.state.name()));
    reply
}

fn redirect(to: &str) -> Reply {
    let mut reply = reply(StatusCode::SEE_OTHER, HTML, Content::Whole(Default::default()));
    reply.headers_mut().insert(LOCATION, to.try_into().unwrap_or(HeaderValue::from_static("/")));
    reply
}
