//! Those who may not join again: invitations that have been revoked, and those who have bought.
//!
//! The store has both lists. A node keeps its own to go by in an outage, and to give back after a loss of data.

use std::collections::HashSet;

use super::Room;
use super::outcome::{Newcomer, Outcome, Reason, State};
use crate::line::model::{Number, VisitorId};
use crate::line::store::{Bar, Finish, StoreError};

pub const MAX_REVOKED: usize = 100_000;
/// Past this a node remembers no further buyer, and only the store knows of them.
const MAX_BUYERS: usize = 1_000_000;

#[derive(Default)]
pub struct Barred {
    revoked: HashSet<VisitorId>,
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

    pub(super) fn forget_buyers(&mut self) {
        self.buyers = HashSet::new();
    }

    /// For a store that has lost data.
    pub(super) fn all(&self) -> impl Iterator<Item = Finish> {
        let bar = |bar| move |id: &VisitorId| Finish { bar: Some(bar), ..Finish::of(*id) };
        self.buyers.iter().map(bar(Bar::Bought)).chain(self.revoked.iter().map(bar(Bar::Revoked)))
    }
}

pub enum NotRevoked {
    TooMany,
    Store(StoreError),
}

impl Room {
    pub fn is_revoked(&self, invitation: VisitorId) -> bool {
        invitation.is_invitation() && self.barred.read().revoked.contains(&invitation)
    }

    /// Its place or turn ends too.
    pub async fn revoke(&self, invitation: VisitorId) -> Result<(), NotRevoked> {
        if self.barred.read().revoked.len() >= MAX_REVOKED && !self.is_revoked(invitation) {
            return Err(NotRevoked::TooMany);
        }
        let finishes = &[Finish { bar: Some(Bar::Revoked), ..Finish::of(invitation) }];
        let revoked = self.step(|view| async move { self.store.finish(view.call(), finishes).await });
        revoked.await.map_err(NotRevoked::Store)?;
        self.barred.write().revoked.insert(invitation);
        self.usage.note();
        Ok(())
    }

    pub(super) fn note_buyer(&self, id: VisitorId) {
        if self.view.load().rules.is_lasting(id) {
            let buyers = &mut self.barred.write().buyers;
            buyers.extend((buyers.len() < MAX_BUYERS).then_some(id));
        }
    }

    /// What the newcomer is told, if this node knows that they have bought. After a reset only the store does.
    pub(super) fn as_buyer(&self, newcomer: &Newcomer) -> Option<Outcome> {
        self.barred.read().buyers.contains(&newcomer.id).then(|| newcomer.has_bought())
    }
}

impl Newcomer {
    pub(super) fn has_bought(&self) -> Outcome {
        let reason = self.id.is_invitation().then_some(Reason::InvitationUsed);
        Outcome { reason, ..State::Done.into() }
    }
}
