//! Forward or hold.

use std::sync::Arc;

use super::triage::{Triage, triage};
use crate::room::{Outcome, Purpose, State};
use crate::site::{Entrance, Node, network};
use crate::store::Entry;
use crate::token::{Token, Unreadable};
use crate::visitor::routes::{self, Started};
use crate::visitor::{Asker, Reply, error};

pub enum Decision {
    Reply(Reply),
    Forward(ForwardReason),
    /// The rest need the store.
    Route(routes::Pending),
    Look {
        entrance: Arc<Entrance>,
        token: Token,
    },
    Join {
        entrance: Arc<Entrance>,
        entry: Entry,
    },
}

/// On what grounds a request reaches the shop.
pub enum ForwardReason {
    Turn {
        entrance: Arc<Entrance>,
        token: Token,
        issued: bool,
    },
    /// A room covers it, but it needs no turn.
    Exempt {
        entrance: Arc<Entrance>,
    },
    Uncovered,
}

/// Decides from memory, where that is enough.
pub fn decide(asker: &Asker<'_>, node: &Arc<Node>) -> Decision {
    match triage(asker, &asker.target()) {
        Triage::OurRoute => match routes::start(asker, node) {
            Started::Answered(reply) => Decision::Reply(reply),
            Started::Pending(pending) => Decision::Route(pending),
        },
        Triage::Refused(code, message) => Decision::Reply(error(code, message)),
        Triage::Uncovered => Decision::Forward(ForwardReason::Uncovered),
        Triage::Exempt(entrance, _) => {
            Decision::Forward(ForwardReason::Exempt { entrance: entrance.clone() })
        }
        Triage::Gated(entrance) => at_entrance(asker, entrance),
    }
}

fn at_entrance(asker: &Asker<'_>, entrance: &Arc<Entrance>) -> Decision {
    let token = match asker.token(entrance) {
        Ok(token) => token,
        Err(Unreadable::Invalid) => return without_token(asker, entrance),
        Err(Unreadable::Newer) => return Decision::Reply(asker.refuse_newer_token()),
    };
    if let Err(wait) = asker.site.limiters.requests.check(&token.id) {
        return Decision::Reply(asker.turn_away(entrance, &Outcome::limited(wait)));
    }
    match entrance.room.recall(&token, Purpose::Enter) {
        Some(outcome) if outcome.is_void() => without_token(asker, entrance),
        Some(outcome) => follow(asker, entrance, outcome).map_or_else(Decision::Reply, Decision::Forward),
        None => Decision::Look { entrance: entrance.clone(), token },
    }
}

fn follow(asker: &Asker<'_>, entrance: &Arc<Entrance>, outcome: Outcome) -> Result<ForwardReason, Reply> {
    // A WebSocket starts with a GET, but can go on to buy.
    let only_reads = || asker.is_read_only() && !asker.head.headers.contains_key(http::header::UPGRADE);
    match outcome {
        Outcome { state: State::Admitted, token: Some(token), issued, .. } => {
            Ok(ForwardReason::Turn { entrance: entrance.clone(), token, issued })
        }
        Outcome { in_grace: true, token: Some(token), .. } if only_reads() => {
            Ok(ForwardReason::Turn { entrance: entrance.clone(), token, issued: false })
        }
        outcome => Err(asker.turn_away(entrance, &outcome)),
    }
}

/// A browser may have a token and yet send none: with a preflight, a sub-resource, or a form from
/// another site. A new token would overwrite the old one, so those requests are given none.
fn without_token(asker: &Asker<'_>, entrance: &Arc<Entrance>) -> Decision {
    let is_preflight = asker.is_preflight();
    if !is_preflight && !asker.is_sub_resource() {
        let cookie_held_back = !asker.is_read_only() && asker.is_cross_site();
        let entry = if cookie_held_back { Entry::Once } else { Entry::Request };
        return Decision::Join { entrance: entrance.clone(), entry };
    }
    let limit = |client| asker.site.limiters.tokenless.check(&network(client)).err();
    let refusal = match asker.source.client.and_then(limit) {
        Some(wait) => Outcome::limited(wait),
        None if is_preflight || entrance.room.is_quiet() => {
            return Decision::Forward(ForwardReason::Exempt { entrance: entrance.clone() });
        }
        None => entrance.room.refusal().unwrap_or(State::None).into(),
    };
    Decision::Reply(asker.turn_away(entrance, &refusal))
}

impl Decision {
    /// Waits for the store, if the decision needs it.
    pub async fn settle(mut self, asker: &Asker<'_>) -> Result<ForwardReason, Reply> {
        loop {
            self = match self {
                Self::Forward(reason) => return Ok(reason),
                Self::Reply(reply) => return Err(reply),
                undecided => undecided.ask_store(asker).await,
            }
        }
    }

    async fn ask_store(self, asker: &Asker<'_>) -> Self {
        let (entrance, outcome) = match self {
            Self::Route(pending) => return Self::Reply(pending.finish(asker).await),
            Self::Look { entrance, token } => match entrance.room.ask(&token, Purpose::Enter).await {
                outcome if outcome.is_void() => return without_token(asker, &entrance),
                outcome => (entrance, outcome),
            },
            Self::Join { entrance, entry: Entry::Once } => match asker.join(&entrance, Entry::Once).await {
                Outcome { state: State::Full, .. } => (entrance, State::None.into()),
                outcome => (entrance, Outcome { issued: false, ..outcome }),
            },
            Self::Join { entrance, entry } => {
                let outcome = asker.join(&entrance, entry).await;
                (entrance, outcome)
            }
            decided => return decided,
        };
        follow(asker, &entrance, outcome).map_or_else(Self::Reply, Self::Forward)
    }
}
