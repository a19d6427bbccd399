//! A config brought to life: its rooms, keys and limiters. A reload swaps the whole of it at once.

mod backend;
mod by_host;
mod limiter;
mod onlookers;
pub mod routing;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use backend::Backend;
use futures_util::future::join_all;
use http::HeaderValue;
pub use limiter::{Limiter, network};
use onlookers::Onlookers;
use routing::Router;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::challenge::Verifier;
use crate::config::{Config, Error, RoomConfig};
use crate::in_flight::InFlight;
use crate::log::Throttle;
use crate::parse::cookies;
use crate::queue::VisitorId;
use crate::room::{Room, State};
use crate::rule::PathPattern;
use crate::scheduler::Running;
use crate::store::StoreError;
use crate::store::redis::describe_url;
use crate::token::Keys;

/// How many seconds' worth of `requests_per_second` a heavy page may use at once.
const BURST_SECONDS: u32 = 3;
/// The least that an address may take in a minute where a human check can tell its people apart.
const CHECKED_JOINS_PER_MINUTE: u32 = 60_000;

/// What outlasts a reload.
pub struct Node {
    pub site: ArcSwap<Site>,
    backend: Backend,
    /// Set once the node has been told to stop.
    pub draining: CancellationToken,
    /// Requests that run apart from their connections.
    pub tasks: TaskTracker,
    pub in_flight: Arc<InFlight>,
    pub event_streams: AtomicUsize,
    pub verifier: Verifier,
    pub check_warning: Throttle,
    pub crowding_warning: Throttle,
    pub proxy_warning: Throttle,
    pub format_warning: Throttle,
    pub cookie_warning: Throttle,
}

pub struct Site {
    pub config: Config,
    pub keys: Arc<Keys>,
    /// The config's `route_prefix`.
    pub routes: PathPattern,
    pub limiters: Arc<Limiters>,
    /// In the file's order.
    entrances: Vec<Arc<Entrance>>,
    by_name: HashMap<String, Arc<Entrance>>,
    router: Router,
}

pub struct Limiters {
    pub joins: Limiter<IpAddr>,
    /// In its place, for rooms with a `challenge`.
    pub checked_joins: Limiter<IpAddr>,
    pub requests: Limiter<VisitorId>,
    /// For requests that are forwarded with no token.
    pub tokenless: Limiter<IpAddr>,
}

/// A room, with what HTTP needs to know of it. A request holds its entrance, so a room that is
/// removed runs on until its last request is over.
pub struct Entrance {
    pub config: Arc<RoomConfig>,
    pub room: Arc<Room>,
    /// The site's, for what is done once the shop has answered.
    pub keys: Arc<Keys>,
    pub cookie_name: String,
    pub name_header: HeaderValue,
    pub answers: Arc<Answers>,
    running: Arc<Running>,
}

/// How often this node has given each state as its answer.
#[derive(Default)]
pub struct Answers {
    by_state: [AtomicU64; State::ALL.len()],
    /// Those who wait for the opening with no ticket.
    pub onlookers: Onlookers,
    /// Those whom the limit on joins has refused.
    pub shut_out: Onlookers,
}

impl Answers {
    pub fn count(&self, state: State) {
        self.by_state[state as usize].fetch_add(1, Relaxed);
    }

    pub fn total(&self, state: State) -> u64 {
        self.by_state[state as usize].load(Relaxed)
    }
}

impl Node {
    pub async fn start(config: Config) -> Result<Arc<Self>, Error> {
        let backend = Backend::new(&config);
        Ok(Arc::new(Self {
            site: ArcSwap::from_pointee(Site::start(config, &backend, None).await?),
            backend,
            draining: CancellationToken::new(),
            tasks: TaskTracker::new(),
            in_flight: InFlight::new(),
            event_streams: AtomicUsize::default(),
            verifier: Verifier::default(),
            check_warning: Throttle::default(),
            crowding_warning: Throttle::default(),
            proxy_warning: Throttle::default(),
            format_warning: Throttle::default(),
            cookie_warning: Throttle::default(),
        }))
    }

    /// A room that keeps its name keeps its line. On an error, nothing has changed.
    pub async fn reload(&self, config: Config) -> Result<(), Error> {
        let site = Site::start(config, &self.backend, Some(&self.site.load_full())).await?;
        for entrance in &site.entrances {
            entrance.room.configure(&entrance.config.settings);
        }
        self.backend.announce_rooms(&site.config);
        self.site.store(Arc::new(site));
        Ok(())
    }

