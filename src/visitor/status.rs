//! The JSON in which a visitor is told where they stand.

use http::StatusCode;
use serde::{Serialize, Serializer};

use crate::queue::poll::{self, Outlook};
use crate::room::{Outcome, Snapshot, State};
use crate::token::Token;

/// A full line is worth another try this often, in seconds.
const RETRY_FULL: f64 = 100.0;

#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Status<'a> {
    pub room: &'a str,
    pub state: State,
    /// 1 is next. Null outside the line, and in a lottery before it is drawn.
    pub position: Option<u64>,
    /// The length of the line.
    pub waiting: u64,
    /// Null when it cannot be known.
    pub eta_seconds: Option<u64>,
    /// When to ask again. Null when there is no need. A fraction only with timeouts of a few seconds.
    #[serde(serialize_with = "whole_if_possible")]
    pub poll_after_seconds: Option<f64>,
    pub paused: bool,
    /// With `early` and `not_open`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opens_in_seconds: Option<u64>,
    /// Present, and true, when the stock will probably run out before this visitor's turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub may_sell_out: bool,
    /// The operator's live message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<&'a str>,
    /// After a claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_id: Option<&'a str>,
    /// Why a claim must be tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<&'a str>,
    /// Present, and true, for a repeated checkout whose first attempt placed the order.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub ordered: bool,
    /// For a repeated checkout: where the shop sent the first attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<&'a str>,
}

/// Clients with typed JSON take 15 for a whole number, but not 15.0.
fn whole_if_possible<S: Serializer>(seconds: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match seconds {
        Some(seconds) if seconds.fract() == 0.0 => serializer.serialize_u64(*seconds as u64),
        _ => seconds.serialize(serializer),
    }
}

impl<'a> Status<'a> {
    pub fn new(room: &'a str, snapshot: &'a Snapshot, outcome: &Outcome) -> Self {
        let (view, state) = (&snapshot.view, outcome.state);
        let opens_in = view.rules.opens_at.map(|opens_at| (opens_at - snapshot.now).seconds().max(0.0));
        let opens_in = opens_in.filter(|_| matches!(state, State::Early | State::NotOpen));
        Self {
            room,
            state,
            position: outcome.position,
            waiting: view.figures.waiting.max(outcome.position.unwrap_or(u64::from(state == State::Early))),
            eta_seconds: outcome.eta.filter(|_| state != State::Limited).map(|eta| eta.ceil() as u64),
            poll_after_seconds: poll_after(snapshot, outcome, rand::random()),
            paused: view.is_paused(),
            opens_in_seconds: opens_in.map(|opens_in| opens_in.ceil() as u64),
            may_sell_out: outcome.position.is_some_and(|position| view.may_sell_out(position)),
            message: view.overrides.message.as_deref(),
            claim_id: None,
            error: None,
            ordered: false,
            confirmation: None,
        }
    }

    /// For the routes under `/_ropeline/`.
    pub fn code(&self) -> StatusCode {
        match self.state {
            State::Admitted => StatusCode::OK,
            State::Waiting | State::Early => StatusCode::ACCEPTED,
            State::NotOpen => StatusCode::FORBIDDEN,
            State::None | State::LoginRequired => StatusCode::UNAUTHORIZED,
            State::Done | State::Closed | State::SoldOut => StatusCode::GONE,
            State::Full | State::Limited => StatusCode::TOO_MANY_REQUESTS,
        }
    }

    pub fn json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(160);
        // Writing plain fields to a vector cannot fail.
        let _ = serde_json::to_writer(&mut json, self);
        json
    }
}

/// In seconds. `jitter` is in `0..1`.
pub fn poll_after(snapshot: &Snapshot, outcome: &Outcome, jitter: f64) -> Option<f64> {
    let rules = &snapshot.view.rules;
    let outlook = match (outcome.state, outcome.eta) {
        (State::Admitted | State::Done | State::Closed | State::SoldOut, _) => return None,
        (State::Limited, wait) => return Some((wait.unwrap_or(0.0) + 2.0 * jitter).ceil().max(1.0)),
        (State::Early | State::NotOpen, _) => Outlook::Opening(
            rules.opens_at.map_or(0.0, |opens_at| (opens_at - snapshot.now).seconds().max(0.0)),
        ),
        (State::Waiting, Some(eta)) => Outlook::Wait(eta),
        (State::Waiting, None) => Outlook::Position(outcome.position.unwrap_or(1)),
        (State::Full | State::None | State::LoginRequired, _) => Outlook::Wait(RETRY_FULL),
    };
    Some(poll::interval(rules, outlook, outcome.token.as_ref().is_some_and(Token::is_fresh), jitter))
}
