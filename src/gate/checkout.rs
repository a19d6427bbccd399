//! A turn's second checkout waits for the first. After a failure it goes ahead, and after a success it
//! is led to the confirmation.

use std::time::Duration;

use http::StatusCode;

use super::clearance::Clearance;
use crate::gate::visitor::{Asker, Confirmation, Reply, fingerprint};
use crate::line::model::{Number, VisitorId};
use crate::line::room::{Earlier, State, Wait};
use crate::node::RoomHandle;

/// Beyond the time that the shop may take over the first, for its upload and for its lock to lapse.
const EXTRA_PATIENCE: Duration = Duration::from_secs(15);
/// For the tower layer, which has no `upstream.timeout`.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);

fn patience(asker: &Asker<'_>) -> Duration {
    asker.site.config.upstream.as_ref().map_or(USUAL_TIMEOUT, |shops| shops.longest_timeout())
        + EXTRA_PATIENCE
}

/// Waits until the request is its turn's only checkout. An error is the answer to one that must not be sent.
pub async fn take_lock(asker: &Asker<'_>, mut clearance: Clearance) -> Result<Clearance, Reply> {
    let Some((handle, token)) = clearance.checkout_of() else { return Ok(clearance) };
    match handle.room.begin_checkout(token, patience(asker)).await {
        Wait::Clear(lock) => clearance.checkout = Some(lock),
        Wait::GaveUp => return Err(still_with_shop(asker)),
        Wait::Over(earlier) => match read(asker, token.id, &earlier) {
            Some(confirmation) => {
                return Err(asker.confirm(handle, token.number, &confirmation, earlier.overlapped));
            }
            // The request needs no turn, so the end of one does not stop it.
            None if clearance.pass.is_none() => {}
            None => return Err(asker.turn_away(handle, &State::Done.into())),
        },
    }
    Ok(clearance)
}

/// How a request that may change things stands to the last checkout of a turn that is over.
pub enum Sequel {
    /// It is a second click, and this is its answer.
    Repeat(Reply),
    /// It is neither a checkout, nor the request that ended the turn.
    Unrelated,
    Unknown,
}

pub async fn sequel(asker: &Asker<'_>, handle: &RoomHandle, id: VisitorId, number: Number) -> Sequel {
    let Some(earlier) = handle.room.earlier_checkout(id, number, patience(asker)).await else {
        return Sequel::Repeat(still_with_shop(asker));
    };
    let Some(confirmation) = read(asker, id, &earlier) else { return Sequel::Unknown };
    let is_repeat = confirmation.request == fingerprint(&asker.head.method, &asker.head.uri)
        || handle.config.is_checkout(&asker.target());
    if is_repeat {
        Sequel::Repeat(asker.confirm(handle, number, &confirmation, earlier.overlapped))
    } else {
        Sequel::Unrelated
    }
}

fn read(asker: &Asker<'_>, id: VisitorId, earlier: &Earlier) -> Option<Confirmation> {
    Confirmation::unseal(&asker.site.keys, id, earlier.confirmation.as_ref()?)
}

fn still_with_shop(asker: &Asker<'_>) -> Reply {
    asker.error(
        StatusCode::CONFLICT,
        "An earlier attempt at this order is still with the shop, so this one was not sent. \
         That attempt may yet go through: check before you order again",
    )
}
