//! What each kind of visitor does, out of the steps in [`line`] and [`turn`].

mod line;
mod session;
mod turn;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::line::get_turn;
use self::session::Session;
use self::turn::{browse, buy, forge_order, leave, poll_status, replay_tokens};
use super::front::Front;
use super::operator::Operator;
use crate::simulation::sales::ledger::{End, Ledger};
use crate::simulation::sales::plan::Kind;
use crate::simulation::sales::time::sleep_until;

const MOST_LOOPS: usize = 12;
const MOST_SKIPS: usize = 3;

pub async fn visit(
    index: usize,
    front: Arc<Front>,
    operator: Arc<Operator>,
    ledger: Arc<Mutex<Ledger>>,
    closing_time: CancellationToken,
) {
    let session = &mut Session::new(index, front, operator, ledger, closing_time);
    sleep_until(session.person.arrives_at).await;
    behave(session).await;
    session.end_stay(End::Vanished);
}

/// Each step gives None if it has ended the visit.
async fn behave(session: &mut Session) -> Option<()> {
    match session.person.kind {
        Kind::WindowShopper | Kind::Hoarder => {
            get_turn(session).await?;
            browse(session).await
        }
        Kind::StatusPoller => {
            get_turn(session).await?;
            poll_status(session).await
        }
        Kind::Looper => {
            for _ in 0..MOST_LOOPS {
                get_turn(session).await?;
                leave(session).await?;
            }
            None
        }
        Kind::RedirectSkipper => {
            for _ in 0..MOST_SKIPS {
                shop(session).await?;
                leave(session).await?;
            }
            None
        }
        Kind::Forger => {
            for _ in 0..MOST_SKIPS {
                get_turn(session).await?;
                forge_order(session).await?;
                leave(session).await?;
            }
            None
        }
        Kind::Replayer(later) => {
            shop(session).await?;
            replay_tokens(session).await?;
            session.wait(later).await?;
            shop(session).await
        }
        Kind::Payer(away) => {
            get_turn(session).await?;
            session.wait(away).await?;
            buy(session).await
        }
        _ => shop(session).await,
    }
}

async fn shop(session: &mut Session) -> Option<()> {
    get_turn(session).await?;
    browse(session).await?;
    buy(session).await
}
