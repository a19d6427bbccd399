//! In a room with `identity`: who is signed in, and whether a token is theirs to use.

use std::time::Duration;

use super::asker::Asker;
use super::headers;
use crate::config::Identity;
use crate::http::login::Refusal;
use crate::line::room::Outcome;
use crate::line::token::Token;
use crate::node::RoomHandle;

const RETRY_WITHOUT_KEYS: Duration = Duration::from_secs(5);

impl<'a> Asker<'a> {
    pub(super) fn logins(&self, identity: &'a Identity) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let asker = *self;
        let in_cookie = identity.cookie.iter().flat_map(move |name| asker.cookies(name));
        headers::bearer(&self.head.headers).into_iter().chain(in_cookie)
    }

    /// Why the request has no valid login. None if it has one, or needs none.
    fn login_refusal(&self, handle: &'a RoomHandle) -> Option<Refusal> {
        let identity = handle.config.identity.as_ref()?;
        let mut nearest = Refusal::Missing;
        for login in self.logins(identity) {
            nearest = nearest.max(handle.login_checker(identity).user(login).err()?);
        }
        Some(nearest)
    }

    /// For the log and the metrics.
    pub(super) fn note_refused_login(&self, handle: &'a RoomHandle) {
        if let Some(refusal) = self.login_refusal(handle) {
            handle.answers.refused_logins.note(&handle.config.name, refusal);
        }
    }

    /// Whether the login may be good, and signed with a key that this node has yet to fetch.
    pub fn lacks_login_key(&self, handle: &'a RoomHandle) -> bool {
        let (Some(identity), Some(_)) = (&handle.config.identity, &handle.provider) else { return false };
        let checker = handle.login_checker(identity);
        let mut lacks_key = false;
        for login in self.logins(identity) {
            match checker.user(login) {
                Ok(_) => return false,
                Err(refusal) => {
                    lacks_key |= refusal == Refusal::UnknownKey && checker.may_have_new_key(login)
                }
            }
        }
        lacks_key
    }

    /// Waits until the login can be judged. If it cannot, the visitor is told to try again: the login page
    /// would only send them back with another login of the same key.
    pub async fn await_login_key(&self, handle: &'a RoomHandle) -> Result<(), Box<Outcome>> {
        let Some(provider) = &handle.provider else { return Ok(()) };
        if Box::pin(provider.catch_up(|| !self.lacks_login_key(handle))).await {
            return Ok(());
        }
        handle.answers.refused_logins.note(&handle.config.name, Refusal::KeysUnavailable);
        Err(Outcome::limited(RETRY_WITHOUT_KEYS).into())
    }

    /// A visitor whose login has lapsed keeps their token. Someone who is signed in as another user
    /// does not inherit it.
    pub(super) fn may_own(&self, handle: &'a RoomHandle, token: &Token) -> bool {
        match (&handle.config.identity, &token.user) {
            (None, _) => true,
            // Only a dry run lets anyone in with no login.
            (Some(_), None) => handle.room.is_observing(),
            (Some(identity), Some(user)) => {
                !self.logins(identity).any(|login| handle.login_checker(identity).names_another(login, user))
            }
        }
    }

    /// Our cookie stays in a browser when its user signs out, and the next person there must not act
    /// as them. A login that has merely expired shows that they have not signed out.
    pub fn may_act_as(&self, handle: &'a RoomHandle, token: &Token) -> bool {
        let (Some(identity), Some(user)) = (&handle.config.identity, &token.user) else { return true };
        self.has_token_in_header(handle)
            || self.logins(identity).any(|login| handle.login_checker(identity).was_issued_to(login, user))
    }

    /// The same for a request to the shop. A shopper makes many, and not all of them can bring the login.
    pub fn may_shop_as(&self, handle: &'a RoomHandle, token: &Token) -> bool {
        let (Some(identity), Some(user)) = (&handle.config.identity, &token.user) else { return true };
        let is_taken = token.taken_at().is_some();
        let cannot_bring_login = match identity.cookie {
            // Only scripts can send `Authorization`.
            None => self.is_page_load() || (is_taken && self.is_read_only()),
            // Browsers hold a `SameSite=Lax` login back from a payment's return by POST.
            Some(_) => is_taken && !self.is_read_only() && self.is_cross_site(),
        };
        // The signature was checked when the turn was taken.
        let is_still_signed_in = || {
            is_taken
                && self
                    .logins(identity)
                    .any(|login| handle.login_checker(identity).claimed_user(login).as_ref() == Some(user))
        };
        cannot_bring_login || is_still_signed_in() || self.may_act_as(handle, token)
    }
}
