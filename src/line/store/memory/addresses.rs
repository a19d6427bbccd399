//! How many tickets each address has had, and the networks on which each pass is used. Mirrors
//! `addresses.lua` and `check_networks.lua`.

use super::data::{Step, Tally};
use crate::line::model::sources::{BLOCK_ALLOWANCE, COUNTED_FOR, Origin};
use crate::line::model::{NetworkHash, Timestamp, Window};
use crate::line::store::NetworkUse;
use crate::line::store::tuning::{NETWORK_MEMORY, TRIM};

/// Redis keeps a count in 20 bits.
const MOST_COUNTED: u64 = (1 << 20) - 1;

fn second_of(time: Timestamp) -> i64 {
    time.as_micros() / 1_000_000
}

impl Step<'_> {
    /// No count lapses before the opening, so one draw has one allowance.
    fn lapsed_up_to(&self) -> Tally {
        let is_before = self.rules.window(self.now) == Window::Before;
        Tally { lapses_at: if is_before { 0 } else { second_of(self.now) }, tickets: 0 }
    }

    fn live_tally(&self, member: NetworkHash) -> Option<Tally> {
        self.data.visitors.addresses.score(member).filter(|tally| *tally > self.lapsed_up_to())
    }

    pub(super) fn has_had(&self, member: NetworkHash, tickets: u64) -> bool {
        self.live_tally(member).is_some_and(|tally| tally.tickets >= tickets)
    }

    pub(super) fn is_crowded(&self, origin: Origin, allowance: u64) -> bool {
        self.has_had(origin.address, allowance)
            || origin.block.is_some_and(|block| self.has_had(block, BLOCK_ALLOWANCE * allowance))
    }

    pub(super) fn count_ticket(&mut self, member: NetworkHash) {
        let first = Tally { lapses_at: second_of(self.now + COUNTED_FOR), tickets: 0 };
        let has_room = self.data.visitors.addresses.len() < self.rules.max_addresses();
        if let Some(tally) = self.live_tally(member).or(has_room.then_some(first)) {
            let tickets = (tally.tickets + 1).min(MOST_COUNTED);
            self.data.visitors.addresses.insert(member, Tally { tickets, ..tally });
        }
    }

    /// Returns whether there may be more to drop.
    pub(super) fn trim_addresses(&mut self) -> bool {
        let lapsed = self.data.visitors.addresses.up_to(self.lapsed_up_to(), TRIM);
        for member in &lapsed {
            self.data.visitors.addresses.remove(*member);
        }
        lapsed.len() == TRIM
    }

    pub fn check_network(&mut self, NetworkUse { id, network }: NetworkUse) -> bool {
        let visitors = &mut self.data.visitors;
        let Some(most) = self.rules.networks_per_pass.filter(|_| visitors.turns.contains_key(&id)) else {
            return true;
        };
        let mut networks = visitors.networks.get(&id).cloned().unwrap_or_default();
        let is_other =
            |(other, at): &(NetworkHash, Timestamp)| *other != network && *at > self.now - NETWORK_MEMORY;
        if networks.iter().filter(|seen| is_other(seen)).count() as u64 >= most {
            return false;
        }
        networks.retain(is_other);
        networks.push((network, self.now));
        visitors.networks.insert(id, networks);
        true
    }
}
