//! What this node remembers of visitors. It supplies the facts of each decision, and takes in what was decided.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use super::barred::Barred;
use super::decide::{Decision, Facts, Write};
use super::link::StoreLink;
use super::outcome::Outcome;
use super::turns::{Live, Record, Turns};
use super::view::Snapshot;
use crate::line::model::{LineId, Number, Timestamp, VisitorId};
use crate::line::store::{Ending, Finish, OldToken, TurnExtension};
use crate::line::token::Token;

pub struct VisitorCache {
    link: Arc<StoreLink>,
    pub turns: RwLock<Turns>,
    pub barred: RwLock<Barred>,
    /// For the next tick to tell of.
    pub old_token: Mutex<Option<OldToken>>,
    /// When the longest-lived ticket signed here expires. Nearly every poll adds to it, so it takes no lock.
    tickets_expire_at_micros: AtomicI64,
}

impl VisitorCache {
    pub(super) fn new(link: &Arc<StoreLink>) -> Self {
        let (turns, barred, old_token, tickets_expire_at_micros) = Default::default();
        Self { link: link.clone(), turns, barred, old_token, tickets_expire_at_micros }
    }

    pub fn facts<'a>(&self, snapshot: &'a Snapshot, token: &Token) -> Facts<'a> {
        let (turn, may_renew) = (self.turns.read().recall(token), self.link.outbox.has_room_for_renewals());
        Facts {
            view: &snapshot.view,
            now: snapshot.now,
            turn,
            may_renew,
            is_revoked: self.is_revoked(token.id),
        }
    }

    pub fn carry_out(&self, Decision { outcome, write }: Decision) -> Outcome {
        match write {
            Some(Write::LeaseRenewal(place)) => self.link.outbox.renew_lease(place),
            Some(Write::TurnExtension(extension)) => self.extend_turn(extension),
            None => {}
        }
        if let Some(ticket) = outcome.token.as_ref().filter(|token| outcome.issued && token.score.is_some()) {
            self.tickets_expire_at_micros.fetch_max(ticket.expires_at.as_micros(), Relaxed);
        }
        outcome
    }

    pub fn extend_turn(&self, extension: TurnExtension) {
        self.turns.write().take(extension.id, extension.taken_at, self.link.now());
        self.link.outbox.extend_turn(extension);
    }

    pub fn has_ended(&self, token: &Token) -> bool {
        self.turns.read().recall(token).end.is_some()
    }

    pub fn is_revoked(&self, invitation: VisitorId) -> bool {
        invitation.is_invitation() && self.barred.read().revoked.contains(&invitation)
    }

    /// Tells a store that has lost data of every turn, buyer and revocation that this node remembers.
    pub async fn restore_turns(&self) {
        let _sending = self.link.outbox.sending.lock().await;
        let (view, mut extensions, mut ends) = (self.link.view(), Vec::new(), Vec::new());
        // A user keeps one id, and so can have both an ended turn and a live one.
        for (id, Record { live, end, heard_at }) in self.turns.read().all() {
            if let Some(end) = end {
                let ending =
                    Ending { number: end.up_to, up_to: end.up_to, graced: end.graced, restored: true };
                ends.push(Finish { ending: Some(ending), ..Finish::of(id) });
            }
            if let Some(Live::Taken(taken_at)) = live {
                let until = view.rules.pass_end(taken_at, heard_at);
                let (line, number) = (LineId::ORDINARY, Number::at(taken_at));
                extensions.push(TurnExtension { id, line, number, taken_at, until, restored: true });
            }
        }
        ends.extend(self.barred.read().all());
        self.link.outbox.restore(extensions, ends);
    }

    pub fn note_buyer(&self, id: VisitorId) {
        if self.link.view().rules.is_lasting(id) {
            self.barred.write().note_buyer(id);
        }
    }

    pub fn note_old_token(&self, seen: OldToken) {
        let mut old_token = self.old_token.lock();
        let proves_loss = seen.proves_loss || old_token.is_some_and(|earlier| earlier.proves_loss);
        *old_token = Some(OldToken { proves_loss });
    }

    pub fn tickets_expire_at(&self, now: Timestamp) -> Option<Timestamp> {
        Some(Timestamp::from_micros(self.tickets_expire_at_micros.load(Relaxed))).filter(|at| *at > now)
    }

    pub fn forget_tickets(&self) {
        self.tickets_expire_at_micros.store(0, Relaxed);
    }
}
