//! What became of a form whose request is not forwarded.
//!
//! That request never reaches the shop. But it may be a second click, whose first did.

use super::asker::Asker;
use crate::node::RoomHandle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submission {
    /// The request only asked for a page.
    None,
    /// Nothing of this visitor's has reached the shop.
    NotSent,
    /// This request was not sent, but an earlier copy may have been.
    Doubtful,
}

impl Submission {
    /// As one of the facts of `page/scene.rs`.
    pub(super) fn note(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::NotSent => Some("not_sent"),
            Self::Doubtful => Some("maybe_sent"),
        }
    }
}

impl Asker<'_> {
    pub(super) fn submission(&self, handle: &RoomHandle) -> Submission {
        if self.is_read_only() {
            return Submission::None;
        }
        let may_have_reached_shop = match self.token(handle) {
            Ok(token) => handle.room.may_have_entered(&token),
            Err(_) => handle.room.may_have_let_in_a_form(),
        };
        if may_have_reached_shop { Submission::Doubtful } else { Submission::NotSent }
    }
}
