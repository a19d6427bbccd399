//! The loop that keeps a room current. Every node runs one for each room, and none is the leader.

mod survey;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use survey::Point;
use survey::Surveyor;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::queue::{Micros, SECOND, micros, poll};
use crate::room::{Room, View};
use crate::store::{Figures, Memory, StoreError, Stored, Tick};

pub const TICK: Duration = Duration::from_millis(100);
/// A client that ignores its renewals cannot make a node write more often than this.
const WRITE_PAUSE: Duration = Duration::from_millis(10);
/// A backlog is worked off in at most this many ticks in a row, so that surveys go on.
const MAX_TICKS_AT_ONCE: usize = 50;
const FORGET_EVERY: Micros = 5 * SECOND;

pub struct Scheduler {
    room: Arc<Room>,
    view: View,
    /// The last log event that this node has followed.
    cursor: Micros,
    surveyor: Surveyor,
    forgot_at: Micros,
}

/// The room is kept current until this is dropped.
pub type Running = AbortOnDropHandle<()>;

impl Scheduler {
    /// Tries the store once. If that fails the room starts in an outage, whose cause it can tell.
    pub async fn start(room: Arc<Room>) -> Running {
        let view = View::clone(&room.view.load());
        let mut scheduler =
            Self { room: room.clone(), view, cursor: 0, surveyor: Surveyor::default(), forgot_at: 0 };
        scheduler.advance().await;
        AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::join!(
                scheduler.run(),
                write(&room),
                serve_joins(&room),
                serve_looks(&room),
                serve_claims(&room)
            );
        }))
    }

    async fn run(mut self) {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            self.advance().await;
        }
    }

    async fn advance(&mut self) {
        self.publish();
        self.room.moment().keep_open_turns();
        let outcome = if self.room.outage.is_on() { self.reconnect().await } else { self.work().await };
        if let Err(error) = outcome {
            self.room.outage.begin(&self.room.name, &error, self.room.clock.now());
        }
    }

    fn publish(&mut self) {
        self.view.apply(self.room.settings.load_full());
        self.room.view.store(Arc::new(self.view.clone()));
    }

    async fn work(&mut self) -> Stored<()> {
        self.room.flush_beats().await?;
        for _ in 0..MAX_TICKS_AT_ONCE {
            if !self.tick().await? {
                break;
            }
        }
        if self.surveyor.is_due(self.room.clock.now()) {
            self.survey().await?;
        }
        let now = self.room.clock.now();
        if (now - self.forgot_at).abs() >= FORGET_EVERY {
            self.forgot_at = now;
            self.room.turns.write().forget_before(now - self.view.rules.turn_memory());
        }
        Ok(())
    }

    /// The outage ends only once this node has caught up, so that it honours no spent pass.
    async fn reconnect(&mut self) -> Stored<()> {
        self.room.store.connect().await?;
        if self.view.figures.known.born != 0 {
            self.recover().await?;
        }
        while self.tick().await? {}
        self.survey().await?;
        self.room.outage.end(&self.room.name, self.room.clock.now());
        self.room.outbox.filled.notify_one();
        Ok(())
    }

    async fn recover(&mut self) -> Stored<()> {
        let View { figures, rules, .. } = &self.view;
        // Whoever is in line polls within this time, and a short line sooner.
        let last_in_line = poll::Outlook::Position(figures.waiting);
        let wait = self.view.wait(figures.waiting, figures.now).map_or(last_in_line, poll::Outlook::Wait);
        let one_round =
            poll::interval(rules, wait, false, 0.0).max(poll::interval(rules, last_in_line, false, 0.0));
        let memory = Memory {
            reset_at: figures.reset_at,
            frontier: figures.frontier,
            sold: self.room.most_sold(figures),
            halted: figures.halted,
            overrides: figures.overrides.clone(),
            adjusted_at: figures.adjusted_at,
            rebuild_for: micros(one_round) + 2 * SECOND,
        };
        let recovered = self.room.store.recover(self.view.call(), &memory).await?;
        self.view.figures.known = recovered.known;
        if recovered.lost {
            tracing::warn!(
                room = self.room.name,
                "{}: rebuilding the line from tickets and passes",
                StoreError::Lost
            );
            self.room.reseed();
        }
        self.surveyor.resume(recovered.lost);
        Ok(())
    }

    /// Returns whether there is more to do at once.
    async fn tick(&mut self) -> Stored<bool> {
        let room = &*self.room;
        let (asked, busy, old_token) = (room.clock.now(), room.moment().busy(), room.old_token.lock().take());
        let tick = Tick { cursor: self.cursor, lifetime: room.lifetime.load(Relaxed), busy, old_token };
        let ticked = room.store.tick(self.view.call(), &tick).await.inspect_err(|_| {
            let mut pending = room.old_token.lock();
            *pending = old_token.or(*pending);
        })?;
        room.clock.follow(asked, ticked.figures.now);
        if let Some(last) = ticked.events.last() {
            self.cursor = last.0;
            let mut turns = room.turns.write();
            ticked.events.iter().for_each(|event| turns.follow(*event));
        }
        let more =
            ticked.more && !(room.outage.is_on() && ticked.events.len() < crate::store::EVENTS_PER_TICK);
        self.notice(&ticked.figures);
        self.view.figures = ticked.figures;
        self.publish();
        Ok(more)
    }

    fn notice(&self, new: &Figures) {
        let (room, old) = (self.room.name.as_str(), &self.view.figures);
        if new.reset_at > old.reset_at {
            self.room.turns.write().reset(new.reset_at);
        }
        if new.halted && !old.halted {
            tracing::error!(
                room,
                "the store has lost data, and perhaps sales, so the room is paused. Check what the shop has \
                 sold, correct `stock` with `ropeline set`, and then run `ropeline resume`"
            );
        }
        if new.overrides != old.overrides {
            tracing::info!(room, overrides = %new.overrides, "the overrides in force have changed");
        }
    }

    async fn survey(&mut self) -> Stored<()> {
        self.surveyor.survey(&self.room, &mut self.view).await?;
        self.publish();
        Ok(())
    }
}

async fn write(room: &Room) {
    loop {
        room.outbox.filled.notified().await;
        // A failure starts an outage, and the end of that wakes this loop again.
        let _ = room.flush_turns().await;
        sleep(WRITE_PAUSE).await;
    }
}

async fn serve_joins(room: &Room) {
    loop {
        let (joins, askers) = room.joins.next().await;
        askers.tell(room.step(room.store.join(room.view.load_full().call(), &joins)).await);
    }
}

async fn serve_looks(room: &Room) {
    loop {
        let (tickets, askers) = room.looks.next().await;
        askers.tell(room.step(room.store.look(room.view.load_full().call(), &tickets)).await);
    }
}

async fn serve_claims(room: &Room) {
    loop {
        let (claims, askers) = room.claims.next().await;
        askers.tell(room.step(room.store.claim(room.view.load_full().call(), &claims)).await);
    }
}
