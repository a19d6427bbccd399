//! Taking questions and news to the store. The batches of a backlog travel together, so that a far
//! store costs them one round trip, and not one each.

use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};

use super::Room;
use super::turns::{Live, Record};
use super::view::View;
use crate::line::model::{LineId, Number, Rules};
use crate::line::store::{BATCH, Ending, Finish, Seen, Stored, TurnExtension};

/// A tick may have to wait in Redis while these run, so they are few.
const BATCHES_AT_ONCE: usize = 16;

impl Room {
    /// Takes the requests' questions to the store, for ever.
    pub async fn serve_questions(&self) {
        let store = &*self.store;
        let joins = self.joins.serve(|joins| async move {
            let joins = &joins;
            self.step(|view| async move { store.join(view.call(), joins).await }).await
        });
        let looks = self.looks.serve(|places| async move {
            let places = &places;
            self.step(|view| async move { store.look(view.call(), places).await }).await
        });
        let promotions = self.promotions.serve(|promotions| async move {
            let promotions = &promotions;
            self.step(|view| async move { store.promote_tickets(view.call(), promotions).await }).await
        });
        let network_uses = self.network_uses.serve(|network_uses| async move {
            let network_uses = &network_uses;
            self.step(|view| async move { store.check_networks(view.call(), network_uses).await }).await
        });
        let claims = self.claims.serve(|claims| async move {
            let claims = &claims;
            self.step(|view| async move { store.claim(view.call(), claims).await }).await
        });
        let checkouts = self.checkout_questions.serve(|checkouts| async move {
            let checkouts = &checkouts;
            self.step(|view| async move { store.checkout(view.call(), checkouts).await }).await
        });
        tokio::join!(joins, looks, promotions, network_uses, claims, checkouts);
    }

    /// Returns the answer to each batch.
    async fn in_batches<'a, Item, Answer, F>(
        &self,
        items: &'a [Item],
        step: impl Fn(Arc<View>, &'a [Item]) -> F + Copy,
    ) -> Stored<Vec<Answer>>
    where
        F: Future<Output = Stored<Answer>>,
    {
        let mut answers = Vec::new();
        for group in items.chunks(BATCH * BATCHES_AT_ONCE) {
            let mut steps = Vec::new();
            for batch in group.chunks(BATCH) {
                steps.push(self.step(move |view| step(view, batch)));
            }
            answers.extend(try_join_all(steps).await?);
        }
        Ok(answers)
    }

    pub async fn beats_waiting(&self) {
        self.outbox.has_beats.notified().await;
    }

    pub async fn send_beats(&self) -> Stored<()> {
        let (store, beats) = (&*self.store, self.outbox.take_beats());
        let mut outcome = Ok(());
        for group in beats.chunks(BATCH * BATCHES_AT_ONCE) {
            let send =
                |batch| self.step(move |view| async move { store.renew_leases(view.call(), batch).await });
            let results = join_all(group.chunks(BATCH).map(send)).await;
            // Over a poor link only some get through. If all were sent again, the backlog would only grow.
            for (batch, result) in group.chunks(BATCH).zip(results) {
                if result.is_err() {
                    self.outbox.return_beats(batch);
                    outcome = result;
                }
            }
        }
        outcome
    }

    pub async fn turn_news_waiting(&self) {
        self.outbox.has_turn_news.notified().await;
    }

    /// Sends one round of turns taken, extended and ended. Returns whether a backlog remains.
    pub async fn send_turns(&self) -> Stored<bool> {
        let _sending = self.outbox.sending.lock().await;
        let view = self.view.load_full();
        if let Some(outage) = &view.outage {
            return Err(outage.error());
        }
        let (store, round) = (&*self.store, self.outbox.next_round());
        self.in_batches(&round.extensions, |view, batch| async move {
            store.extend_turns(view.call(), batch).await
        })
        .await?;
        let counts = self
            .in_batches(&round.finishes, |view, batch| async move { store.finish(view.call(), batch).await })
            .await?;
        if let Some(sold) = counts.into_iter().max() {
            self.note_sold(view.seen, sold);
        }
        Ok(self.outbox.remove_sent(&round))
    }

    /// For a room that is closing. What the store does not take is logged.
    pub async fn send_everything(&self) {
        let turns = async {
            self.outbox.note_backlog();
            while self.outbox.has_backlog() {
                self.send_turns().await?;
            }
            Stored::Ok(())
        };
        if tokio::join!(turns, self.send_beats()).0.is_err() {
            self.outbox.abandon();
        }
    }

    /// The store has said that `sold` were sold. That may be ahead of the last tick, and a store
    /// that later counts fewer has lost sales.
    pub(super) fn note_sold(&self, seen_then: Seen, sold: u64) {
        let is_news = |seen: Seen| seen.reset_at == seen_then.reset_at && sold > seen.sold;
        if is_news(self.view.load().seen) {
            self.edit_view(|view| {
                if is_news(view.seen) {
                    view.seen.sold = sold;
                }
            });
        }
    }

    pub async fn renew_checkouts(&self) -> Stored<()> {
        let (store, held) = (&*self.store, self.checkouts.with_shop());
        let renewed =
            self.in_batches(&held, |view, batch| async move { store.checkout(view.call(), batch).await });
        renewed.await.map(drop)
    }

    /// Keeps an item reserved for as long as its sale may yet be reported, and a provisional turn in
    /// place for as long as its request is open.
    pub async fn reserve(&self) -> Stored<()> {
        let (store, now) = (&*self.store, self.now());
        let Rules { stock, max_active, .. } = self.view.load().rules;
        let mut visitors = Vec::new();
        if stock.is_some() {
            visitors.extend(self.open_requests.awaiting_shop(now));
            visitors.extend(self.outbox.buyers());
        }
        if stock.is_some() || max_active.is_some() {
            visitors.extend(self.open_requests.on_untaken_turns(now));
        }
        let reserved =
            self.in_batches(&visitors, |view, batch| async move { store.reserve(view.call(), batch).await });
        reserved.await.map(drop)
    }

    /// Tells a store that has lost data of every turn, buyer and revocation that this node remembers.
    pub(super) async fn restore_turns(&self) {
        let _sending = self.outbox.sending.lock().await;
        let (view, mut extensions, mut ends) = (self.view.load(), Vec::new(), Vec::new());
        // A user keeps one id, and so can have both an ended turn and a live one.
        for (id, Record { live, end, heard_at }) in self.turns.read().all() {
            if let Some(end) = end {
                let ending =
                    Ending { number: end.up_to, up_to: end.up_to, graced: end.graced, restored: true };
                ends.push(Finish { ending: Some(ending), ..Finish::of(id) });
            }
            if let Some(Live::Taken(taken_at)) = live {
                let until = view.rules.pass_end(taken_at, heard_at);
                let (line, number) = (LineId::ORDINARY, Number::at(taken_at));
                extensions.push(TurnExtension { id, line, number, taken_at, until, restored: true });
            }
        }
        ends.extend(self.barred.read().all());
        self.outbox.restore(extensions, ends);
    }
}
