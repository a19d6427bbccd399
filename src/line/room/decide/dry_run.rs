//! What a visitor gets in a dry run. The store is never asked, since that could hold them.

use super::facts::{Decision, Facts, Write};
use super::pass;
use crate::line::model::MILLISECOND;
use crate::line::room::outcome::{Outcome, Purpose, State};
use crate::line::store::{Entry, TurnExtension};
use crate::line::token::{Stage, Token};

/// For a token that is neither void nor spent.
pub(super) fn with_token(facts: &Facts<'_>, token: &Token, purpose: Purpose) -> Decision {
    let Facts { view, now, .. } = *facts;
    if pass::is_pass(view, token, now) {
        return pass::use_pass(facts, token.clone(), purpose);
    }
    match token.score {
        // They were in line when the dry run began.
        Some(_) => {
            pass::use_pass(facts, pass::held(facts, token.clone(), now + view.rules.hold_turn), purpose)
        }
        None => State::Done.into(),
    }
}

/// `token` has a number from this node's clock, and its turn is taken at that instant.
pub fn walk_in(facts: &Facts<'_>, token: Token, entry: Entry) -> Decision {
    let (rules, taken_at) = (&facts.view.rules, token.number.time());
    let (mut until, mut reported_at) = (rules.pass_end(taken_at, taken_at), taken_at);
    if entry != Entry::PageLoad {
        // It may keep no token, so its turn is short. If the pass does come back, it is due for renewal.
        until = until.min(taken_at + rules.hold_turn);
        reported_at = taken_at - rules.renew_pass_after() - MILLISECOND;
    }
    let extension = TurnExtension {
        id: token.id,
        line: token.line,
        number: token.number,
        taken_at,
        until,
        restored: false,
    };
    let pass = Token { reported_at, expires_at: until, stage: Stage::Taken { at: taken_at }, ..token };
    Decision { outcome: Outcome::admitted(pass, true), write: Some(Write::TurnExtension(extension)) }
}
