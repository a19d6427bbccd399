//! Notices what may have left a hole in a journal, so that the report can say where.

use std::collections::HashMap;

use super::record::Journal;
use super::timeline::{Cause, Interruption};
use crate::line::model::counts::Count;
use crate::line::model::{NodeId, SECOND, Timestamp};
use crate::line::room::{Interval, Room};
use crate::line::store::Replica;
use crate::line::store::tuning::NODE_TIMEOUT;

#[derive(Default)]
pub struct Watch {
    /// The room's last outage and loss, once they have been noted.
    outage: Option<Interval>,
    loss: Option<Interval>,
    reporters: HashMap<NodeId, Reporter>,
}

/// A node that has lately reported on the room.
struct Reporter {
    listed_at: Timestamp,
    /// By then it is off the roster, if it has died.
    look_at: Timestamp,
}

impl Watch {
    pub fn has_reporters(&self) -> bool {
        !self.reporters.is_empty()
    }

    pub fn note_reporters(&mut self, room: &Room) {
        let now = room.now();
        for node in room.snapshot().view.reporters.iter() {
            self.reporters.insert(*node, Reporter { listed_at: now, look_at: now + NODE_TIMEOUT + SECOND });
        }
    }

    pub fn follow(&mut self, journal: &mut Replica<Journal>, room: &Room) {
        let view = &room.snapshot().view;
        let mut found = self.lost_nodes(journal.get(), room);
        for (cause, noted, last) in [
            (Cause::Outage, &mut self.outage, view.last_outage),
            (Cause::DataLoss, &mut self.loss, view.last_loss),
        ] {
            if std::mem::replace(noted, last) != last {
                found.extend(last.map(|Interval { from, until }| Interruption {
                    from: Some(from),
                    until,
                    cause,
                }));
            }
        }
        // A room that nobody has visited had nothing to lose.
        if journal.get().has_begun() || view.counts.time(Count::Since).is_some() {
            found.into_iter().for_each(|interruption| note(journal, interruption));
        }
        if let Some(loss) = loss_that_no_node_remembers(journal.get(), room) {
            note(journal, loss);
        }
    }

    /// A node that was at work, is off the roster, and did not say that it was stopping, has died.
    fn lost_nodes(&mut self, journal: &Journal, room: &Room) -> Vec<Interruption> {
        let now = room.now();
        if room.snapshot().view.outage.is_some() {
            // The roster stands still meanwhile.
            self.reporters.values_mut().for_each(|reporter| reporter.look_at = now + NODE_TIMEOUT + SECOND);
        }
        let silent = self.reporters.extract_if(|_, reporter| reporter.look_at <= now);
        let dead = silent.filter(|(node, _)| !room.fleet().lists(node) && !journal.has_stopped(*node));
        // A node is listed for a while after its last report.
        let last_moments = |(_, Reporter { listed_at, .. })| Interruption {
            from: Some(listed_at - NODE_TIMEOUT - SECOND),
            until: listed_at + SECOND,
            cause: Cause::NodeLost,
        };
        dead.map(last_moments).collect()
    }

    /// With the embedded store there is no other node to see one die.
    pub fn notice_restart(journal: &mut Replica<Journal>, room: &Room) {
        let latest = journal.get().latest;
        let has_died = |node| node != room.fleet().node() && !journal.get().has_stopped(node);
        if !room.snapshot().view.settings.shared
            && journal.get().has_begun()
            && latest.by.is_some_and(has_died)
        {
            note(journal, Interruption { from: Some(latest.at), until: room.now(), cause: Cause::NodeLost });
        }
    }
}

/// Visitors' tokens have shown that there was an earlier line.
fn loss_that_no_node_remembers(journal: &Journal, room: &Room) -> Option<Interruption> {
    let view = &room.snapshot().view;
    let born =
        view.born().filter(|_| view.settings.shared && view.figures.recovery.has_begun_rebuilding())?;
    let is_it = |known: &Interruption| known.cause == Cause::DataLoss && known.until >= born - NODE_TIMEOUT;
    let is_known = journal.timeline.interruptions.iter().any(is_it);
    (!is_known).then_some(Interruption { from: None, until: born, cause: Cause::DataLoss })
}

fn note(journal: &mut Replica<Journal>, interruption: Interruption) {
    let is_of_this_sale = journal.get().after.is_none_or(|after| interruption.until > after.time());
    let mut timeline = journal.get().timeline.clone();
    timeline.interrupt(interruption);
    if is_of_this_sale && timeline != journal.get().timeline {
        journal.edit().timeline = timeline;
    }
}
