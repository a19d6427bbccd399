//! One connection to one server.
//!
//! fred's own recovery is left off: it re-sends and buffers without bound, and may not notice a
//! frozen or demoted primary. Here a connection that fails is closed for good, and another is opened.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fred::prelude::*;
use fred::types::config::Server;
use fred::types::{ClusterHash, CustomCommand};
use futures_util::future::lazy;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::address::Address;
use super::attempts::{CONNECT_TIMEOUT, no_answer};
use super::diagnosis::find_mistake;
use super::failure::{Failure, TLS_FAILED, broken, classify};
use crate::line::store::{StoreError, Stored};

/// A server that is silent for this long, beyond two round trips, is taken to be gone.
const SILENCE: Duration = Duration::from_millis(800);
/// fred's greeting is three commands, one after another.
const GREETING_ROUND_TRIPS: u32 = 3;
const LONGEST_ROUND_TRIP: Duration = Duration::from_secs(1);
/// A Redis without TLS never answers a handshake.
const SUSPECT_HANDSHAKE_AFTER: Duration = Duration::from_secs(1);

struct Timing {
    answered_at: Instant,
    /// The shortest so far.
    round_trip: Duration,
}

pub struct Connection {
    client: Client,
    /// Shared by connections that stand or fall together.
    closed: CancellationToken,
    timing: Mutex<Timing>,
    _task: AbortOnDropHandle<()>,
}

impl Connection {
    /// Looking for a mistake takes time, which a link that has worked and now flaps cannot spare.
    pub async fn open(address: &Address, server: &Server, closed: CancellationToken) -> Stored<Self> {
        let is_unproven = !address.has_worked.load(Relaxed);
        let explain_silence = async {
            sleep(SUSPECT_HANDSHAKE_AFTER).await;
            Box::pin(find_mistake(address, server)).await
        };
        let outcome = tokio::select! {
            outcome = Self::greet(address.config_for(server), closed) => outcome,
            Some(mistake) = explain_silence, if is_unproven && address.uses_tls() => Err(mistake),
        };
        address.has_worked.fetch_or(outcome.is_ok(), Relaxed);
        match outcome {
            Err(StoreError::Unavailable(cause)) if is_unproven || cause == TLS_FAILED => {
                Err(Box::pin(find_mistake(address, server)).await.unwrap_or(StoreError::Unavailable(cause)))
            }
            outcome => outcome,
        }
    }

    async fn greet(config: Config, closed: CancellationToken) -> Stored<Self> {
        let client = Builder::from_config(config)
            .with_connection_config(|connection| {
                connection.connection_timeout = CONNECT_TIMEOUT;
                connection.internal_command_timeout = CONNECT_TIMEOUT;
                connection.max_command_attempts = 1;
                connection.reconnect_errors.clear();
                connection.tcp.nodelay = Some(true);
            })
            .build()
            .map_err(classify)?;
        let started = Instant::now();
        // Waiting starts first, so that the outcome cannot be missed.
        let (connected, task) =
            tokio::join!(biased; client.wait_for_connect(), lazy(|_| run(&client, closed.clone())));
        connected.map_err(classify)?;
        let round_trip = (started.elapsed() / GREETING_ROUND_TRIPS).min(LONGEST_ROUND_TRIP);
        Ok(Self {
            client,
            closed,
            timing: Timing { answered_at: Instant::now(), round_trip }.into(),
            _task: task,
        })
    }

    pub fn answered_at(&self) -> Instant {
        self.timing.lock().answered_at
    }

    fn patience(&self) -> Duration {
        SILENCE + 2 * self.timing.lock().round_trip
    }

    /// A command may queue behind thousands of others. It waits for as long as those are being answered.
    pub async fn send(&self, name: &'static str, arguments: Vec<Value>) -> Result<Value, Failure> {
        let (sent_at, patience) = (Instant::now(), self.patience());
        let command = CustomCommand::new_static(name, ClusterHash::FirstKey, false);
        let mut answer = std::pin::pin!(self.client.custom::<Value, _>(command, arguments));
        loop {
            let deadline = sent_at.max(self.answered_at()) + patience;
            if deadline <= Instant::now() {
                return Err(Failure::Unusable(no_answer(patience)));
            }
            tokio::select! {
                biased;
                outcome = &mut answer => return self.conclude(outcome, sent_at),
                // A command that is given to fred just after its task has ended is never answered.
                () = self.closed.cancelled() => return Err(broken()),
                () = sleep_until(deadline) => {}
            }
        }
    }

    fn conclude(&self, outcome: Result<Value, Error>, sent_at: Instant) -> Result<Value, Failure> {
        let outcome = outcome.map_err(classify);
        if matches!(outcome, Ok(_) | Err(Failure::Refused(_))) {
            let (mut timing, now) = (self.timing.lock(), Instant::now());
            *timing = Timing { answered_at: now, round_trip: timing.round_trip.min(now - sent_at) };
        }
        outcome
    }
}

/// Runs fred's task until the handle is dropped. If the task ends first, `closed` says so.
fn run(client: &Client, closed: CancellationToken) -> AbortOnDropHandle<()> {
    let task = AbortOnDropHandle::new(client.connect());
    AbortOnDropHandle::new(tokio::spawn(async move {
        // Its error has reached the commands that it concerns.
        let _ = task.await;
        closed.cancel();
    }))
}
