//! Turns, as the shop can make them out from its requests.

use std::collections::BTreeMap;

use crate::simulation::sales::ledger::Ledger;
use crate::simulation::sales::time::Period;

pub struct Turn<'a> {
    pub stay: usize,
    /// From its first request until its last arrived. It truly lasted longer.
    pub period: Period,
    pub room: &'a str,
    pub lane: Option<&'a str>,
    /// None if it may have begun before a reset, or after.
    pub sale: Option<usize>,
    /// It may have begun in a dry run.
    pub is_rehearsed: bool,
}

impl Turn<'_> {
    /// The rate and the cap applied to it.
    pub fn is_limited(&self) -> bool {
        self.lane != Some("staff") && !self.is_rehearsed && self.sale.is_some()
    }
}

/// In the order in which they began.
pub fn turns(ledger: &Ledger) -> Vec<Turn<'_>> {
    let (mut turns, mut latest) = (Vec::<Turn>::new(), BTreeMap::<_, usize>::new());
    for request in ledger.requests.iter().filter(|request| !request.path.contains("/thanks/")) {
        let Some(room) = request.room.as_deref() else { continue };
        let (at, key) = (request.period.from, (request.stay, room, &request.visitor));
        // A user keeps their id from one turn to the next.
        let goes_on = |turn: &&mut Turn| at - turn.period.until < ledger.plan.room.idle_timeout;
        if let Some(turn) = latest.get(&key).and_then(|index| turns.get_mut(*index)).filter(goes_on) {
            turn.period.until = at;
            continue;
        }
        let is_return = latest.insert(key, turns.len()).is_some();
        let stay = &ledger.stays[request.stay];
        let given = Period::new(stay.last_waited_at().min(at), at);
        turns.push(Turn {
            stay: request.stay,
            period: Period::at(at),
            room,
            lane: request.lane.as_deref(),
            // Whether the old turn had lapsed, the shop cannot tell.
            sale: ledger.sale_in(given).filter(|_| !is_return),
            is_rehearsed: ledger.settings_in(given).any(|settings| settings.observe),
        });
    }
    turns
}
