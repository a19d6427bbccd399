//! The requests that this node has open to the shop. Each costs a descriptor and a buffer, and the
//! cap on connections does not bound them: an HTTP/2 connection carries many, and a checkout goes
//! on after its visitor has left.
//!
//! With a plain cap, one client could take it all and shut everyone else out. So the first half
//! goes to whoever comes, and the second is kept for clients that have few requests open.

use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use crate::config::Limits;
use crate::log::Throttle;

/// In the second half, a client may have one request open for every this many places that are free.
/// Its share shrinks as they run out, so it takes hundreds of addresses to fill the default cap.
const FREE_PLACES_PER_REQUEST: usize = 100;

/// An address, or an IPv6 /64. None for an embedder that passes on no address.
pub type Client = Option<IpAddr>;

pub struct InFlight {
    tally: Mutex<Tally>,
    /// What the limit on open files allows.
    ceiling: AtomicUsize,
    refused: AtomicU64,
    refusal_warning: Throttle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// From the start of the request to the end of the response's body.
    pub open: usize,
    /// Of those, the ones whose visitor left before the shop answered.
    pub abandoned: usize,
}

#[derive(Default)]
struct Tally {
    all: Counts,
    /// Only clients with something to count.
    by_client: HashMap<Client, Counts>,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
enum Refusal {
    #[error(
        "this node has as many open as it may. Add a node, or raise `limits.max_shop_requests` and the limit on open files"
    )]
    Full,
    #[error(
        "this node has half as many open as it may, and the client has more than its share. If it is your balancer, add it to `trusted_proxies`. Or raise `limits.max_shop_requests` and the limit on open files"
    )]
    OverShare,
    #[error(
        "the shop has yet to answer `limits.max_connections` requests whose visitors have left, and the client is one of those"
    )]
    Abandoning,
}

impl Tally {
    fn refusal(&self, client: Client, max_open: usize, max_abandoned: usize) -> Option<Refusal> {
        let own = || self.by_client.get(&client).copied().unwrap_or_default();
        let free = max_open.saturating_sub(self.all.open);
        if free == 0 {
            Some(Refusal::Full)
        } else if free <= max_open / 2 && own().open > free / FREE_PLACES_PER_REQUEST {
            Some(Refusal::OverShare)
        } else if self.all.abandoned >= max_abandoned && own().abandoned > 0 {
            Some(Refusal::Abandoning)
        } else {
            None
        }
    }

    /// Makes one change to the node's counts and to the client's.
    fn update(&mut self, client: Client, change: impl Fn(&mut Counts)) {
        change(&mut self.all);
        let mut own = match self.by_client.entry(client) {
            Entry::Occupied(own) => own,
            Entry::Vacant(own) => own.insert_entry(Counts::default()),
        };
        change(own.get_mut());
        if *own.get() == Counts::default() {
            own.remove();
        }
    }
}

impl InFlight {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            tally: Mutex::default(),
            ceiling: AtomicUsize::new(usize::MAX),
            refused: AtomicU64::default(),
            refusal_warning: Throttle::default(),
        })
    }

    /// Holds the cap at `ceiling`, whatever the config says.
    pub fn set_ceiling(&self, ceiling: usize) {
        self.ceiling.store(ceiling, Relaxed);
    }

    pub fn counts(&self) -> Counts {
        self.tally.lock().all
    }

    pub fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }

    /// None if the request must not be sent.
    pub fn permit(self: &Arc<Self>, client: Client, limits: &Limits) -> Option<Permit> {
        let max_open = limits.max_shop_requests.min(self.ceiling.load(Relaxed));
        let mut tally = self.tally.lock();
        let Some(refusal) = tally.refusal(client, max_open, limits.max_connections) else {
            tally.update(client, |counts| counts.open += 1);
            return Some(Permit { in_flight: self.clone(), client });
        };
        drop(tally);
        self.refused.fetch_add(1, Relaxed);
        if self.refusal_warning.is_due() {
            let client = client.map(tracing::field::display);
            tracing::warn!(client, cap = max_open, "refusing requests for the shop: {refusal}");
        }
        None
    }

    /// Runs `request` to its end in a task of its own. If the receiver is dropped first, it counts
    /// as abandoned from then on.
    pub fn detach<T: Send + 'static>(
        self: &Arc<Self>,
        tasks: &TaskTracker,
        client: Client,
        request: impl Future<Output = T> + Send + 'static,
    ) -> oneshot::Receiver<T> {
        let (mut sender, receiver) = oneshot::channel();
        let in_flight = self.clone();
        tasks.spawn(async move {
            let mut request = pin!(request);
            tokio::select! {
                biased;
                answer = &mut request => drop(sender.send(answer)),
                () = sender.closed() => {
                    let _counted = Abandoned::count(in_flight, client);
                    request.await;
                }
            }
        });
        receiver
    }
}

/// Counts a request as open until it is dropped.
pub struct Permit {
    in_flight: Arc<InFlight>,
    pub client: Client,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.in_flight.tally.lock().update(self.client, |counts| counts.open -= 1);
    }
}

/// Counts a request as abandoned until it is dropped.
struct Abandoned {
    in_flight: Arc<InFlight>,
    client: Client,
}

impl Abandoned {
    fn count(in_flight: Arc<InFlight>, client: Client) -> Self {
        in_flight.tally.lock().update(client, |counts| counts.abandoned += 1);
        Self { in_flight, client }
    }
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        self.in_flight.tally.lock().update(self.client, |counts| counts.abandoned -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;
    use crate::config::Config;

    #[test]
    fn one_address_gets_half_of_the_default_cap_and_it_takes_hundreds_to_fill_it() {
        let limits = "[rooms.shop]\nmax_active = 1".parse::<Config>().unwrap().limits;
        let in_flight = InFlight::new();
        let take_all = |address: u32| -> Vec<Permit> {
            std::iter::from_fn(|| in_flight.permit(Some(Ipv4Addr::from(address).into()), &limits)).collect()
        };
        let held: Vec<_> = (0..).map(take_all).take_while(|permits| !permits.is_empty()).collect();
        assert_eq!((held[0].len(), held[1].len()), (10_000, 100));
        assert!(held.len() > 500, "{}", held.len());
        assert_eq!(in_flight.counts().open, 20_000);

        drop(held);
        assert_eq!(in_flight.counts(), Counts::default());
        assert!(in_flight.tally.lock().by_client.is_empty());
    }
}