    /// Sends the store whatever this node has yet to tell it.
    pub async fn flush(&self) {
        let site = self.site.load_full();
        join_all(site.entrances().map(|entrance| entrance.room.send_everything())).await;
    }
}

impl Site {
    async fn start(config: Config, backend: &Backend, old: Option<&Self>) -> Result<Self, Error> {
        let keys = Arc::new(Keys::new(&config.secret()?, &config.previous_secrets));
        let mut opening = Vec::new();
        for room in &config.rooms {
            opening.push(Entrance::open(backend, &keys, room, old.and_then(|old| old.entrance(&room.name))));
        }
        let entrances: Vec<Arc<Entrance>> = join_all(opening).await.into_iter().collect::<Result<_, _>>()?;
        let is_new =
            |entrance: &&Arc<Entrance>| old.is_none_or(|old| old.entrance(&entrance.config.name).is_none());
        check_first_contact(&config, entrances.iter().filter(is_new))?;

        let rates = |config: &Config| (config.limits.joins_per_minute, config.limits.requests_per_second);
        let (joins, requests) = rates(&config);
        let limiters =
            old.filter(|old| rates(&old.config) == (joins, requests)).map(|old| old.limiters.clone());
        let (second, burst) = (Duration::from_secs(1), requests.saturating_mul(BURST_SECONDS));
        let checked_joins = if joins == 0 { 0 } else { joins.max(CHECKED_JOINS_PER_MINUTE) };
        let limiters = limiters.unwrap_or_else(|| {
            Arc::new(Limiters {
                joins: Limiter::new(joins, 60 * second, joins),
                checked_joins: Limiter::new(checked_joins, 60 * second, checked_joins),
                requests: Limiter::new(requests, second, burst),
                tokenless: Limiter::new(requests, second, burst),
            })
        });
        let by_name =
            entrances.iter().map(|entrance| (entrance.config.name.clone(), entrance.clone())).collect();
        let router = Router::new(&config);
        let routes = PathPattern::new(&config.route_prefix)
            .ok_or_else(|| Error("route_prefix: is not a path".into()))?;
        Ok(Self { config, keys, routes, limiters, entrances, by_name, router })
    }

    pub fn entrance(&self, name: &str) -> Option<&Arc<Entrance>> {
        self.by_name.get(name)
    }

    pub fn entrances(&self) -> impl Iterator<Item = &Arc<Entrance>> {
        self.entrances.iter()
    }
}

impl Entrance {
    async fn open(
        backend: &Backend,
        keys: &Arc<Keys>,
        config: &Arc<RoomConfig>,
        old: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>, Error> {
        let (room, running, answers) = match old {
            Some(old) => (old.room.clone(), old.running.clone(), old.answers.clone()),
            None => {
                let (room, running) = backend.open(config).await;
                (room, Arc::new(running), Arc::default())
            }
        };
        let name_header = HeaderValue::from_str(&config.name).map_err(|error| Error(error.to_string()))?;
        let cookie_name = format!("{}{}", cookies::OURS, config.name);
        Ok(Arc::new(Self {
            config: config.clone(),
            room,
            keys: keys.clone(),
            cookie_name,
            name_header,
            answers,
            running,
        }))
    }
}

/// A Redis that is away may come back, so the node starts. One that refuses it will go on refusing.
fn check_first_contact<'a>(
    site: &Config,
    opened: impl Iterator<Item = &'a Arc<Entrance>>,
) -> Result<(), Error> {
    let Some(redis) = &site.redis else { return Ok(()) };
    let (url, mut is_unreachable) = (describe_url(&redis.url), false);
    for entrance in opened {
        match entrance.room.snapshot().view.outage.as_ref().map(|outage| outage.error()) {
            Some(cause @ StoreError::Denied(_)) => {
                return Err(Error(format!(
                    "store.url: {cause} at {url}. Correct the user and password, as in redis://:PASSWORD@HOST:6379"
                )));
            }
            Some(cause @ StoreError::Newer(_)) => {
                return Err(Error(format!("room {}: {cause}", entrance.config.name)));
            }
            cause => is_unreachable |= cause.is_some(),
        }
    }
    if is_unreachable {
        tracing::error!(
            "cannot reach Redis at {url}. Start it, or correct `store.url`. Trying again until it answers"
        );
    }
    Ok(())
}
