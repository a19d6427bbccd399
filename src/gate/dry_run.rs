//! In a room that only observes, every request goes on. What remains to decide is whose turn it belongs to.

use std::sync::Arc;

use super::clearance::{Clearance, Pass};
use crate::gate::visitor::Asker;
use crate::line::room::{Outcome, Purpose, State};
use crate::line::store::Entry;
use crate::node::RoomHandle;

pub fn clear(asker: &Asker<'_>, handle: &Arc<RoomHandle>, entry: Entry) -> Clearance {
    let is_arrival =
        entry != Entry::Once && !asker.is_preflight() && !asker.is_prefetch() && !asker.is_sub_resource();
    let shown = asker.token(handle).ok().and_then(|token| handle.room.recall(&token, Purpose::Enter));
    let outcome = match shown.filter(|outcome| outcome.state == State::Admitted || outcome.in_grace) {
        Some(outcome) => asker.with_new_login(handle, outcome, entry),
        None if is_arrival => asker.walk_in(handle, entry),
        None => State::None.into(),
    };
    match outcome {
        Outcome { token: Some(token), issued, in_grace, .. } => {
            Clearance::by_pass(asker, handle, Pass { token, issued }, !in_grace)
        }
        _ => Clearance::exempt(asker, handle),
    }
}
