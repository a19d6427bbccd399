//! Reaching a server that may be slow, frozen or gone, on behalf of thousands of rooms at once.

use std::time::Duration;

use futures_util::future::{BoxFuture, Shared};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use crate::line::store::{StoreError, Stored};

/// Connecting takes about five round trips, and twice that through a sentinel.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// A failure stands for this long, so that a server that is down is not dialled in a tight loop.
pub const RETRY_PAUSE: Duration = Duration::from_millis(10);
const NEXT_ATTEMPT_AFTER: Duration = Duration::from_secs(1);

/// A far server and a frozen one look alike at first. So an attempt is given plenty of time, but
/// another starts beside it every second, and the first to succeed wins. An attempt that fails is
/// followed at once by the next, until `choices` have been tried. A mistake that one of them has
/// found says more than any other failure.
pub async fn first_success<T, F>(choices: usize, mut attempt: impl FnMut(usize) -> F) -> Stored<T>
where
    F: Future<Output = Stored<T>>,
{
    let mut mistake = None;
    let mut attempt = |number| attempt(number).map(move |outcome| (number, outcome));
    let race = async {
        let mut running = FuturesUnordered::from_iter([attempt(0)]);
        let (mut started, mut choices_failed) = (1, 0);
        loop {
            let start_another = match timeout(NEXT_ATTEMPT_AFTER, running.next()).await {
                Ok(Some((_, Ok(value)))) => return Ok(value),
                Ok(Some((number, Err(error)))) => {
                    choices_failed += usize::from(number < choices);
                    if matches!(error, StoreError::Misconfigured(_)) {
                        mistake = Some(error.clone());
                    }
                    if choices_failed >= choices && (running.is_empty() || mistake.is_some()) {
                        return Err(error);
                    }
                    started < choices
                }
                Ok(None) | Err(_) => true,
            };
            if start_another {
                running.push(attempt(started));
                started += 1;
            }
        }
    };
    let outcome = timeout(CONNECT_TIMEOUT, race).await.unwrap_or_else(|_| Err(no_answer(CONNECT_TIMEOUT)));
    outcome.map_err(|error| mistake.unwrap_or(error))
}

pub fn no_answer(within: Duration) -> StoreError {
    StoreError::Unavailable(format!("no answer within {within:.1?}"))
}

#[derive(Clone)]
struct Ended<T> {
    at: Instant,
    outcome: Stored<T>,
}

/// The outcome of the latest attempt at something. Those who need it meanwhile share one attempt.
pub struct Latest<T>(Mutex<Option<Shared<BoxFuture<'static, Ended<T>>>>>);

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + Sync + 'static> Latest<T> {
    /// Calls `attempt` unless one is under way, or the last gave a value that `is_good` at its age.
    pub async fn get<F>(
        &self,
        is_good: impl Fn(&T, Duration) -> bool,
        attempt: impl FnOnce() -> F,
    ) -> Stored<T>
    where
        F: Future<Output = Stored<T>> + Send + 'static,
    {
        let still_stands = |ended: &Ended<T>| match &ended.outcome {
            Ok(value) => is_good(value, ended.at.elapsed()),
            Err(_) => ended.at.elapsed() < RETRY_PAUSE,
        };
        let shared = {
            let mut latest = self.0.lock();
            match &*latest {
                Some(shared) if shared.peek().is_none_or(still_stands) => shared.clone(),
                _ => {
                    let shared =
                        attempt().map(|outcome| Ended { at: Instant::now(), outcome }).boxed().shared();
                    // A caller may stop waiting before a slow attempt succeeds, so it has a task of its own.
                    tokio::spawn(shared.clone());
                    latest.insert(shared).clone()
                }
            }
        };
        shared.await.outcome
    }
}
