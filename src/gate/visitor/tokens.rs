//! The token that a request shows for a room.
//!
//! A request that has lost its cookie, or was sent before the first answer came, is given a new token.
//! In a browser that must not replace the one that it has. So a browser also gets *spare* cookies,
//! named `ropeline_<room>.<suffix>`, and the next request that shows them all settles which one counts.

use futures_util::future::join_all;
use http::header::COOKIE;

use super::asker::{Asker, MAX_CANDIDATES};
use super::{headers, invitation};
use crate::http::parse::cookies::{self, OurCookie};
use crate::line::room::{Outcome, Purpose, State};
use crate::line::token::{Token, Unreadable};
use crate::node::RoomHandle;

/// The suffix of the spare cookie that holds a copy of a browser's first token.
pub(super) fn suffix_for(token: &Token) -> &str {
    token.id.as_str().get(..6).unwrap_or_default()
}

impl<'a> Asker<'a> {
    /// Those that hold a token, of every room.
    pub(super) fn our_cookies(&self) -> impl Iterator<Item = OurCookie<'a>> + use<'a> {
        self.all_our_cookies().filter(|cookie| cookie.suffix != Some(invitation::SUFFIX))
    }

    pub(super) fn all_our_cookies(&self) -> impl Iterator<Item = OurCookie<'a>> + use<'a> {
        self.head.headers.get_all(COOKIE).into_iter().flat_map(|line| cookies::ours(line.as_bytes()))
    }

    pub(super) fn cookies_of(&self, handle: &'a RoomHandle) -> impl Iterator<Item = OurCookie<'a>> + use<'a> {
        self.our_cookies().filter(|cookie| cookie.room == handle.config.name)
    }

    pub fn has_cookie(&self, handle: &'a RoomHandle) -> bool {
        self.cookies_of(handle).next().is_some()
    }

    /// The rooms for which the request shows a token. One may come more than once.
    pub fn rooms_with_tokens(&self) -> impl Iterator<Item = &'a std::sync::Arc<RoomHandle>> + use<'a> {
        let site = self.site;
        let by_header = self.header(headers::TOKEN).and_then(|text| site.handle(&site.keys.room_of(text)?));
        let by_cookie = self.our_cookies().filter_map(|cookie| site.handle(cookie.room));
        by_header.into_iter().chain(by_cookie.take(MAX_ROOMS_SHOWN))
    }

    pub(super) fn verify(&self, handle: &RoomHandle, text: &[u8]) -> Result<Token, Unreadable> {
        self.site.keys.verify(&handle.config.name, text)
    }

    pub(super) fn has_token_in_header(&self, handle: &RoomHandle) -> bool {
        self.header(headers::TOKEN).is_some_and(|text| self.verify(handle, text).is_ok())
    }

    /// A browser may send several cookies of one name. Of the valid ones, the last renewed counts.
    pub(super) fn token_in_cookie(
        &self,
        handle: &'a RoomHandle,
        is_spare: bool,
    ) -> Result<Token, Unreadable> {
        let cookies = self.cookies_of(handle).filter(|cookie| cookie.suffix.is_some() == is_spare);
        let mut found: Result<Token, Unreadable> = Err(Unreadable::Invalid);
        for cookie in cookies.take(MAX_CANDIDATES) {
            found = match (found, self.verify(handle, cookie.value)) {
                (Ok(found), Ok(next)) if next.reported_at > found.reported_at => Ok(next),
                (Err(Unreadable::Invalid), next) => next,
                (found, _) => found,
            };
        }
        found
    }

    /// The visitor's token for this room: from the header, or else the cookie, or else a spare one.
    pub fn token(&self, handle: &'a RoomHandle) -> Result<Token, Unreadable> {
        let mut token =
            self.header(headers::TOKEN).map_or(Err(Unreadable::Invalid), |text| self.verify(handle, text));
        for is_spare in [false, true] {
            if matches!(token, Err(Unreadable::Invalid)) {
                token = self.token_in_cookie(handle, is_spare);
            }
        }
        token
            .and_then(|token| if self.may_own(handle, &token) { Ok(token) } else { Err(Unreadable::Invalid) })
    }

    /// Whether the browser's cookies are other than `token` and its copy, so that [`Self::settle_cookies`] is needed.
    pub fn has_unsettled_cookies(&self, handle: &'a RoomHandle, token: &Token) -> bool {
        if self.has(headers::TOKEN) || handle.config.identity.is_some() {
            return false;
        }
        let (mut has_main, mut has_rival) = (false, false);
        for cookie in self.cookies_of(handle) {
            has_main |= cookie.suffix.is_none();
            has_rival |= cookie.suffix.is_some_and(|suffix| suffix != suffix_for(token));
        }
        has_rival || !has_main
    }

    /// Returns the best of the browser's tokens, which must then be sent again. The others are given up.
    pub async fn settle_cookies(&self, handle: &'a RoomHandle) -> Option<Token> {
        let main = self.token_in_cookie(handle, false).ok();
        let spares = self.cookies_of(handle).filter(|cookie| cookie.suffix.is_some()).take(MAX_CANDIDATES);
        let spares = spares.filter_map(|cookie| self.verify(handle, cookie.value).ok());
        let mut tokens: Vec<Token> = main.into_iter().chain(spares).collect();
        tokens.sort_by_key(|token| (token.id, std::cmp::Reverse(token.reported_at)));
        tokens.dedup_by_key(|token| token.id);

        let outcomes = join_all(tokens.iter().map(|token| handle.room.visit(token, Purpose::Poll))).await;
        let mut live: Vec<(Preference, Token)> = std::iter::zip(outcomes, tokens)
            .filter_map(|(outcome, shown)| Some((Preference::of(&outcome)?, outcome.token.unwrap_or(shown))))
            .collect();
        // Of two in one line the older is kept. In a draw, to keep the luckier would give its place away.
        live.sort_by_key(|(preference, token)| {
            (*preference, !token.line.is_privileged(), !token.line.is_ordinary(), token.number)
        });
        let mut live = live.into_iter().map(|(_, token)| token);
        let best = live.next();
        // An invitation's place may be in use on another device.
        live.filter(|other| !other.id.is_invitation()).for_each(|other| handle.room.give_up(&other));
        best
    }
}

/// More than fit in the cookies that a browser is left with.
const MAX_ROOMS_SHOWN: usize = 32;

/// The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Preference {
    Shopping,
    SeeingConfirmation,
    Called,
    Waiting,
}

impl Preference {
    fn of(outcome: &Outcome) -> Option<Self> {
        let is_taken = outcome.token.as_ref().is_some_and(|token| token.taken_at().is_some());
        match outcome.state {
            _ if outcome.is_void() => None,
            State::Admitted if is_taken => Some(Self::Shopping),
            State::Admitted => Some(Self::Called),
            State::Done => Some(Self::SeeingConfirmation),
            _ => Some(Self::Waiting),
        }
    }
}
