//! The embedded store on a disk: through restarts, kills, and a disk that fills up.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Duration, sleep};

use super::comparison::{self, begin_seed};
use super::*;
use crate::line::clock::Clock;
use crate::line::model::{AttemptId, Id, MINUTE, Receipt};
use crate::line::store::memory::{Disk, MemoryStore, SimulatedDrive, Unopened};

/// Long enough for the disk to be tried again.
const RETRY: Duration = Duration::from_secs(2);

fn stock(items: u64) -> Rules {
    Rules { stock: Some(items), ..cap(1000) }
}

fn webhook(order: u32) -> Finish {
    Finish { sale: Some(Purchase::new(Receipt::of_order(&order.to_string()), 1)), ..Finish::of(id(order)) }
}

fn is_unwritable<T>(outcome: Stored<T>) -> bool {
    matches!(outcome, Err(StoreError::Unwritable(why)) if why.contains("no storage space"))
}

impl Subject {
    async fn on(drive: &SimulatedDrive, rules: Rules) -> Self {
        let mut subject = Self { rules, ..Self::memory() };
        subject.restart(drive).await;
        subject
    }

    /// A clean stop, unless the drive has been killed, and a start.
    async fn restart(&mut self, drive: &SimulatedDrive) {
        self.store = TestStore::memory();
        let disk = Arc::new(Disk::open(drive.medium()).await.unwrap());
        let store = MemoryStore::on_disk(Clock::stopped(), disk, "shop").await.unwrap();
        self.store = TestStore::Memory(store.into(), Box::default());
    }

    /// The node dies with its store, and so remembers nothing.
    async fn kill(&mut self, drive: &SimulatedDrive) {
        drive.kill();
        (self.seen, self.cursor) = (Seen::default(), None);
        self.restart(drive).await;
    }

    async fn claim(&self, visitor: u32, claim_id: &str) -> Stored<Claimed> {
        let number = Some(Number::at(self.now + SECOND));
        let claim = Claim { id: id(visitor), number, claim_id: claim_id.into(), user: None };
        Ok(self.store().claim(self.call(), &[claim]).await?.remove(0))
    }
}

#[tokio::test(start_paused = true)]
async fn random_steps_get_the_same_answers_with_restarts_between_them() {
    for seed in 0..12 {
        let (drive, mut restarts) = (SimulatedDrive::default(), StdRng::seed_from_u64(seed));
        let (mut steady, mut restarted) = (Subject::memory(), Subject::on(&drive, Rules::default()).await);
        let (mut steady_run, mut restarted_run) =
            (begin_seed(&mut steady, seed), begin_seed(&mut restarted, seed));
        for number in 0..comparison::STEPS {
            let expected = comparison::step(&mut steady, &mut steady_run.0, &mut steady_run.1).await;
            let answer = comparison::step(&mut restarted, &mut restarted_run.0, &mut restarted_run.1).await;
            assert_eq!(answer, expected, "seed {seed}, step {number}");
            if restarts.random_bool(0.05) {
                restarted.restart(&drive).await;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_that_it_was_stopped_counts_against_nobody() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, cap(1)).await;
    store.join(1).await;
    store.queue(2).await;
    store.restart(&drive).await;
    store.now += 20 * MINUTE;
    let figures = store.figures().await;
    assert_eq!((figures.active, figures.waiting, store.phase().await), (1, 1, Phase::Steady));
}

#[tokio::test(start_paused = true)]
async fn a_kill_frees_no_item_whose_pass_may_have_been_taken() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, Rules { absent_after: 60 * MINUTE, ..stock(2) }).await;
    store.join(1).await;
    store.rules.paused = true;
    store.queue(2).await;
    store.queue(3).await;
    store.rules.paused = false;
    assert_eq!(store.run(SECOND).await, [id(2)]);
    store.take(id(1)).await;
    store.take(id(2)).await;
    store.kill(&drive).await;
    assert_eq!(store.run(store.rules.idle_timeout).await, [id(2)], "only the log's old offer");
    assert_eq!((store.figures().await.active, store.phase().await), (2, Phase::Steady));
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_a_ticket_that_was_not_written_comes_back_before_any_newcomer() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, Rules { paused: true, ..stock(9) }).await;
    store.queue(1).await;
    store.now += 100 * MILLISECOND;
    let unwritten = store.queue(2).await;
    store.kill(&drive).await;
    // The machine's clock has been set back too.
    (store.now, store.rules.paused) = (START, false);
    assert_eq!((store.figures().await.waiting, store.phase().await), (1, Phase::Rebuilding));
    let survey = store.store().survey(store.call()).await.unwrap();
    assert!(!store.last_figures.recovery.may_have_lost(survey.at), "it would pass for one of the whole line");
    store.now += MILLISECOND;
    assert!(store.queue(3).await.number > unwritten.number);
    assert_eq!(store.run(3 * SECOND).await, []);
    store.look(unwritten).await;
    assert_eq!(store.run(3 * SECOND).await, [1, 2, 3].map(id));
}

