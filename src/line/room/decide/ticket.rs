//! Tickets: where they stand, and keeping them alive.

use super::facts::{Decision, Facts, Write, place_of};
use crate::line::model::contact::LONG_LINE;
use crate::line::model::{Position, Score, Span, poll};
use crate::line::room::outcome::{Outcome, Purpose, State};
use crate::line::store::Place;
use crate::line::token::{Stage, Token};

/// Up to here the store is asked, so that the position is exact and a turn is seen at once.
const FRONT: u64 = 100;
/// An estimate lengthens a ticket's life by no more than this.
const LONGEST_WAIT: Span = Span::hours(24);

/// For a ticket whose turn has not come, as far as this node knows. None means that the store must be asked.
pub(super) fn in_line(facts: &Facts<'_>, token: &Token, score: Score, purpose: Purpose) -> Option<Decision> {
    let Facts { view, now, .. } = *facts;
    if let Some(state) = view.exclusion(token.line, now) {
        return Some(state.into());
    }
    let drawing = view.rules.is_drawing(token.line, now);
    let has_gaps = line_has_gaps(facts, token);
    let position =
        if has_gaps { position_despite_gaps(facts, token, score) } else { position(facts, token, score) };
    if purpose == Purpose::Watch {
        return Some(waiting(facts, token.clone(), position, false).into());
    }
    let is_near_front = position.total() <= FRONT && !has_gaps;
    if (is_near_front || view.has_reached(token.line, score)) && !drawing {
        return None;
    }
    let is_due = token.is_fresh() || facts.is_due(token, view.rules.renew_ticket_after());
    if is_due && facts.may_renew {
        let mut outcome = waiting(facts, token.clone().reported(now), position, true);
        outcome.quiet_for = quiet_for(facts, &outcome);
        let lease = outcome.quiet_for.map(|quiet| view.rules.lease_covering(quiet));
        return Some(Decision {
            outcome,
            write: Some(Write::LeaseRenewal(Place { lease, ..place_of(token) })),
        });
    }
    // A page with no script has only its ticket to remember the lowest position by.
    let moved_up = !drawing && token.progress().lowest.is_none_or(|lowest| position.in_line < lowest);
    let mut outcome = waiting(facts, token.clone(), position, purpose == Purpose::Enter && moved_up);
    // The lease has not been renewed, and may be the usual one.
    let usual = Span::from_seconds(poll::longest(&view.rules));
    outcome.quiet_for = quiet_for(facts, &outcome).filter(|_| !is_due).map(|quiet| quiet.min(usual));
    Some(outcome.into())
}

/// None in a short line, and at the very front.
pub(super) fn quiet_for(facts: &Facts<'_>, outcome: &Outcome) -> Option<Span> {
    let Facts { view, now, .. } = *facts;
    let is_long = view.figures.waiting.max(outcome.position.unwrap_or(0)) >= LONG_LINE;
    if !is_long || view.rules.is_absence_fixed {
        return None;
    }
    let wait = match outcome.state {
        // In a draw any ticket may be first. The last minute is left to the polls, which are timed for the opening.
        State::Early => {
            Some((view.rules.start(outcome.line, now) - now).seconds()).filter(|wait| *wait > 60.0)?
        }
        _ => {
            let position = outcome.position.filter(|position| *position > FRONT)?;
            outcome.eta.unwrap_or_else(|| view.rules.soonest(position))
        }
    };
    Some(view.rules.quiet_for(wait))
}

/// The store is missing some of its line, so its positions are too good to be true.
pub(super) fn line_has_gaps(facts: &Facts<'_>, token: &Token) -> bool {
    let was_far = token.progress().lowest.is_some_and(|lowest| lowest >= LONG_LINE);
    let quiet = facts.view.rules.longest_quiet().filter(|_| was_far).unwrap_or(Span::ZERO);
    facts.view.is_rebuilding() || (facts.predates_data(token) && facts.is_data_new(quiet))
}

/// As the last survey has it or, for a ticket that is newer, as it was last told.
pub(super) fn position(facts: &Facts<'_>, token: &Token, score: Score) -> Position {
    let Facts { view, now, .. } = *facts;
    let in_line = view.surveyed_position(token.line, score).or(token.progress().lowest);
    let in_line = in_line.unwrap_or_else(|| view.waiting_in(token.line).max(1));
    Position { ahead: view.surveyed_ahead(token.line, now), in_line }
}

/// As the ticket was last told, unless a survey from before the loss puts it further ahead.
fn position_despite_gaps(facts: &Facts<'_>, token: &Token, score: Score) -> Position {
    let view = facts.view;
    let surveyed = position(facts, token, score);
    let told = token.progress().lowest.unwrap_or(surveyed.in_line);
    let is_from_before =
        view.survey.as_ref().is_some_and(|survey| view.figures.recovery.may_have_lost(survey.at));
    let is_survey_good = is_from_before && view.surveyed_in(token.line) > 0;
    Position { in_line: if is_survey_good { surveyed.in_line.min(told) } else { told }, ..surveyed }
}

/// The outcome for a visitor at `position`. With `renew`, the ticket is issued again.
pub(super) fn waiting(facts: &Facts<'_>, mut token: Token, position: Position, renew: bool) -> Outcome {
    let Facts { view, now, .. } = *facts;
    let (drawing, start) = (view.rules.is_drawing(token.line, now), view.rules.start(token.line, now));
    // In a draw any ticket may be last, and its life must not give its place away.
    let wait = view.wait(if drawing { view.figures.waiting.max(1) } else { position.total() }, start);
    if renew {
        let until_turn = wait.map_or(Span::ZERO, Span::from_seconds).min(LONGEST_WAIT);
        token.expires_at = token.expires_at.max(start + until_turn + view.rules.keep_place);
        let mut progress = token.progress();
        if !drawing {
            progress.first = progress.first.or(Some(position.total()));
            progress.lowest = Some(position.in_line.min(progress.lowest.unwrap_or(u64::MAX)));
        }
        token.stage = Stage::Ticket(progress);
    }
    Outcome {
        line: token.line,
        token: Some(token),
        issued: renew,
        position: (!drawing).then_some(position.total()),
        others_first: position.ahead,
        eta: wait.filter(|_| !drawing).map(|wait| wait + (start - now).seconds()),
        ..if start > now { State::Early } else { State::Waiting }.into()
    }
}
