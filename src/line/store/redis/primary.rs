//! This node's link to one Redis primary, which all the rooms on that primary share.
//!
//! Every step is safe to repeat, so one whose connection breaks is sent again on a new one. A link
//! that flaps then looks slow rather than down.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fred::prelude::*;
use fred::types::config::Server;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::address::Address;
use super::attempts::{Latest, RETRY_PAUSE, first_success, no_answer};
use super::connection::Connection;
use super::failure::Failure;
use super::flapping::Breaks;
use super::inspection::Inspection;
use crate::line::store::{StoreError, Stored};

/// How long a step waits for a new link, over all its attempts. It is under the second that a request may wait.
const RECONNECT_WAIT: Duration = Duration::from_millis(800);
const MAX_ATTEMPTS: usize = 8;
/// A link to a server that refuses to serve is replaced no more often than this.
const UNUSABLE_PAUSE: Duration = Duration::from_millis(100);
const STILL_PRIMARY_FOR: Duration = Duration::from_secs(2);

/// Redis answers each connection in order, and takes turns between them. So each kind of work has
/// its own, and none waits behind another's backlog.
#[derive(Clone, Copy, Debug)]
pub enum Channel {
    /// The upkeep of rooms that have a line.
    Ticks,
    /// What a visitor or an operator waits for, and news of turns.
    Requests,
    /// Signs of life, and the upkeep of rooms that have no line.
    Background,
}

/// A connection for each [`Channel`], all to the same server. They stand or fall together.
struct Link {
    server: Server,
    connections: [Connection; 3],
    closed: CancellationToken,
    /// Why the server was given up.
    unusable: Mutex<Option<StoreError>>,
    has_broken: AtomicBool,
}

impl Link {
    async fn open(address: &Address, server: Server) -> Stored<Arc<Self>> {
        let closed = CancellationToken::new();
        let open = || Connection::open(address, &server, closed.clone());
        let connections = tokio::try_join!(open(), open(), open())?.into();
        Ok(Arc::new(Self {
            server,
            connections,
            closed,
            unusable: Mutex::default(),
            has_broken: false.into(),
        }))
    }

    fn is_worth_keeping(&self, age: Duration) -> bool {
        !self.closed.is_cancelled() || (self.unusable.lock().is_some() && age < UNUSABLE_PAUSE)
    }
}

/// Where the primary is.
pub enum Whereabouts {
    At(Server),
    /// The config has to name sentinels.
    AskSentinels,
}

/// The server that last showed itself to be the primary.
#[derive(Clone)]
struct Known {
    server: Server,
    /// Until then it is dialled without asking a sentinel.
    trusted_until: Instant,
}

pub struct Primary {
    address: Address,
    whereabouts: Whereabouts,
    link: Latest<Arc<Link>>,
    last_known: Mutex<Option<Known>>,
    breaks: Mutex<Breaks>,
    inspection: Inspection,
}

impl Primary {
    pub fn new(address: Address, whereabouts: Whereabouts) -> Arc<Self> {
        let (link, last_known, breaks) = Default::default();
        let inspection = Inspection::new(address.config.server.is_clustered());
        Arc::new(Self { address, whereabouts, link, last_known, breaks, inspection })
    }

    /// None if sentinels choose it.
    pub fn server(&self) -> Option<&Server> {
        match &self.whereabouts {
            Whereabouts::At(server) => Some(server),
            Whereabouts::AskSentinels => None,
        }
    }

    pub fn is_flapping(&self) -> bool {
        self.breaks.lock().are_frequent()
    }

    /// Waits for a link, however far the server is. `records_sales` asks for a warning if it would forget them.
    pub async fn connect(self: &Arc<Self>, records_sales: bool) -> Stored<()> {
        let link = self.link().await?;
        self.inspection.warn(&link.connections[Channel::Background as usize], records_sales).await;
        Ok(())
    }

    async fn link(self: &Arc<Self>) -> Stored<Arc<Link>> {
        let link = self.link.get(|link, age| link.is_worth_keeping(age), || self.clone().dial()).await?;
        let unusable = link.unusable.lock().clone();
        unusable.map_or(Ok(link), Err)
    }