#[tokio::test(start_paused = true)]
async fn a_kill_loses_no_lot_of_a_draw_and_nothing_that_is_a_second_old() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, Rules { opens_at: Some(START + MINUTE), ..cap(1) }).await;
    for visitor in 1..=3 {
        let join = Join { draw: Some(Score::drawn(visitor.into())), ..asks(visitor) };
        store.store().join(store.call(), &[join]).await.unwrap();
    }
    store.kill(&drive).await;
    assert_eq!(store.figures().await.waiting, 3);
    store.join(4).await;
    sleep(Duration::from_secs(1)).await;
    store.kill(&drive).await;
    assert_eq!(store.figures().await.waiting, 4);
}

#[tokio::test(start_paused = true)]
async fn a_kill_is_not_forgotten_in_a_run_that_never_opens_the_room() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, Rules { paused: true, ..cap(1) }).await;
    store.queue(1).await;
    store.kill(&drive).await;
    store.restart(&drive).await;
    assert_eq!(store.phase().await, Phase::Rebuilding);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_confirms_no_claim_and_the_room_goes_on_once_there_is_space() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, cap(9)).await;
    store.join(1).await;
    drive.set_full(true);
    assert!(is_unwritable(store.claim(1, "first").await));
    assert!(is_unwritable(store.claim(1, "second").await));
    assert!(
        is_unwritable(store.tick_with(Tick::default()).await) && is_unwritable(store.store().connect().await)
    );
    sleep(RETRY).await;
    assert!(matches!(Disk::open(drive.medium()).await, Err(Unopened::InUse)));

    drive.set_full(false);
    sleep(RETRY).await;
    let claimed = Ok(Claimed::Item { claim_id: "first".into(), sold: 1 });
    assert_eq!(store.claim(1, "third").await, claimed);
    store.kill(&drive).await;
    assert_eq!(store.claim(1, "fourth").await, claimed);
    assert_eq!(store.store().sales(&SaleId::default()).await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_step_tells_of_a_turn_whose_reservation_is_still_being_written() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, Rules { paused: true, ..stock(1) }).await;
    let ticket = [store.queue(1).await];
    store.rules.paused = false;
    drive.set_full(true);
    let (call, tick) = (store.call(), Tick::default());
    let (ticked, looked) = tokio::join!(store.store().tick(call, &tick), store.store().look(call, &ticket));
    assert!(is_unwritable(ticked) && is_unwritable(looked));
}

#[tokio::test(start_paused = true)]
async fn a_plain_line_moves_without_its_disk_and_is_written_later() {
    let drive = SimulatedDrive::default();
    drive.set_full(true);
    let mut store = Subject::on(&drive, cap(1)).await;
    store.join(1).await;
    store.queue(2).await;
    store.queue(3).await;
    store
        .store()
        .finish(store.call(), &[Finish { ending: Some(ending(START + SECOND)), ..webhook(1) }])
        .await
        .unwrap();
    assert_eq!(store.run(SECOND).await, [id(2)]);
    sleep(RETRY).await;
    drive.set_full(false);
    sleep(RETRY).await;
    store.kill(&drive).await;
    let figures = store.figures().await;
    assert_eq!((figures.active, figures.waiting, figures.sold), (1, 1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_room_with_stock_that_starts_on_a_full_disk_holds_until_there_is_space() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, stock(1)).await;
    store.join(1).await;
    drive.set_full(true);
    store.restart(&drive).await;
    assert!(is_unwritable(store.store().join(store.call(), &[asks(2)]).await));
    drive.set_full(false);
    sleep(RETRY).await;
    assert!(matches!(store.join(2).await, Standing::Waiting { position: 1, .. }));
}

#[tokio::test(start_paused = true)]
async fn sales_are_paged_from_the_disk_and_kept_by_a_removal_but_not_by_a_reset() {
    let drive = SimulatedDrive::default();
    let mut store = Subject::on(&drive, cap(1)).await;
    store.store().finish(store.call(), &Vec::from_iter((0..300).map(webhook))).await.unwrap();
    assert_eq!(store.store().erase(false).await, Ok(300));
    store.restart(&drive).await;
    let first = store.store().sales(&SaleId::default()).await.unwrap();
    let rest = store.store().sales(&first[BATCH - 1].id.parse().unwrap()).await.unwrap();
    let buyers = first.iter().chain(&rest).map(|sale| sale.visitor.clone());
    assert!(buyers.eq((0..300).map(|buyer| id(buyer).to_string())));
    store.store().reset(store.call(), &AttemptId(Id::from_bits(1))).await.unwrap();
    assert_eq!(store.store().sales(&SaleId::default()).await, Ok(Vec::new()));
}

#[tokio::test(start_paused = true)]
async fn the_file_stops_growing_while_a_line_only_renews_its_tickets() {
    let drive = SimulatedDrive::default();
    let (mut store, mut tickets) = (Subject::on(&drive, Rules { paused: true, ..cap(1) }).await, Vec::new());
    for visitor in 0..1000 {
        tickets.push(store.queue(visitor).await);
    }
    for _ in 0..200 {
        store.now += 100 * MILLISECOND;
        store.store().renew_leases(store.call(), &tickets).await.unwrap();
        sleep(Duration::from_secs(1)).await;
    }
    // Without compaction the logs alone would hold 7 MB.
    assert!(drive.len() < 3 << 20, "{}", drive.len());
    store.restart(&drive).await;
    assert_eq!(store.figures().await.waiting, 1000);
}
