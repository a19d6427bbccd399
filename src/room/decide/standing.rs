//! What a visitor gets once the store has said where they stand.

use super::facts::{Decision, Facts, place_of};
use super::{pass, ticket};
use crate::queue::Window;
use crate::room::outcome::{Outcome, Purpose, State};
use crate::store::{Entry, Standing, Turn};
use crate::token::Token;

pub fn after_look(facts: &Facts<'_>, token: Token, standing: Standing, purpose: Purpose) -> Decision {
    match standing {
        Standing::Waiting { score, position, .. } => {
            placed(facts, Token { score: Some(score), ..token }.reported(facts.now), position)
        }
        Standing::Turn(turn) => hand_over(facts, token, turn, purpose),
        Standing::Done => State::Done.into(),
        Standing::NotOpen => State::NotOpen.into(),
        Standing::Closed => State::Closed.into(),
        Standing::SoldOut => State::SoldOut.into(),
        Standing::Full => State::Full.into(),
    }
}

/// `token` has the number that the store gave, and nobody has seen it yet.
pub fn after_join(facts: &Facts<'_>, token: Token, standing: Standing, entry: Entry) -> Decision {
    let view = facts.view;
    match standing {
        Standing::Waiting { number, score, position } => {
            // A join does not look up a place in the draw, and the room may have opened since.
            let was_early = score.is_drawn() && view.rules.window(number.time()) == Window::Before;
            let surveyed = view.surveyed_position(place_of(&token).line, score).filter(|_| was_early);
            placed(facts, Token { score: Some(score), ..token }, surveyed.unwrap_or(position))
        }
        Standing::Turn(turn) => {
            let had_turn = turn.score.is_some() || turn.taken_at.is_some();
            match entry {
                Entry::PageLoad => hand_over(facts, token, turn, Purpose::Enter),
                // A turn that the user had already is taken by this request, as it would be with a token.
                Entry::Request if had_turn => hand_over(facts, token, turn, Purpose::Enter),
                // A new one stays held, so that a client that keeps no token soon gives it back.
                Entry::Request | Entry::Once if !had_turn && facts.now < turn.until => {
                    let pass = pass::held(facts, token, turn.until);
                    Outcome::admitted(Token { reported_at: pass.number.time(), ..pass }, true).into()
                }
                _ => hand_over(facts, token, turn, Purpose::Poll),
            }
        }
        refusal => after_look(facts, token, refusal, Purpose::Poll),
    }
}

/// For a position that the store has just given.
fn placed(facts: &Facts<'_>, token: Token, position: u64) -> Decision {
    if let Some(state) = facts.view.final_state(facts.now) {
        return state.into();
    }
    let position = if ticket::line_has_gaps(facts, &token) {
        token.progress().lowest.unwrap_or(position.max(facts.view.surveyed_waiting() + 1))
    } else {
        position
    };
    ticket::waiting(facts, token, position, true).into()
}

pub(super) fn hand_over(facts: &Facts<'_>, token: Token, turn: Turn, purpose: Purpose) -> Decision {
    let token = Token { number: turn.number, score: turn.score, ..token };
    let token = match turn.taken_at {
        Some(at) => pass::taken(token, at, turn.until),
        None => pass::held(facts, token, turn.until),
    };
    if pass::is_pass(facts.view, &token, facts.now) {
        let Decision { outcome, write } = pass::use_pass(facts, token, purpose);
        Decision { outcome: Outcome { issued: true, ..outcome }, write }
    } else if token.score.is_some() {
        // The turn is about to be passed on, and its visitor is then next again.
        placed(facts, token, 1)
    } else {
        State::Done.into()
    }
}
