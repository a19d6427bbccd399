//! The invitation that a request shows: an app's in a header, and a browser's in the cookie that its link set.

use std::time::Duration;

use http::HeaderValue;

use super::asker::Asker;
use super::headers;
use crate::http::parse::cookies::OurCookie;
use crate::line::room::{Outcome, Reason};
use crate::line::token::{Invitation, Unreadable};
use crate::node::RoomHandle;

/// The cookie is `ropeline_<room>.invitation`.
pub(super) const SUFFIX: &str = "invitation";

impl<'a> Asker<'a> {
    /// Those of every room, the oldest first.
    pub(super) fn invitation_cookies(&self) -> impl Iterator<Item = OurCookie<'a>> + use<'a> {
        self.all_our_cookies().filter(|cookie| cookie.suffix == Some(SUFFIX))
    }

    fn invitation_cookie(&self, handle: &RoomHandle) -> Option<OurCookie<'a>> {
        self.invitation_cookies().find(|cookie| cookie.room == handle.config.name)
    }

    /// None if the request shows none. An error is what its visitor is told.
    pub(super) fn invitation(&self, handle: &RoomHandle) -> Option<Result<Invitation, Box<Outcome>>> {
        let in_header = self.header(headers::INVITATION).filter(|code| !code.is_empty());
        let code = in_header.or_else(|| Some(self.invitation_cookie(handle)?.value))?;
        Some(self.read_invitation(handle, std::str::from_utf8(code).unwrap_or_default()))
    }

    pub(super) fn read_invitation(
        &self,
        handle: &RoomHandle,
        code: &str,
    ) -> Result<Invitation, Box<Outcome>> {
        let refusal: Outcome = match self.site.keys.read_invitation(handle.room.invitation_scope(), code) {
            Ok(invitation) if handle.room.is_revoked(invitation.id) => Reason::InvitationRevoked.into(),
            Ok(invitation) if invitation.has_expired(handle.room.now()) => Reason::InvitationExpired.into(),
            Ok(invitation) => return Ok(invitation),
            Err(Unreadable::Invalid) => Reason::InvitationInvalid.into(),
            // Another node can read it.
            Err(Unreadable::Newer) => Outcome::limited(Duration::from_secs(1)),
        };
        Err(refusal.into())
    }

    /// For a visitor who needs a new token: their old one came from the invitation in their cookie.
    pub(super) fn has_outlived_invitation(&self, handle: &'a RoomHandle) -> bool {
        let Some(cookie) = self.invitation_cookie(handle) else { return false };
        let code = std::str::from_utf8(cookie.value).unwrap_or_default();
        let invitation = self.site.keys.read_invitation(handle.room.invitation_scope(), code);
        invitation.is_ok_and(|invitation| self.token(handle).is_ok_and(|token| token.id == invitation.id))
    }

    /// For `Set-Cookie`, if the browser has an invitation to this room.
    pub(super) fn invitation_removal(&self, handle: &RoomHandle) -> Option<HeaderValue> {
        HeaderValue::from_maybe_shared(self.cookie(self.invitation_cookie(handle)?.name, "", 0)).ok()
    }
}
