//! Looks up the shop's name. A lookup blocks a thread and cannot be cancelled. If each new connection
//! made its own, a slow name server would tie up all of tokio's blocking threads, and Redis's
//! lookups, reloads and metrics would queue behind them. So connections share the one under way.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

type Found = Result<Vec<SocketAddr>, Arc<io::Error>>;

#[derive(Default)]
pub struct Resolver {
    /// The latest lookup, whose value is None until it ends.
    latest: Mutex<Option<watch::Receiver<Option<Found>>>>,
}

impl Resolver {
    /// `host` and `port` are the same in every call.
    pub async fn resolve(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = host.parse::<IpAddr>() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let name = (host.to_owned(), port);
        self.share(move || Ok(name.to_socket_addrs()?.collect())).await
    }

    /// Waits for the lookup under way, or else starts `look_up`.
    async fn share(
        &self,
        look_up: impl FnOnce() -> io::Result<Vec<SocketAddr>> + Send + 'static,
    ) -> io::Result<Vec<SocketAddr>> {
        let mut lookup = {
            let mut latest = self.latest.lock();
            latest.take_if(|lookup| lookup.borrow().is_some());
            let start = || {
                let (sender, receiver) = watch::channel(None);
                tokio::task::spawn_blocking(move || sender.send_replace(Some(look_up().map_err(Arc::new))));
                receiver
            };
            latest.get_or_insert_with(start).clone()
        };
        let found = lookup.wait_for(Option::is_some).await.map_err(io::Error::other)?.clone();
        found.unwrap_or(Ok(Vec::new())).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_lookup_is_shared_while_it_lasts_and_is_not_remembered() {
        let resolver = Resolver::default();
        let found = |port| vec![SocketAddr::from(([127, 0, 0, 1], port))];
        let (release, released) = std::sync::mpsc::channel();
        let slow = move || released.recv().map(|()| found(1)).map_err(io::Error::other);
        // The first caller gives up, and its lookup goes on.
        assert!(resolver.share(slow).now_or_never().is_none());

        let mut second = Box::pin(resolver.share(move || Ok(found(2))));
        assert!(second.as_mut().now_or_never().is_none());
        release.send(()).unwrap();
        assert_eq!(second.await.unwrap(), found(1));
        assert_eq!(resolver.share(move || Ok(found(3))).await.unwrap(), found(3));
    }
}
