//! The memory that a node spends on bodies that it has read and not yet passed on.
//!
//! With a plain cap, one client's slow uploads could take it all. So the first half goes to whoever
//! comes, and the second is kept for clients that hold little.

use std::net::IpAddr;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::log::Throttle;

const MAX_BYTES: usize = 64 << 20;
/// In the second half, a client may hold one byte for every this many that are free.
const FREE_BYTES_PER_BYTE: usize = 64;

#[derive(Default)]
pub struct BodyMemory {
    tally: Mutex<Tally>,
    warning: Throttle,
}

#[derive(Default)]
struct Tally {
    all: usize,
    /// Only clients that hold some.
    by_client: HashMap<Option<IpAddr>, usize>,
}

/// One body's part of the memory. It is given back when this is dropped.
pub struct Allowance {
    memory: Arc<BodyMemory>,
    client: Option<IpAddr>,
    bytes: usize,
}

impl BodyMemory {
    /// It starts at nothing.
    pub fn allowance(self: &Arc<Self>, client: Option<IpAddr>) -> Allowance {
        Allowance { memory: self.clone(), client, bytes: 0 }
    }
}

impl Allowance {
    /// Returns false, and stays as it was, if the client may not have that much.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let more = bytes.saturating_sub(self.bytes);
        if more == 0 {
            return true;
        }
        let mut tally = self.memory.tally.lock();
        let (all, own) = (tally.all + more, tally.by_client.get(&self.client).unwrap_or(&0) + more);
        if all > MAX_BYTES / 2 && own > MAX_BYTES.saturating_sub(all) / FREE_BYTES_PER_BYTE {
            drop(tally);
            if self.memory.warning.is_due() {
                tracing::warn!(
                    client = self.client.map(tracing::field::display),
                    "a body is passed on unread, since its client holds its share of the memory for bodies. \
                     If that is your balancer, add it to `trusted_proxies`"
                );
            }
            return false;
        }
        tally.all = all;
        tally.by_client.insert(self.client, own);
        self.bytes = bytes;
        true
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        let mut tally = self.memory.tally.lock();
        tally.all -= self.bytes;
        match tally.by_client.get(&self.client).unwrap_or(&0) - self.bytes {
            0 => tally.by_client.remove(&self.client),
            rest => tally.by_client.insert(self.client, rest),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_hundred_greedy_clients_leave_room_for_a_small_body_and_all_is_given_back() {
        let memory = Arc::new(BodyMemory::default());
        let take = |address: u32, bytes| {
            let mut allowance = memory.allowance(Some(Ipv4Addr::from(address).into()));
            allowance.grow_to(bytes).then_some(allowance)
        };
        let take_all = |address| std::iter::from_fn(move || take(address, 64 << 10));
        let held: Vec<_> = (0..100).flat_map(take_all).collect();
        assert!((MAX_BYTES / 2..MAX_BYTES).contains(&memory.tally.lock().all));
        assert!(take(0, 8 << 10).is_none() && take(100, 8 << 10).is_some());

        drop(held);
        let tally = memory.tally.lock();
        assert_eq!((tally.all, tally.by_client.len()), (0, 0));
    }
}
