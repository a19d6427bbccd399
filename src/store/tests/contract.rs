//! What every store must do.

use super::*;
use crate::queue::{Early, MINUTE};

macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod embedded { $(#[tokio::test] async fn $test() { super::$test(super::Subject::memory()).await })* }
        mod redis { $(#[tokio::test] async fn $test() { super::$test(super::Subject::redis().await).await })* }
    };
}

on_both_stores! {
    a_quiet_room_admits_its_burst_and_then_queues,
    a_hundred_joins_in_one_instant_get_distinct_places_in_order,
    even_pace_spreads_the_rate_and_batches_do_not,
    a_pause_or_a_stall_is_not_made_up,
    the_absent_are_skipped_and_come_back_to_their_old_place,
    a_ticket_is_offered_three_turns_at_most,
    a_taken_turn_ends_when_idle_and_spends_its_ticket,
    an_item_stays_reserved_while_its_request_is_in_flight,
    a_repeated_sale_or_claim_is_recorded_once,
    a_draw_is_ordered_by_score_and_ahead_of_later_arrivals,
    a_stock_room_that_loses_its_data_halts_and_remembers_its_count,
    a_reset_voids_tickets_and_forgets_sales,
    hopeless_joins_are_turned_away,
}

fn rate(admit: u64, every: Micros) -> Rules {
    Rules { admit: Some(admit), every: Some(every), ..Rules::default() }
}

fn cap(max_active: u64) -> Rules {
    Rules { max_active: Some(max_active), ..Rules::default() }
}

fn sale(visitor: u32, at: Micros) -> Finish {
    Finish {
        id: id(visitor),
        number: at,
        at,
        graced: true,
        sale: Some(Purchase { receipt: id(visitor), items: 1, user: None }),
    }
}

/// Lets newcomers in until there is a line.
async fn fill(store: &Subject) {
    for visitor in 10_000.. {
        let once = Join { id: id(visitor), draw: None, entry: Entry::Once };
        if store.store().join(store.call(), &[once]).await.unwrap() == [Standing::Full] {
            break;
        }
    }
}

async fn a_quiet_room_admits_its_burst_and_then_queues(mut store: Subject) {
    store.rules = rate(30, 10 * SECOND);
    for visitor in 0..3 {
        assert!(matches!(store.join(visitor).await, Standing::Turn(Turn { score: None, .. })));
    }
    assert!(matches!(store.join(3).await, Standing::Waiting(_, _, 1)));
    store.now += 900 * MILLISECOND;
    assert!(matches!(store.join(4).await, Standing::Waiting(_, _, 2)), "a newcomer passed the line");
}

async fn a_hundred_joins_in_one_instant_get_distinct_places_in_order(mut store: Subject) {
    store.rules = Rules { paused: true, ..cap(1) };
    let joins: Vec<Join> =
        (0..100).chain([40]).map(|visitor| Join { id: id(visitor), draw: None, entry: Entry::Ask }).collect();
    let standings = store.store().join(store.call(), &joins).await.unwrap();
    for (visitor, standing) in (0..100).chain([40]).zip(standings) {
        assert!(
            matches!(standing, Standing::Waiting(_, score, position) if (score, position) == (START + visitor, visitor as u64 + 1))
        );
    }
}

async fn even_pace_spreads_the_rate_and_batches_do_not(mut store: Subject) {
    for (batch, expected) in [(false, [2, 2, 2, 2, 2, 2]), (true, [0, 0, 0, 0, 10, 0])] {
        store.rules = Rules { batch, ..rate(10, 5 * SECOND) };
        store.store().reset(store.call(), &id(batch.into())).await.unwrap();
        store.run(6 * SECOND).await;
        fill(&store).await;
        for visitor in 0..30 {
            store.queue(visitor).await;
        }
        store.run(100 * MILLISECOND).await;
        for offers in expected {
            assert_eq!(store.run(SECOND).await.len(), offers, "batch: {batch}");
        }
    }
}

async fn a_pause_or_a_stall_is_not_made_up(mut store: Subject) {
    store.rules = Rules { paused: true, ..rate(5, SECOND) };
    for visitor in 0..100 {
        store.queue(visitor).await;
    }
    assert_eq!(store.run(10 * SECOND).await, []);
    store.rules.paused = false;
    assert!(store.run(SECOND).await.len() <= 10);
    store.now += 10 * MINUTE;
    assert!(
        (4..=5).contains(&store.run(SECOND).await.len()),
        "the outage counted as absence, or earned turns"
    );
}

async fn the_absent_are_skipped_and_come_back_to_their_old_place(mut store: Subject) {
    store.rules = Rules { paused: true, absent_after: 2 * SECOND, ..cap(1) };
    let (sleeper, second, third) = (store.queue(1).await, store.queue(2).await, store.queue(3).await);
    for _ in 0..3 {
        store.run(SECOND).await;
        store.store().beat(store.call(), &[second, third]).await.unwrap();
    }
    assert_eq!(store.figures().await.waiting, 2);
    store.rules.paused = false;
    assert_eq!(store.run(SECOND).await, [id(2)]);
    assert!(matches!(store.look(sleeper).await, Standing::Waiting(_, _, 1)));
    assert!(matches!(store.look(third).await, Standing::Waiting(_, _, 2)));
}

async fn a_ticket_is_offered_three_turns_at_most(mut store: Subject) {
    store.rules = Rules { paused: true, hold_turn: SECOND, ..cap(1) };
    let ticket = store.queue(1).await;
    store.rules.paused = false;
    for _ in 0..3 {
        assert!(matches!(store.look(ticket).await, Standing::Waiting(_, _, 1)));
        assert_eq!(store.run(2 * SECOND).await, [id(1)]);
    }
    assert_eq!(store.look(ticket).await, Standing::Done);
}

async fn a_taken_turn_ends_when_idle_and_spends_its_ticket(mut store: Subject) {
    store.rules = Rules { paused: true, idle_timeout: 2 * SECOND, ..cap(1) };
    let (first, _) = (store.queue(1).await, store.queue(2).await);
    store.rules.paused = false;
    assert_eq!(store.run(SECOND).await, [id(1)]);
    for _ in 0..4 {
        store.take(id(1)).await;
        assert_eq!(store.run(SECOND).await, []);
    }
    assert_eq!(store.run(2 * SECOND).await, [id(2)]);
    store.store().beat(store.call(), &[first]).await.unwrap();
    assert_eq!((store.look(first).await, store.figures().await.waiting), (Standing::Done, 0));
}

async fn an_item_stays_reserved_while_its_request_is_in_flight(mut store: Subject) {
    store.rules = Rules { stock: Some(1), max_session: Some(SECOND), ..cap(10) };
    store.join(1).await;
    store.take(id(1)).await;
    store.queue(2).await;
    for _ in 0..50 {
        store.now += 100 * MILLISECOND;
        assert_eq!(
            store.tick_with(Tick { busy: vec![id(1)], ..Tick::default() }).await.unwrap().figures.waiting,
            1
        );
    }
    assert_eq!(store.run(2 * SECOND).await, [id(2)]);
}

async fn a_repeated_sale_or_claim_is_recorded_once(mut store: Subject) {
    store.rules = Rules { stock: Some(2), identity: true, ..cap(10) };
    store.join(1).await;
    store.join(2).await;
    store.now += SECOND;
    for attempt in ["first", "second"] {
        store.store().finish(store.call(), &[sale(1, store.now)]).await.unwrap();
        let claim =
            Claim {
                id: id(2), number: store.now, claim_id: attempt.into(), user: Some("김\"민수\"".into())
            };
        assert_eq!(
            store.store().claim(store.call(), &[claim]).await.unwrap(),
            [Claimed::Item { claim_id: "first".into(), sold: 2 }]
        );
    }
    let sales = store.store().sales(store.call(), &SaleId::default()).await.unwrap();
    assert_eq!(sales.iter().map(|sale| sale.user.as_deref()).collect::<Vec<_>>(), [None, Some("김\"민수\"")]);
    assert_eq!(store.store().sales(store.call(), &sales[0].id.parse().unwrap()).await.unwrap(), sales[1..]);
    assert_eq!((store.join(1).await, store.join(3).await), (Standing::Done, Standing::SoldOut));
}

async fn a_draw_is_ordered_by_score_and_ahead_of_later_arrivals(mut store: Subject) {
    store.rules = Rules { opens_at: Some(START + SECOND), early: Early::Lottery, ..cap(10) };
    let join = |visitor, draw| Join { id: id(visitor), draw: Some(draw), entry: Entry::Ask };
    store.store().join(store.call(), &[join(1, 300), join(2, 100), join(3, 200), join(1, 1)]).await.unwrap();
    assert_eq!(store.run(900 * MILLISECOND).await, []);
    store.now += 100 * MILLISECOND;
    store.store().join(store.call(), &[join(4, 50)]).await.unwrap();
    assert_eq!(store.run(SECOND).await, [2, 3, 1, 4].map(id));
}

async fn a_stock_room_that_loses_its_data_halts_and_remembers_its_count(mut store: Subject) {
    store.rules = Rules { stock: Some(5), ..cap(10) };
    store.store().finish(store.call(), &[sale(1, START), sale(2, START)]).await.unwrap();
    store.run(SECOND).await;
    store.wipe();
    assert_eq!(store.tick_with(Tick::default()).await, Err(StoreError::Lost));
    store.known =
        store.store().recover(store.call(), &Memory { sold: 2, ..Memory::default() }).await.unwrap().known;
    store.queue(3).await;
    assert_eq!(store.run(5 * SECOND).await, []);
    assert!(matches!(store.figures().await, Figures { halted: true, sold: 2, .. }));
    let resume = Change { set: Overrides { paused: Some(false), ..Overrides::default() }, unset: Vec::new() };
    store.store().adjust(store.call(), &resume).await.unwrap();
    assert_eq!(store.run(SECOND).await, [id(3)]);
}

async fn a_reset_voids_tickets_and_forgets_sales(mut store: Subject) {
    store.rules = Rules { paused: true, stock: Some(5), ..cap(1) };
    let old = store.queue(1).await;
    store.store().finish(store.call(), &[sale(2, START)]).await.unwrap();
    store.store().reset(store.call(), &id(7)).await.unwrap();
    let new = store.queue(3).await;
    store.store().reset(store.call(), &id(7)).await.unwrap();
    assert_eq!(store.look(old).await, Standing::Done);
    assert!(
        matches!(store.look(new).await, Standing::Waiting(_, _, 1)),
        "a repeat of the reset emptied the room again"
    );
    assert_eq!(
        (store.figures().await.sold, store.store().sales(store.call(), &SaleId::default()).await.unwrap()),
        (0, vec![])
    );
}

async fn hopeless_joins_are_turned_away(mut store: Subject) {
    store.rules = Rules { paused: true, stock: Some(2), waiting_per_item: Some(3), ..cap(1) };
    for visitor in 0..6 {
        store.queue(visitor).await;
    }
    assert_eq!(store.join(6).await, Standing::Full);
}

#[tokio::test]
async fn once_everyone_has_gone_redis_keeps_only_sales_and_figures() {
    let mut store = Subject::redis().await;
    let brief = Rules {
        absent_after: SECOND,
        hold_turn: SECOND,
        keep_place: SECOND,
        idle_timeout: SECOND,
        done_grace: 0,
        ..cap(300)
    };
    store.rules = Rules { identity: true, stock: Some(1000), ..brief };
    for visitor in 0..600 {
        store.join(visitor).await;
        if visitor < 250 {
            store.take(id(visitor)).await;
        }
    }
    store.store().finish(store.call(), &[sale(1, store.now)]).await.unwrap();
    store.run(20 * SECOND).await;
    let Kind::Redis(_, server) = &store.kind else { unreachable!() };
    let mut keys: Vec<String> =
        server.cli("KEYS *").lines().map(|key| key.replace("test:{shop}:", "")).collect();
    keys.sort();
    assert_eq!(keys, ["buyers", "log", "receipts", "sales", "state"]);
    assert_eq!(server.cli("XLEN test:{shop}:log"), "0");
}
