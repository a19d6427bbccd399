//! The invitation that a request shows: an app's in a header, and a browser's in the cookie that its link set.

use std::time::Duration;

use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue};

use super::Session;
use super::cookies::{self, INVITATION_SUFFIX};
use crate::http::headers;
use crate::http::parse::cookies::OurCookie;
use crate::line::model::Span;
use crate::line::room::{Outcome, Reason};
use crate::line::token::{Invitation, Unreadable};

const COOKIE_LIFE: Span = Span::hours(90 * 24);
/// A browser keeps the invitations to this many other rooms. An older one works again when its link is opened.
const MAX_OTHERS: usize = 5;

fn cookie<'a>(session: &Session<'a>) -> Option<OurCookie<'a>> {
    cookies::with_invitations(session.request).find(|cookie| cookie.room == session.handle.config.name)
}

/// None if the request shows none. An error is what its visitor is told.
pub fn find(session: &Session<'_>) -> Option<Result<Invitation, Box<Outcome>>> {
    let in_header = session.request.header(headers::INVITATION).filter(|code| !code.is_empty());
    let code = in_header.or_else(|| Some(cookie(session)?.value))?;
    Some(read(session, std::str::from_utf8(code).unwrap_or_default()))
}

pub fn read(session: &Session<'_>, code: &str) -> Result<Invitation, Box<Outcome>> {
    let room = &session.handle.room;
    let refusal: Outcome =
        match session.request.site.keys.read_invitation(room.controls.invitation_scope(), code) {
            Ok(invitation) if room.controls.is_revoked(invitation.id) => Reason::InvitationRevoked.into(),
            Ok(invitation) if invitation.has_expired(room.now()) => Reason::InvitationExpired.into(),
            Ok(invitation) => return Ok(invitation),
            Err(Unreadable::Invalid) => Reason::InvitationInvalid.into(),
            // Another node can read it.
            Err(Unreadable::Newer) => Outcome::limited(Duration::from_secs(1)),
        };
    Err(refusal.into())
}

/// For a visitor who needs a new token: their old one came from the invitation in their cookie.
pub(super) fn gave_old_token(session: &Session<'_>) -> bool {
    let Some(cookie) = cookie(session) else { return false };
    let code = std::str::from_utf8(cookie.value).unwrap_or_default();
    let invitation =
        session.request.site.keys.read_invitation(session.handle.room.controls.invitation_scope(), code);
    invitation.is_ok_and(|invitation| session.token().is_ok_and(|token| token.id == invitation.id))
}

pub fn keep_in_cookie(session: &Session<'_>, code: &str, answer: &mut HeaderMap) {
    let request = session.request;
    let name = format!("{}.{INVITATION_SUFFIX}", session.handle.cookie_name);
    let others: Vec<_> = cookies::with_invitations(request).filter(|cookie| cookie.name != name).collect();
    let oldest = others.iter().rev().skip(MAX_OTHERS).take(MAX_OTHERS);
    let removals = oldest.filter_map(|old| cookies::removal(request, old.name));
    let kept = cookies::write(request, &name, code, COOKIE_LIFE.seconds() as i64);
    for cookie in removals.chain(HeaderValue::from_maybe_shared(kept)) {
        answer.append(SET_COOKIE, cookie);
    }
}

/// For `Set-Cookie`, if the browser has an invitation to this room.
pub fn removal(session: &Session<'_>) -> Option<HeaderValue> {
    cookies::removal(session.request, cookie(session)?.name)
}
