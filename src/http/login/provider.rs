//! A provider's keys, kept fresh. One task fetches them for all the rooms that name its URL.
//!
//! Anyone can send a token that names an unknown key. So a request never fetches: it asks the task to,
//! and the task rests between fetches, for longer each time that one brings nothing new.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::jwks;
use super::key::Key;
use crate::log::Throttle;

/// A key that is withdrawn stops working within this time.
pub(super) const REFRESH: Duration = Duration::from_secs(300);
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(8);
/// How long a request waits for a fetch.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_WAITING: usize = 10_000;
/// In seconds: how long a new key may be in use before it is listed, with clocks that differ and a cache.
const LISTING_DELAY: i64 = 60;

pub struct Provider {
    known: watch::Receiver<Known>,
    wanted: Arc<Notify>,
    waiting: Semaphore,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Known {
    /// From the last fetch that succeeded.
    keys: Arc<[Key]>,
    asked_at: Option<AskedAt>,
    is_failing: bool,
}

/// When that fetch began.
#[derive(Clone, Copy)]
struct AskedAt {
    instant: Instant,
    unix_seconds: i64,
}

impl Provider {
    /// It returns at once, so a provider that is down holds up no start and no reload.
    pub fn start(url: Url) -> Self {
        Self::fetching(jwks::describe(&url), move || {
            let url = url.clone();
            async move { jwks::fetch(&url).await }
        })
    }

    pub(super) fn fetching<F>(name: String, fetch: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Key>, String>> + Send + 'static,
    {
        let ((sender, known), wanted) = (watch::channel(Known::default()), Arc::new(Notify::new()));
        let task = tokio::spawn(keep_fresh(name, fetch, sender, wanted.clone()));
        Self { known, wanted, waiting: Semaphore::new(MAX_WAITING), _task: AbortOnDropHandle::new(task) }
    }

    pub fn keys(&self) -> Arc<[Key]> {
        self.known.borrow().keys.clone()
    }

    /// Whether the last fetch succeeded.
    pub fn is_up(&self) -> bool {
        let known = self.known.borrow();
        known.asked_at.is_some() && !known.is_failing
    }

    pub(super) fn ask_for_keys(&self) {
        self.wanted.notify_one();
    }

    /// A key that was in use well before the last fetch, and was not listed, has been withdrawn.
    pub(super) fn may_lack_key_used_at(&self, unix_seconds: Option<i64>) -> bool {
        match (unix_seconds, self.known.borrow().asked_at) {
            (Some(used_at), Some(asked_at)) => used_at >= asked_at.unix_seconds - LISTING_DELAY,
            _ => true,
        }
    }

    /// Waits until `has_key`, or for a fetch that began after this call. False if neither comes.
    pub async fn catch_up(&self, has_key: impl Fn() -> bool) -> bool {
        let Ok(_permit) = self.waiting.try_acquire() else { return has_key() };
        let (called_at, mut known) = (Instant::now(), self.known.clone());
        let wait = async {
            loop {
                let (is_fresh, is_failing) = {
                    let known = known.borrow_and_update();
                    (known.asked_at.is_some_and(|asked_at| asked_at.instant >= called_at), known.is_failing)
                };
                if is_fresh || has_key() {
                    return true;
                }
                self.ask_for_keys();
                // While the provider is down, requests must not pile up.
                if is_failing || known.changed().await.is_err() {
                    return false;
                }
            }
        };
        timeout(PATIENCE, wait).await.unwrap_or(false)
    }
}

async fn keep_fresh<F>(url: String, fetch: impl Fn() -> F, known: watch::Sender<Known>, wanted: Arc<Notify>)
where
    F: Future<Output = Result<Vec<Key>, String>>,
{
    let (mut rest, warning) = (SHORTEST_REST, Throttle::default());
    loop {
        // This fetch serves all who have asked so far.
        wanted.notified().now_or_never();
        let asked_at = AskedAt { instant: Instant::now(), unix_seconds: jiff::Timestamp::now().as_second() };
        match fetch().await {
            Ok(keys) => {
                let old = known.send_replace(Known {
                    keys: keys.into(),
                    asked_at: Some(asked_at),
                    is_failing: false,
                });
                let new = known.borrow().keys.clone();
                if old.is_failing || !have_same_ids(&old.keys, &new) {
                    tracing::info!(url, keys = new.len(), "fetched the login provider's keys");
                }
                if new.iter().any(|key| old.keys.iter().all(|old| old.id != key.id)) {
                    rest = SHORTEST_REST;
                }
            }
            Err(cause) => {
                known.send_modify(|known| known.is_failing = true);
                if warning.is_due() {
                    let meanwhile = match known.borrow().keys.len() {
                        0 => "Until then, its users are told to try again",
                        _ => "Its last keys stay in use",
                    };
                    tracing::error!(
                        url,
                        "cannot fetch the keys at `identity.jwks_url`: {cause}. {meanwhile}"
                    );
                }
            }
        }
        sleep(rest).await;
        let is_failing = known.borrow().is_failing;
        let is_routine = !is_failing && timeout(REFRESH - rest, wanted.notified()).await.is_err();
        rest = if is_routine { SHORTEST_REST } else { LONGEST_REST.min(rest * 2) };
    }
}

fn have_same_ids(old: &[Key], new: &[Key]) -> bool {
    old.iter().map(|key| &key.id).eq(new.iter().map(|key| &key.id))
}
