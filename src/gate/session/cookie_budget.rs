//! Keeping our cookies small together, however many rooms a browser has visited.
//!
//! Servers refuse a request whose `Cookie` line is too long: nginx at 8 KB, with the shop's own
//! cookies counted. So whenever one of ours is set, those that are worth least are removed.

use super::Session;
use super::cookies::{self, MAX_REMOVALS, suffix_for};
use crate::gate::request::RequestContext;
use crate::http::headers;
use crate::http::parse::cookies::OurCookie;
use crate::line::model::Timestamp;
use crate::line::token::{Token, Unreadable};
use crate::node::RoomHandle;

/// In bytes of the `Cookie` line.
const BUDGET: usize = 3000;
/// A place in line is never removed. A browser whose places come to this many bytes gets no further one.
const MOST_FOR_PLACES: usize = 5500;
/// More than fit in a request that got this far through a common server.
const MAX_WEIGHED: usize = 64;
/// What a spare's suffix, the `=` and the `; ` add to a name and a value.
const OVERHEAD: usize = 10;

/// The first to go comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    Nothing,
    /// A pass for a room with no line, or a token that is spent. The older go first.
    Replaceable {
        is_main: bool,
        renewed_at: Timestamp,
    },
    CopyOfPlace,
    /// It may be of a room, or a key, that this node has yet to be given.
    Unknown,
    Place,
}

pub(super) struct Tidied<'a> {
    /// The names of the cookies to remove.
    pub removals: Vec<&'a str>,
    pub has_room_for_copy: bool,
}

/// For an answer that sets a cookie of `size` bytes to `token`.
pub(super) fn tidy<'a>(session: &Session<'a>, token: &Token, size: usize, wants_copy: bool) -> Tidied<'a> {
    let Session { request, handle, .. } = *session;
    let (size, mut removals, mut others) = (size + OVERHEAD, Vec::new(), Vec::new());
    for cookie in cookies::with_tokens(request) {
        match cookie.suffix {
            _ if cookie.room != handle.config.name => others.push(cookie),
            Some(suffix) if suffix == suffix_for(token) => others.push(cookie),
            // An app that sends the header has not had one of its cookies chosen.
            Some(_) if !request.has(headers::TOKEN) => removals.push(cookie.name),
            _ => {}
        }
    }
    let copy_size = if wants_copy { size } else { 0 };
    let mut total = size + copy_size + others.iter().map(OurCookie::size).sum::<usize>();
    let mut has_room_for_copy = true;
    if total > BUDGET {
        let weighed =
            others.into_iter().take(MAX_WEIGHED).map(|cookie| (worth(request, &cookie), Some(cookie)));
        let own_copy = (worth_of(handle, token, false), None);
        let mut weighed: Vec<(Worth, Option<OurCookie<'_>>)> = weighed.chain([own_copy]).collect();
        weighed.sort_by_key(|(worth, _)| *worth);
        for (_, cookie) in weighed.into_iter().filter(|(worth, _)| *worth < Worth::Place) {
            if total <= BUDGET {
                break;
            }
            total -= cookie.as_ref().map_or(copy_size, OurCookie::size);
            has_room_for_copy &= cookie.is_some();
            removals.extend(cookie.map(|cookie| cookie.name));
        }
    }
    removals.truncate(MAX_REMOVALS);
    Tidied { removals, has_room_for_copy }
}

/// One more cookie could make every request for the site too large.
pub(super) fn is_in_too_many_lines(request: &RequestContext<'_>) -> bool {
    let all = || cookies::with_tokens(request);
    let places = all().take(MAX_WEIGHED).filter(|cookie| worth(request, cookie) == Worth::Place);
    all().map(|cookie| cookie.size()).sum::<usize>() > MOST_FOR_PLACES
        && places.map(|cookie| cookie.size()).sum::<usize>() > MOST_FOR_PLACES
}

fn worth(request: &RequestContext<'_>, cookie: &OurCookie<'_>) -> Worth {
    let Some(handle) = request.site.handle(cookie.room) else {
        // Rooms of past sales are removed from the config, and their cookies stay behind.
        let has_expired = |expires_at| expires_at < Timestamp::of_system();
        let is_dead = request.site.keys.expiry_of(cookie.value).is_some_and(has_expired);
        return if is_dead { Worth::Nothing } else { Worth::Unknown };
    };
    match request.site.keys.verify(&handle.config.name, cookie.value) {
        Ok(token) => {
            let is_only_one = || cookies::of_room(request, handle).all(|other| other.suffix.is_some());
            worth_of(handle, &token, cookie.suffix.is_none() || is_only_one())
        }
        Err(Unreadable::Newer) => Worth::Place,
        Err(Unreadable::Invalid) => Worth::Nothing,
    }
}

fn worth_of(handle: &RoomHandle, token: &Token, is_main: bool) -> Worth {
    match (handle.room.visits.is_worth_keeping(token), is_main) {
        (true, true) => Worth::Place,
        (true, false) => Worth::CopyOfPlace,
        (false, _) => Worth::Replaceable { is_main, renewed_at: token.reported_at },
    }
}
