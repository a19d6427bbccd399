//! A config brought to life: its rooms, keys and limiters. A reload swaps the whole of it at once.

mod limiter;
pub mod routing;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::future::join_all;
use http::HeaderValue;
pub use limiter::{Limiter, network};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::clock::Clock;
use crate::config::{Config, Error, RoomConfig};
use crate::in_flight::InFlight;
use crate::log::Throttle;
use crate::parse::cookies;
use crate::queue::VisitorId;
use crate::room::{Room, State};
use crate::scheduler::{Running, Scheduler};
use crate::store::memory::MemoryStore;
use crate::store::redis::{RedisStore, describe_url};
use crate::store::{Store, StoreError};
use crate::token::Keys;

/// How many seconds' worth of `requests_per_second` a heavy page may use at once.
const BURST_SECONDS: u32 = 3;

/// What outlasts a reload.
pub struct Node {
    pub site: ArcSwap<Site>,
    /// Set once the node has been told to stop.
    pub draining: CancellationToken,
    /// Requests that run apart from their connections.
    pub tasks: TaskTracker,
    pub in_flight: Arc<InFlight>,
    pub event_streams: AtomicUsize,
    pub proxy_warning: Throttle,
    pub format_warning: Throttle,
}

pub struct Site {
    pub config: Config,
    pub keys: Keys,
    pub entrances: Vec<Entrance>,
    pub limiters: Arc<Limiters>,
}

pub struct Limiters {
    pub joins: Limiter<IpAddr>,
    pub requests: Limiter<VisitorId>,
    /// For requests that are forwarded with no token.
    pub tokenless: Limiter<IpAddr>,
}

/// A room, with what HTTP needs to know of it.
pub struct Entrance {
    pub config: Arc<RoomConfig>,
    pub room: Arc<Room>,
    pub cookie_name: String,
    pub name_header: HeaderValue,
    pub answers: Arc<Answers>,
    running: Arc<Running>,
}

/// How often this node has given each state as its answer.
#[derive(Default)]
pub struct Answers([AtomicU64; State::ALL.len()]);

impl Answers {
    pub fn count(&self, state: State) {
        self.0[state as usize].fetch_add(1, Relaxed);
    }

    pub fn total(&self, state: State) -> u64 {
        self.0[state as usize].load(Relaxed)
    }
}

impl Node {
    pub async fn start(config: Config) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            site: ArcSwap::from_pointee(Site::start(config, None).await?),
            draining: CancellationToken::new(),
            tasks: TaskTracker::new(),
            in_flight: InFlight::new(),
            event_streams: AtomicUsize::default(),
            proxy_warning: Throttle::default(),
            format_warning: Throttle::default(),
        }))
    }

    /// A room that keeps its name keeps its line. On an error, nothing has changed.
    pub async fn reload(&self, config: Config) -> Result<(), Error> {
        let site = Site::start(config, Some(&self.site.load_full())).await?;
        for entrance in &site.entrances {
            entrance.room.settings.store(Arc::new(entrance.config.settings.clone()));
        }
        self.site.store(Arc::new(site));
        Ok(())
    }

    /// Sends the store whatever this node has yet to tell it.
    pub async fn flush(&self) {
        let site = self.site.load_full();
        join_all(site.entrances.iter().map(async |Entrance { room, .. }| {
            if room.flush_turns().await.and(room.flush_beats().await).is_err() {
                room.outbox.abandon();
            }
        }))
        .await;
    }
}

impl Site {
    async fn start(config: Config, old: Option<&Self>) -> Result<Self, Error> {
        let keys = Keys::new(&config.secret()?, &config.previous_secrets);
        let entrances = config
            .rooms
            .iter()
            .map(|room| Entrance::open(&config, room, old.and_then(|old| old.entrance(&room.name))));
        let entrances = join_all(entrances).await.into_iter().collect::<Result<_, _>>()?;
        let rates = |config: &Config| (config.limits.joins_per_minute, config.limits.requests_per_second);
        let (joins, requests) = rates(&config);
        let limiters =
            old.filter(|old| rates(&old.config) == (joins, requests)).map(|old| old.limiters.clone());
        let (second, burst) = (Duration::from_secs(1), requests.saturating_mul(BURST_SECONDS));
        let limiters = limiters.unwrap_or_else(|| {
            Arc::new(Limiters {
                joins: Limiter::new(joins, 60 * second, joins),
                requests: Limiter::new(requests, second, burst),
                tokenless: Limiter::new(requests, second, burst),
            })
        });
        Ok(Self { config, keys, entrances, limiters })
    }

    pub fn entrance(&self, name: &str) -> Option<&Entrance> {
        self.entrances.iter().find(|entrance| entrance.config.name == name)
    }
}

impl Entrance {
    async fn open(site: &Config, config: &Arc<RoomConfig>, old: Option<&Self>) -> Result<Self, Error> {
        let (room, running, answers) = match old {
            Some(old) => (old.room.clone(), old.running.clone(), old.answers.clone()),
            None => {
                let room = Arc::new(Room::new(
                    &config.name,
                    config.settings.clone(),
                    store(site, config),
                    Clock::system(),
                ));
                let running = Arc::new(Scheduler::start(room.clone()).await);
                check_first_contact(site, &room)?;
                (room, running, Arc::default())
            }
        };
        let name_header = HeaderValue::from_str(&config.name).map_err(|error| Error(error.to_string()))?;
        let cookie_name = format!("{}{}", cookies::OURS, config.name);
        Ok(Self { config: config.clone(), room, cookie_name, name_header, answers, running })
    }
}

fn store(site: &Config, room: &RoomConfig) -> Arc<dyn Store> {
    let sells = room.claims || room.settings.rules.stock.is_some();
    match &site.redis {
        Some(redis) => Arc::new(RedisStore::new(redis.address.clone(), &redis.prefix, &room.name, sells)),
        None => Arc::new(MemoryStore::new(Clock::system())),
    }
}

/// A Redis that is away may come back, so the node starts. One that refuses it will go on refusing.
fn check_first_contact(site: &Config, room: &Room) -> Result<(), Error> {
    let (Some(redis), Some(cause)) = (&site.redis, room.outage.cause()) else { return Ok(()) };
    let url = describe_url(&redis.url);
    match cause {
        StoreError::Denied(_) => Err(Error(format!(
            "store.url: {cause} at {url}. Correct the user and password, as in redis://:PASSWORD@HOST:6379"
        ))),
        StoreError::Newer(_) => Err(Error(format!("room {}: {cause}", room.name))),
        _ => {
            tracing::error!(
                room = room.name,
                "cannot reach Redis at {url}. Start it, or correct `store.url`. Trying again until it answers"
            );
            Ok(())
        }
    }
}
