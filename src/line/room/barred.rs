//! Those who may not join again: invitations that have been revoked, and those who have bought.
//!
//! The store has both lists. A node keeps its own to go by in an outage, and to give back after a loss of data.

use std::collections::HashSet;

use crate::line::model::{Number, VisitorId};
use crate::line::store::{Bar, Finish};

pub const MAX_REVOKED: usize = 100_000;
/// Past this a node remembers no further buyer, and only the store knows of them.
const MAX_BUYERS: usize = 1_000_000;

#[derive(Default)]
pub struct Barred {
    pub(super) revoked: HashSet<VisitorId>,
    /// The number of the last revocation that the store has told of.
    pub(super) revoked_up_to: Option<Number>,
    /// Those with a lasting id who have bought through this node, since the last reset.
    buyers: HashSet<VisitorId>,
}

impl Barred {
    pub(super) fn follow(&mut self, revocations: &[(VisitorId, Number)]) {
        for &(invitation, number) in revocations {
            self.revoked.insert(invitation);
            self.revoked_up_to = Some(number);
        }
    }

    pub(super) fn note_buyer(&mut self, id: VisitorId) {
        self.buyers.extend((self.buyers.len() < MAX_BUYERS).then_some(id));
    }

    pub(super) fn has_bought(&self, id: VisitorId) -> bool {
        self.buyers.contains(&id)
    }

    pub(super) fn forget_buyers(&mut self) {
        self.buyers = HashSet::new();
    }

    /// For a store that has lost data.
    pub(super) fn all(&self) -> impl Iterator<Item = Finish> {
        let bar = |bar| move |id: &VisitorId| Finish { bar: Some(bar), ..Finish::of(*id) };
        self.buyers.iter().map(bar(Bar::Bought)).chain(self.revoked.iter().map(bar(Bar::Revoked)))
    }
}
