//! News for the store that no request waits for. Turns and sales are kept here through an outage.

use std::collections::VecDeque;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Room;
use super::turns::Live;
use crate::queue::VisitorId;
use crate::store::{BATCH, Finish, Place, Stay, Stored};

/// A beat that finds no room is sent with the visitor's next poll.
const MAX_BEATS: usize = 100_000;
/// Of each kind. A stay that finds no room is sent again when its pass is next renewed.
const MAX_KEPT: usize = 1_000_000;

#[derive(Default)]
pub struct Outbox {
    beats: Mutex<Vec<Place>>,
    stays: Mutex<HashMap<VisitorId, Stay>>,
    finishes: Mutex<VecDeque<Finish>>,
    /// Held while sending, so that a stay is never overtaken by the end of its turn.
    sending: tokio::sync::Mutex<()>,
    pub filled: Notify,
}

impl Outbox {
    pub fn beat(&self, place: Place) -> bool {
        let mut beats = self.beats.lock();
        let fits = beats.len() < MAX_BEATS;
        if fits {
            beats.push(place);
        }
        fits
    }

    pub fn stay(&self, stay: Stay) {
        let mut stays = self.stays.lock();
        if stays.len() < MAX_KEPT {
            stays.insert(stay.id, stay);
        }
        self.filled.notify_one();
    }

    pub fn finish(&self, finish: Finish) {
        let mut finishes = self.finishes.lock();
        if finishes.len() < MAX_KEPT {
            finishes.push_back(finish);
        } else {
            log_unrecorded(&finish);
        }
        self.filled.notify_one();
    }

    /// For a node that must exit while its store is away.
    pub fn abandon(&self) {
        self.finishes.lock().drain(..).for_each(|finish| log_unrecorded(&finish));
    }
}

fn log_unrecorded(finish: &Finish) {
    if let Some(sale) = &finish.sale {
        let (visitor, items, user) = (finish.id.as_str(), sale.items, &sale.user);
        tracing::error!(visitor, items, ?user, "a sale could not be recorded in the store");
    }
}

impl Room {
    /// Sends turns taken, extended and ended. What fails stays for the next time.
    pub async fn flush_turns(&self) -> Stored<()> {
        let outbox = &self.outbox;
        let _sending = outbox.sending.lock().await;
        self.outage.check()?;
        // Later ones wait for the next round, in which their own stays go first.
        let mut finishes = outbox.finishes.lock().len();
        let stays: Vec<Stay> = outbox.stays.lock().values().copied().collect();
        for batch in stays.chunks(BATCH) {
            self.step(self.store.stay(self.view.load_full().call(), batch)).await?;
            let mut stays = outbox.stays.lock();
            for sent in batch {
                if stays.get(&sent.id) == Some(sent) {
                    stays.remove(&sent.id);
                }
            }
        }
        while finishes > 0 {
            let (view, count) = (self.view.load_full(), finishes.min(BATCH));
            let batch: Vec<Finish> = outbox.finishes.lock().iter().take(count).cloned().collect();
            let sold = self.step(self.store.finish(view.call(), &batch)).await?;
            self.note_sold(view.figures.reset_at, sold);
            let mut unsent = outbox.finishes.lock();
            let sent = count.min(unsent.len());
            unsent.drain(..sent);
            finishes -= count;
        }
        Ok(())
    }

    /// Beats that fail are dropped: after any outage every token reports again.
    pub async fn flush_beats(&self) -> Stored<()> {
        let beats = std::mem::take(&mut *self.outbox.beats.lock());
        for batch in beats.chunks(BATCH) {
            self.step(self.store.beat(self.view.load_full().call(), batch)).await?;
        }
        Ok(())
    }

    /// Tells a store that has lost data of every turn that this node remembers.
    pub fn reseed(&self) {
        let moment = self.moment();
        for (id, live, end) in self.turns.read().all() {
            if let Some(end) = end {
                self.outbox.finish(Finish { id, number: end.at, at: end.at, graced: end.graced, sale: None });
            } else if let Some(Live::Taken(taken_at)) = live {
                let until = moment.view.rules.pass_end(taken_at, moment.now);
                self.outbox.stay(Stay { id, number: taken_at, taken_at, until });
            }
        }
    }
}
