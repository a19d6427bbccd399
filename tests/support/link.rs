//! The network between one node and Redis: a relay on loopback that can be slow, frozen, cut or flapping.
//!
//! It is a delay line. Bytes are read as they come and passed on half a round trip later, so commands
//! that are sent together take one round trip together. Timers add up to a millisecond each way, and
//! opening a connection costs nothing. It has a thread of its own, so that a busy test adds no delay.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::process::free_port;
use super::redis::{Redis, Sentinels};

const FLAP_EVERY: Duration = Duration::from_millis(100);
/// With this many reads on their way, a connection's sender has to wait.
const READS_IN_FLIGHT: usize = 4096;

pub struct Link {
    url: String,
    relay: Arc<Relay>,
    _running: DropGuard,
}

impl Link {
    pub fn to(redis: &Redis) -> Self {
        Self::start(&redis.url(), &[redis.port], &[])
    }

    /// In front of any server, such as a gateway.
    pub fn to_server(url: &str, port: u16) -> Self {
        Self::start(url, &[port], &[])
    }

    /// Reaches every sentinel and server, and makes the sentinels name the link's own ports.
    pub fn to_sentinels(group: &Sentinels) -> Self {
        let ports = |servers: &[Redis]| Vec::from_iter(servers.iter().map(|server| server.port));
        Self::start(&group.url(), &ports(&group.servers), &ports(&group.sentinels))
    }

    fn start(url: &str, servers: &[u16], sentinels: &[u16]) -> Self {
        let ports = servers.iter().chain(sentinels).map(|port| (*port, free_port())).collect();
        let relay = Arc::new(Relay { ports, sentinels: sentinels.to_vec(), state: Mutex::default() });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for (server, own) in &relay.ports {
            let listener = std::net::TcpListener::bind(("127.0.0.1", *own)).unwrap();
            listener.set_nonblocking(true).unwrap();
            runtime.spawn(relay.clone().accept(listener, *server));
        }
        runtime.spawn(relay.clone().flap());
        let running = CancellationToken::new();
        let stopped = running.clone().cancelled_owned();
        std::thread::spawn(move || runtime.block_on(stopped));
        let url = String::from_utf8(relay.with_own_ports(url.as_bytes())).unwrap();
        Self { url, relay, _running: running.drop_guard() }
    }

    /// For the node's `store.url`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    pub fn set_round_trip(&self, seconds: f64) {
        self.relay.state().one_way = Duration::from_secs_f64(seconds / 2.0);
    }

    /// Holds every byte back, and loses none. Returns when they move again.
    pub async fn freeze(&self, seconds: f64) {
        let thaw = Instant::now() + Duration::from_secs_f64(seconds);
        self.relay.state().frozen_until = Some(thaw);
        sleep_until(thaw).await;
    }

    /// Drops every connection, and each new one, until [`Link::restore`].
    pub fn cut(&self) {
        let mut state = self.relay.state();
        state.health = Health::Cut;
        state.drop_connections();
    }

    /// Drops every connection ten times a second, until [`Link::restore`].
    pub fn flap(&self) {
        self.relay.state().health = Health::Flapping;
    }

    pub fn restore(&self) {
        self.relay.state().health = Health::Sound;
    }

    pub fn open_connections(&self) -> usize {
        let state = self.relay.state();
        state.opened - state.closed
    }

    pub fn connections_so_far(&self) -> usize {
        self.relay.state().opened
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Health {
    #[default]
    Sound,
    Flapping,
    Cut,
}

#[derive(Default)]
struct State {
    health: Health,
    one_way: Duration,
    frozen_until: Option<Instant>,
    /// Ends the connections that are open now.
    hang_up: CancellationToken,
    opened: usize,
    closed: usize,
}

impl State {
    fn drop_connections(&mut self) {
        std::mem::take(&mut self.hang_up).cancel();
    }
}

struct Relay {
    /// The relay's own port for each server's.
    ports: BTreeMap<u16, u16>,
    sentinels: Vec<u16>,
    state: Mutex<State>,
}

impl Relay {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn flap(self: Arc<Self>) {
        loop {
            sleep(FLAP_EVERY).await;
            let mut state = self.state();
            if state.health == Health::Flapping {
                state.drop_connections();
            }
        }
    }

    async fn accept(self: Arc<Self>, listener: std::net::TcpListener, server: u16) {
        let listener = TcpListener::from_std(listener).unwrap();
        loop {
            let Ok((node, _)) = listener.accept().await else { continue };
            let mut state = self.state();
            if state.health == Health::Cut {
                continue;
            }
            state.opened += 1;
            let (relay, hang_up) = (self.clone(), state.hang_up.clone());
            tokio::spawn(async move {
                hang_up.run_until_cancelled(relay.connect(node, server)).await;
                relay.state().closed += 1;
            });
        }
    }

    /// Returns when either end has closed, and all that it sent has been passed on.
    async fn connect(&self, node: TcpStream, server: u16) -> std::io::Result<()> {
        let redis = TcpStream::connect(("127.0.0.1", server)).await?;
        node.set_nodelay(true)?;
        redis.set_nodelay(true)?;
        let ((from_node, to_node), (from_redis, to_redis)) = (node.into_split(), redis.into_split());
        tokio::select! {
            outcome = self.carry(from_node, to_redis, false) => outcome,
            outcome = self.carry(from_redis, to_node, self.sentinels.contains(&server)) => outcome,
        }
    }

    async fn carry(
        &self,
        mut from: OwnedReadHalf,
        mut to: OwnedWriteHalf,
        names_ports: bool,
    ) -> std::io::Result<()> {
        let (sender, mut in_flight) = mpsc::channel(READS_IN_FLIGHT);
        let read = async move {
            let mut buffer = Vec::with_capacity(1 << 16);
            while from.read_buf(&mut buffer).await.is_ok_and(|count| count > 0) {
                // A port may be split between two reads, but a reply always ends its last line.
                if names_ports && !buffer.ends_with(b"\n") {
                    continue;
                }
                let bytes = if names_ports { self.with_own_ports(&buffer) } else { buffer.clone() };
                buffer.clear();
                let due = Instant::now() + self.state().one_way;
                let _ = sender.send((due, bytes)).await;
            }
            Ok(())
        };
        let write = async {
            while let Some((due, bytes)) = in_flight.recv().await {
                self.hold_until(due).await;
                to.write_all(&bytes).await?;
            }
            Ok(())
        };
        tokio::try_join!(read, write).map(|_| ())
    }

    /// A freeze may begin during the wait.
    async fn hold_until(&self, due: Instant) {
        loop {
            let until = self.state().frozen_until.map_or(due, |thaw| thaw.max(due));
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    /// Every port has five digits, so the lengths in a reply stay true.
    fn with_own_ports(&self, text: &[u8]) -> Vec<u8> {
        let replace = |word: &[u8]| {
            let port = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
            let own = port.and_then(|port| self.ports.get(&port)).filter(|_| word.len() == 5);
            own.map_or(word.to_vec(), |own| own.to_string().into_bytes())
        };
        text.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).flat_map(replace).collect()
    }
}
