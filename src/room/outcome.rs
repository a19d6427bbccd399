//! Who comes to a room, and what they are told.

use serde::Serialize;

use crate::queue::{Number, Score, VisitorId};
use crate::store::Entry;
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

#[derive(Clone, Debug)]
pub struct Newcomer {
    pub id: VisitorId,
    pub user: Option<String>,
    /// The score in the draw, for a room that has yet to open.
    pub draw: Option<Score>,
    pub entry: Entry,
}

impl Newcomer {
    /// Their token as it is before it has a place or a turn.
    pub(super) fn token(&self, number: Number) -> Token {
        Token {
            id: self.id,
            number,
            score: None,
            reported_at: number.time(),
            expires_at: number.time(),
            user: self.user.clone(),
            stage: Stage::Ticket(Progress::default()),
        }
    }
}
