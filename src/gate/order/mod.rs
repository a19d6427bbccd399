//! Orders. A turn sends one checkout at a time, and `sale.rs` records what the shop makes of it.
//! A second click is not sent, and is given the first one's confirmation.
//!
//! | The second click comes | It is found by |
//! |---|---|
//! | while the turn is under way | [`take_lock`] |
//! | with the token of a turn that is over | [`after_turn`] |
//! | with no token, from a user who has bought | [`join_unless_repeat`] |

mod confirmation;
mod sale;

use std::time::Duration;

use confirmation::{Confirmation, fingerprint};
use http::StatusCode;
pub use sale::{Attribution, Reported};

use super::answer::{self, OrReply, Reply, refuse};
use super::request::client;
use super::session::{Session, join};
use crate::line::model::{Number, VisitorId};
use crate::line::room::{CheckoutLock, Earlier, Outcome, State, Wait};
use crate::line::store::Entry;
use crate::line::token::Token;

/// Beyond the time that the shop may take over the first, for its upload and for its lock to lapse.
const EXTRA_WAIT: Duration = Duration::from_secs(15);
/// For the tower layer, which has no `upstream.timeout`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

/// Waits until the request is its turn's only checkout. After a failure of the first it goes ahead.
pub async fn take_lock(
    session: &Session<'_>,
    token: &Token,
    has_pass: bool,
) -> OrReply<Option<CheckoutLock>> {
    match session.handle.room.checkouts.begin(token, longest_wait(session)).await {
        Wait::Clear(lock) => Ok(Some(lock)),
        Wait::GaveUp => Err(still_with_shop(session)),
        Wait::Unsure => Err(cannot_be_sent(session)),
        Wait::Over(earlier) => match confirmation_of(session, token.id, &earlier) {
            Some(confirmation) => Err(confirmation.reply(session, token.number, earlier.overlapped)),
            None if has_pass => Err(refuse(session, &State::Done.into())),
            // The request needs no turn, so the end of one does not stop it.
            None => Ok(None),
        },
    }
}

/// Whether a request whose token has this outcome must go through [`after_turn`].
pub fn may_be_repeat(session: &Session<'_>, outcome: &Outcome) -> bool {
    let is_checkout = || session.handle.config.is_checkout(&session.request.target());
    let is_query = || session.handle.config.is_graphql_query(&session.request.target());
    !session.request.is_read_only()
        && ((outcome.in_grace && !is_query()) || (outcome.is_void() && is_checkout()))
}

/// An error is the answer to a second click. Any other request gets a new standing.
pub async fn after_turn(session: &Session<'_>, token: Token, in_grace: bool) -> OrReply<Outcome> {
    let Session { request, handle, .. } = *session;
    let may_shop_again =
        handle.config.identity.is_none() && handle.room.snapshot().view.rules.stock.is_none();
    let is_unrelated = match find_repeat(session, token.id, token.number).await {
        RepeatCheckout::Yes(reply) => return Err(reply),
        other => matches!(other, RepeatCheckout::No),
    };
    if !in_grace {
        // Both clicks of a double click show the same dead token. So the id under which they join
        // follows from it, and they get one turn between them.
        let next_id = token.id.after(token.number);
        return match find_repeat(session, next_id, Number::default()).await {
            RepeatCheckout::Yes(reply) => Err(reply),
            _ => join_unless_repeat(session, next_id).await,
        };
    }
    if !is_unrelated || !may_shop_again {
        return Ok(State::Done.into());
    }
    // The finished pass still loads the confirmation page, and still shows a second click for what it
    // is. So no ticket replaces it, and nor does the turn of a script, which may be that page's own.
    let outcome = join::join(session, Entry::Once, VisitorId::anonymous()).await;
    let is_script = client::is_browser(request) && !client::is_page_load(request);
    Ok(match outcome.state {
        State::Admitted => Outcome { issued: !is_script, ..outcome },
        _ => State::Done.into(),
    })
}

/// A user who joins may turn out to have bought, by the first of two clicks that both came with no token.
pub async fn join_unless_repeat(session: &Session<'_>, id: VisitorId) -> OrReply<Outcome> {
    let entry = join::entry_of(session.request);
    let outcome = join::join(session, entry, id).await;
    if outcome.state == State::Done
        && !session.request.is_read_only()
        && let Some(user) = join::newcomer(session).map(|user| user.id)
        && let RepeatCheckout::Yes(reply) = Box::pin(find_repeat(session, user, Number::default())).await
    {
        return Err(reply);
    }
    Ok(match (entry, outcome.state) {
        (Entry::Once, State::Full) => State::None.into(),
        (Entry::Once, _) => Outcome { issued: false, ..outcome },
        _ => outcome,
    })
}

/// Whether a request that may change things repeats the last checkout of a turn that is over.
enum RepeatCheckout {
    /// This is its answer.
    Yes(Reply),
    /// It is neither a checkout, nor the request that ended the turn.
    No,
    Unknown,
}

async fn find_repeat(session: &Session<'_>, id: VisitorId, number: Number) -> RepeatCheckout {
    let Session { request, handle, .. } = *session;
    let Some(earlier) = handle.room.checkouts.earlier(id, number, longest_wait(session)).await else {
        return RepeatCheckout::Yes(still_with_shop(session));
    };
    let Some(confirmation) = confirmation_of(session, id, &earlier) else { return RepeatCheckout::Unknown };
    let is_same_request = confirmation.request == fingerprint(&request.head.method, &request.head.uri);
    match is_same_request || handle.config.is_checkout(&request.target()) {
        true => RepeatCheckout::Yes(confirmation.reply(session, number, earlier.overlapped)),
        false => RepeatCheckout::No,
    }
}

fn longest_wait(session: &Session<'_>) -> Duration {
    let shops = session.request.site.config.upstream.as_ref();
    shops.map_or(USUAL_TIMEOUT, |shops| shops.longest_timeout()) + EXTRA_WAIT
}

fn confirmation_of(session: &Session<'_>, id: VisitorId, earlier: &Earlier) -> Option<Confirmation> {
    Confirmation::unseal(&session.request.site.keys, id, earlier.confirmation.as_ref()?)
}

fn cannot_be_sent(session: &Session<'_>) -> Reply {
    let message =
        "Orders cannot be taken just now, so this one was not sent. Your turn is kept: try again in a moment";
    answer::retry_after(2, answer::readable_error(session.request, StatusCode::SERVICE_UNAVAILABLE, message))
}

fn still_with_shop(session: &Session<'_>) -> Reply {
    let message = "An earlier attempt at this order is still with the shop, so this one was not sent. \
                   That attempt may yet go through: check before you order again";
    answer::readable_error(session.request, StatusCode::CONFLICT, message)
}