    async fn dial(self: Arc<Self>) -> Stored<Arc<Link>> {
        if let Whereabouts::At(server) = &self.whereabouts {
            return first_success(1, |_| self.open(server)).await;
        }
        let last_known = self.last_known.lock().clone();
        let recent = last_known.as_ref().filter(|known| Instant::now() < known.trusted_until);
        let sentinels = self.address.config.server.hosts();
        let has_sentinel_answered = AtomicBool::new(false);
        let attempt = async |number: usize| match recent {
            Some(known) if number == 0 => self.open(&known.server).await,
            _ => {
                let server = self.ask_sentinel(sentinels.iter().cycle().nth(number)).await?;
                has_sentinel_answered.store(true, Relaxed);
                self.open(&server).await
            }
        };
        match (first_success(sentinels.len() + usize::from(recent.is_some()), attempt).await, &last_known) {
            // A link may be too poor for a sentinel's longer exchange, and still reach the primary.
            (Err(error), Some(known)) if !has_sentinel_answered.load(Relaxed) => {
                timeout(RECONNECT_WAIT, self.open(&known.server)).await.ok().and_then(Result::ok).ok_or(error)
            }
            (outcome, _) => outcome,
        }
    }

    /// A link that flaps may be cut during the greeting. An attempt that follows at once has the longest to finish.
    async fn open(&self, server: &Server) -> Stored<Arc<Link>> {
        match Link::open(&self.address, server.clone()).await {
            Err(StoreError::Unavailable(_)) => Link::open(&self.address, server.clone()).await,
            outcome => outcome,
        }
    }

    fn remember(&self, server: &Server, trusted_until: Instant) {
        *self.last_known.lock() = Some(Known { server: server.clone(), trusted_until });
    }

    async fn ask_sentinel(&self, sentinel: Option<&Server>) -> Stored<Server> {
        let (ServerConfig::Sentinel { service_name, username, password, .. }, Some(sentinel)) =
            (self.address.config.server.clone(), sentinel)
        else {
            return Err(StoreError::Unavailable("the URL names no sentinel".into()));
        };
        let config = Config { username, password, database: None, ..self.address.config.clone() };
        let login = Address { config, ..self.address.clone() };
        let connection = Connection::open(&login, sentinel, CancellationToken::new()).await?;
        let question = vec!["get-master-addr-by-name".into(), service_name.as_str().into()];
        let (host, port): (String, u16) =
            connection.send("SENTINEL", question).await?.convert().map_err(|_| {
                StoreError::Misconfigured(format!(
"the sentinel knows no primary named {service_name:?}. Correct sentinelServiceName in `store.url`"))
            })?;
        let server = Server::new(host, port);
        self.remember(&server, Instant::now() + STILL_PRIMARY_FOR);
        Ok(server)
    }

    pub async fn send(
        self: &Arc<Self>,
        channel: Channel,
        name: &'static str,
        arguments: &[Value],
    ) -> Stored<Value> {
        let (deadline, mut attempts) = (Instant::now() + RECONNECT_WAIT, 0);
        loop {
            let link = timeout_at(deadline, self.link()).await.map_err(|_| no_answer(RECONNECT_WAIT))?;
            let error = match link {
                Ok(link) => match self.send_on(&link, channel, name, arguments).await {
                    Err(Failure::Broken(error)) => error,
                    outcome => return Ok(outcome?),
                },
                Err(error @ (StoreError::Denied(_) | StoreError::Misconfigured(_))) => return Err(error),
                Err(error) => {
                    sleep(RETRY_PAUSE).await;
                    error
                }
            };
            attempts += 1;
            if attempts == MAX_ATTEMPTS || deadline <= Instant::now() {
                return Err(error);
            }
        }
    }

    async fn send_on(
        &self,
        link: &Link,
        channel: Channel,
        name: &'static str,
        arguments: &[Value],
    ) -> Result<Value, Failure> {
        let connection = &link.connections[channel as usize];
        let outcome = connection.send(name, arguments.to_vec()).await;
        let mut unusable = link.unusable.lock();
        match (&outcome, &*unusable) {
            (Ok(_) | Err(Failure::Refused(_)), _) => return outcome,
            // Another step has given the server up, and closed the link under this one.
            (_, Some(error)) => return Err(Failure::Unusable(error.clone())),
            (Err(Failure::Broken(_)), None) => {
                self.remember(&link.server, connection.answered_at() + STILL_PRIMARY_FOR);
                if !link.has_broken.swap(true, Relaxed) {
                    self.breaks.lock().note();
                }
            }
            (Err(Failure::Unusable(error)), None) => {
                self.remember(&link.server, Instant::now());
                *unusable = Some(error.clone());
            }
        }
        link.closed.cancel();
        outcome
    }
}
