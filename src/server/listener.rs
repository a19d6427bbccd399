//! Accepting connections, up to a cap.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{ErrorKind, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::anyhow;
use http::{Request, Response};
use hyper::body::Incoming;
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::activity::{Activity, Order};
use super::connection::{self, ResponseBody};
use super::socket::Socket;
use crate::site::{Node, Seldom};
use crate::visitor::Peer;

/// The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// How many connections are looked at for an idle one to close.
const SHED_SEARCH: usize = 64;
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 2\r\ncache-control: no-store\r\ncontent-length: 0\r\nconnection: close\r\n\r\n";

/// The open connections, in the order in which they would be closed to make room.
#[derive(Default)]
pub struct Connections {
    open: Mutex<BTreeMap<u64, Arc<Activity>>>,
    last_key: AtomicU64,
    pub refused: AtomicU64,
}

/// A connection's place under the cap. It lives as long as the socket, also in a tunnel.
pub struct Slot {
    connections: Arc<Connections>,
    pub activity: Arc<Activity>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut open = self.connections.open.lock();
        open.remove(&self.activity.key.load(Relaxed));
    }
}

impl Connections {
    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    fn push(&self, open: &mut BTreeMap<u64, Arc<Activity>>, activity: Arc<Activity>) {
        let key = self.last_key.fetch_add(1, Relaxed);
        activity.key.store(key, Relaxed);
        open.insert(key, activity);
    }

    /// Closes the oldest connection that has no request under way.
    fn shed(&self) -> bool {
        let mut open = self.open.lock();
        for _ in 0..SHED_SEARCH {
            let Some((_, activity)) = open.pop_first() else { break };
            if activity.is_idle() {
                activity.order(Order::Close);
                return true;
            }
            self.push(&mut open, activity);
        }
        false
    }

    /// Lets each connection finish its request, and waits until all have closed.
    pub async fn close(&self) {
        self.open.lock().values().for_each(|activity| activity.order(Order::Finish));
        while self.count() > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
    pub connections: Arc<Connections>,
    capacity: usize,
}

impl Listener {
    /// `key` is the config's name for the address.
    pub fn bind(address: SocketAddr, key: &str, capacity: usize) -> anyhow::Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            // Accepted sockets inherit these. Keep-alive finds the dead ends of silent tunnels and streams.
            socket.set_nodelay(true)?;
            SockRef::from(&socket)
                .set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
            socket.bind(address)?;
            let socket = socket.listen(BACKLOG)?;
            Ok(Self { address: socket.local_addr()?, socket, connections: Arc::default(), capacity })
        };
        bind().map_err(|error: std::io::Error| match error.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "{key}: {address} is already in use. Stop the program that has it, or choose another port"
            ),
            ErrorKind::PermissionDenied => anyhow!(
                "{key}: may not listen on {address}. Choose a port above 1023, or grant CAP_NET_BIND_SERVICE"
            ),
            _ => anyhow!(
                "{key}: cannot listen on {address}: {error}. Use an address of this machine, or 0.0.0.0"
            ),
        })
    }

    /// `connect` makes the request handler of one connection. Only the `public` listener uses TLS.
    pub async fn serve<H, F, B>(self, node: Arc<Node>, public: bool, connect: impl Fn(Peer) -> H)
    where
        H: Fn(Request<Incoming>) -> F + Send + 'static,
        F: Future<Output = Result<Response<B>, Infallible>> + Send + 'static,
        B: ResponseBody,
    {
        let warning = Seldom::default();
        loop {
            let (stream, peer) = match self.socket.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    if warning.is_due() {
                        tracing::warn!("cannot accept a connection: {error}");
                    }
                    // Most likely the descriptors have run out.
                    self.connections.shed();
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    continue;
                }
            };
            let (tls, limits) = {
                let site = node.site.load();
                (site.config.tls.clone().filter(|_| public), site.config.limits)
            };
            let cap = if public { self.capacity.min(limits.max_connections) } else { self.capacity };
            let full = self.connections.count() >= cap;
            if full && !self.connections.shed() {
                if warning.is_due() {
                    tracing::warn!(
                        "refusing connections: all {cap} are busy. Add a node, or raise `limits.max_connections` and the limit on open files"
                    );
                }
                self.refuse(stream, tls.is_some());
                continue;
            }
            let slot =
                Slot { connections: self.connections.clone(), activity: Arc::new(Activity::new(&limits)) };
            self.connections.push(&mut self.connections.open.lock(), slot.activity.clone());
            let handler = connect(Peer::new(peer.ip(), tls.is_some()));
            match tls {
                Some(tls) => tokio::spawn(connection::serve_tls(Socket::new(stream, slot), tls, handler)),
                None => tokio::spawn(connection::serve_plain(Socket::new(stream, slot), handler)),
            };
            if full {
                // The connection that was shed frees its descriptor only when its task runs.
                tokio::task::yield_now().await;
            }
        }
    }

    fn refuse(&self, stream: TcpStream, tls: bool) {
        self.connections.refused.fetch_add(1, Relaxed);
        if let Some(mut stream) = stream.into_std().ok().filter(|_| !tls) {
            // A new socket's buffer is empty, and a client that misses this still sees the close.
            let _ = stream.write(BUSY);
        }
    }
}
