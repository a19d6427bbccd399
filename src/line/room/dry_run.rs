//! A dry run: everyone gets a turn at once, from this node alone. The turns are real, so that they count
//! those in the shop, and are still good when the dry run ends.

use super::Room;
use super::decide;
use super::outcome::{Newcomer, Outcome, State};
use crate::line::model::counts::Count;
use crate::line::store::TurnExtension;
use crate::line::token::Token;

/// No limit bounds the turns, so this does. Further visitors are counted and let in, with no turn.
const MAX_TURNS: u64 = 1_000_000;

impl Room {
    pub fn is_observing(&self) -> bool {
        self.view.load().rules.observe
    }

    /// The outcome is `admitted`, and nearly always has a pass.
    pub fn let_in(&self, newcomer: &Newcomer) -> Outcome {
        self.usage.note();
        let snapshot = self.snapshot();
        let (view, now) = (&snapshot.view, snapshot.now);
        if let Some(origin) = newcomer.origin {
            self.sources.lock().count(origin, now, now);
        }
        if view.figures.active >= MAX_TURNS {
            let mut counts = self.counts.lock();
            for count in [
                Count::Arrived(newcomer.line),
                Count::Offered(newcomer.line),
                Count::Waited(newcomer.line, 0),
            ] {
                counts.add(count, 1);
            }
            return State::Admitted.into();
        }
        let token = newcomer.token(view.void_up_to().unwrap_or_default().next(now));
        let facts = self.facts(&snapshot, &token);
        self.carry_out(decide::walk_in(&facts, token, newcomer.entry))
    }

    /// Only the store can count a claim, and it may have yet to hear of a turn that a node has just given.
    pub(super) async fn tell_store_of(&self, pass: &Token) {
        if let Some(taken_at) = pass.taken_at() {
            let Token { id, line, number, expires_at: until, .. } = *pass;
            self.outbox.extend_turn(TurnExtension { id, line, number, taken_at, until, restored: false });
            // If this fails so does the claim, which is then tried again.
            let _ = self.send_turns().await;
        }
    }
}
