//! What a room decides about one visitor.

use serde::Serialize;

use super::{Moment, Room};
use crate::queue::DRAW_SCORES;
use crate::store::{OldToken, Place, Standing};
use crate::token::{Progress, Stage, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Admitted,
    Waiting,
    Early,
    NotOpen,
    None,
    LoginRequired,
    Done,
    Closed,
    SoldOut,
    Full,
    Limited,
}

impl State {
    pub const ALL: [Self; 11] = {
        use State::*;
        [Admitted, Waiting, Early, NotOpen, None, LoginRequired, Done, Closed, SoldOut, Full, Limited]
    };

    pub fn name(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Waiting => "waiting",
            Self::Early => "early",
            Self::NotOpen => "not_open",
            Self::None => "none",
            Self::LoginRequired => "login_required",
            Self::Done => "done",
            Self::Closed => "closed",
            Self::SoldOut => "sold_out",
            Self::Full => "full",
            Self::Limited => "limited",
        }
    }
}

/// Why a visitor shows a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To reach the shop, which takes a turn.
    Enter,
    Poll,
    /// For an event stream, which can renew nothing and may not ask the store.
    Watch,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    pub state: State,
    /// The visitor's token from now on.
    pub token: Option<Token>,
    /// The token is new or renewed, and must be sent.
    pub issued: bool,
    pub position: Option<u64>,
    /// Seconds until the turn or, with `limited`, until the limit allows another request.
    pub eta: Option<f64>,
    /// With `done`: the shop ended the turn within `done_grace`.
    pub in_grace: bool,
}

impl From<State> for Outcome {
    fn from(state: State) -> Self {
        Self { state, token: None, issued: false, position: None, eta: None, in_grace: false }
    }
}

impl Outcome {
    pub(super) fn admitted(token: Token, issued: bool) -> Self {
        Self { token: Some(token), issued, ..State::Admitted.into() }
    }

    pub fn limited(wait: std::time::Duration) -> Self {
        Self { eta: Some(wait.as_secs_f64()), ..State::Limited.into() }
    }

    /// The token is of no further use, and its bearer is a newcomer again.
    pub fn is_void(&self) -> bool {
        self.state == State::None || (self.state == State::Done && !self.in_grace)
    }
}

impl Room {
    pub async fn visit(&self, token: &Token, purpose: Purpose) -> Outcome {
        let recalled = self.moment().recall(token, purpose);
        match recalled {
            Some(outcome) => outcome,
            None => self.ask(token, purpose).await,
        }
    }

    /// For when [`Moment::recall`] cannot tell.
    pub async fn ask(&self, token: &Token, purpose: Purpose) -> Outcome {
        let standing = self.looks.ask(Place(token.id, token.number, token.score)).await;
        let moment = self.moment();
        match standing {
            Some(Ok(standing)) => moment.conclude(token.clone(), standing, purpose, false),
            _ => moment.without_store(token, purpose),
        }
    }
}

impl Moment<'_> {
    /// The outcome, if this node's memory is enough to decide it.
    pub fn recall(&self, token: &Token, purpose: Purpose) -> Option<Outcome> {
        if token.number <= self.view.figures.reset_at {
            return Some(State::None.into());
        }
        let turn = self.room.turns.read().recall(token);
        if let Some(end) = turn.end {
            let in_grace = end.graced && self.now < end.at + self.view.rules.done_grace;
            return Some(Outcome { in_grace, token: Some(token.clone()), ..State::Done.into() });
        }
        if self.now >= token.expires_at && token.score.is_some() {
            return Some(State::None.into());
        }
        if self.room.outage.is_on() {
            return Some(self.without_store(token, purpose));
        }
        let figures = &self.view.figures;
        // Later than `absent_after`, one old cookie would hold up newcomers for nothing.
        let matters =
            self.now < figures.known.born + self.view.rules.absent_after || self.view.rules.stock.is_some();
        if self.predates_data(token) && self.now < token.expires_at && matters {
            self.report_old(token);
        }
        match token.score {
            _ if turn.forgotten => None,
            _ if self.is_pass(token) => Some(self.use_pass(token.clone(), purpose)),
            Some(score) if turn.live.is_none() => self.recall_ticket(token, score, purpose),
            // An open stream or another device may have kept the turn of an expired pass alive.
            _ => None,
        }
    }

    /// The store's data has not heard of this token's visitor since it came into being.
    pub(super) fn predates_data(&self, token: &Token) -> bool {
        token.reported_at < self.view.figures.known.born
    }

    fn report_old(&self, token: &Token) {
        let from_store = !matches!(token.stage, Stage::Ticket(Progress { due: Some(_), .. }));
        let mut old_token = self.room.old_token.lock();
        let proven = old_token.is_some_and(|old| old.proves_loss);
        *old_token = Some(OldToken { proves_loss: proven || (from_store && self.view.settings.shared) });
    }

    /// Turns the store's answer into an outcome. `joining` is for a token that nobody has seen yet.
    pub(super) fn conclude(
        &self,
        token: Token,
        standing: Standing,
        purpose: Purpose,
        joining: bool,
    ) -> Outcome {
        match standing {
            Standing::Waiting(number, score, position) => {
                // A join does not look up a place in the draw, and the room may have opened since.
                let drawn = joining && score < DRAW_SCORES && self.view.rules.opens_at > Some(number);
                let position = if drawn { self.view.index.position(score) } else { position };
                let reported_at = if joining { number } else { self.now.max(number + 1) };
                self.placed(Token { number, score: Some(score), reported_at, ..token }, position, joining)
            }
            Standing::Turn(turn) => self.hand_over(token, turn, purpose),
            Standing::Done => State::Done.into(),
            Standing::NotOpen => State::NotOpen.into(),
            Standing::Closed => State::Closed.into(),
            Standing::SoldOut => State::SoldOut.into(),
            Standing::Full => State::Full.into(),
        }
    }
}
