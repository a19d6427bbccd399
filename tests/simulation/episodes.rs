//! Single turns of events that a random crowd seldom meets, each played by hand.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::plan::{Plan, Weather};
use super::world::World;
use super::{START, sleep};
use crate::gate::answer::poll_after;
use crate::line::model::recovery::Phase;
use crate::line::model::{
    Change, LineId, MILLISECOND, MINUTE, Overrides, Receipt, Rules, SECOND, Score, Span, VisitorId,
};
use crate::line::room::{Limit, Newcomer, OpenRequest, Outcome, Purpose, Room, State};
use crate::line::store::Purchase;
use crate::line::token::Token;

async fn world(rules: Rules) -> Arc<World> {
    world_at(2 * MILLISECOND, rules).await
}

/// It trickles, and no reply is lost.
async fn world_at(round_trip: Span, rules: Rules) -> Arc<World> {
    let plan = Plan { rules, round_trip, ..Plan::random(0, Weather::OneNode) };
    World::start(&plan, plan.settings()).await
}

fn one_every(every: Span) -> Rules {
    Rules { admit: Some(1), every: Some(every), ..Rules::default() }
}

fn cap(max_active: u64) -> Rules {
    Rules { max_active: Some(max_active), ..Rules::default() }
}

fn newcomer(number: u32) -> Newcomer {
    Newcomer::asking(VisitorId::from_bits(number.into()))
}

async fn join(node: &Room, number: u32) -> Token {
    node.arrivals.join(newcomer(number)).await.token.unwrap()
}

/// Everyone joins at once, in order.
async fn line(node: &Room, numbers: std::ops::Range<u32>) -> Vec<Token> {
    futures_util::future::join_all(numbers.map(|number| join(node, number))).await
}

async fn enter(node: &Room, token: &Token) -> Token {
    let outcome = node.visits.visit(token, Purpose::Enter).await;
    assert_eq!(outcome.state, State::Admitted);
    outcome.token.unwrap()
}

async fn poll(node: &Room, token: &Token) -> State {
    node.visits.visit(token, Purpose::Poll).await.state
}

async fn until_admitted(node: &Room, token: &Token) {
    while poll(node, token).await != State::Admitted {
        assert!(node.now() < START + 5 * MINUTE, "the turn never came");
        sleep(SECOND / 2).await;
    }
}

/// Returns once every node has noticed.
async fn take_store_down(world: &World) {
    world.server.set_down(true);
    sleep(2 * SECOND).await;
    assert!(world.nodes.iter().all(|node| node.snapshot().view.phase() == Phase::Down));
}

fn calls(world: &World) -> u64 {
    world.links.iter().map(|link| link.calls.load(Relaxed)).sum()
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_a_ticket_is_called_for_less_time_than_a_turn_takes() {
    let world = world(one_every(10 * SECOND)).await;
    let [a, b, c] = &world.nodes[..] else { unreachable!() };
    let tokens = line(a, 0..4).await;
    let pass = enter(a, &tokens[0]).await;
    sleep(5 * SECOND).await;
    a.sales.finish(&pass, None);
    sleep(2 * SECOND).await;
    take_store_down(&world).await;

    until_admitted(a, &tokens[1]).await;
    let pass = enter(a, &tokens[1]).await;
    assert_eq!(poll(b, &tokens[1]).await, State::Admitted, "a second tab shares the turn");
    sleep(6 * SECOND).await;
    b.sales.finish(&pass, None);
    assert_eq!([poll(a, &tokens[1]).await, poll(c, &tokens[1]).await], [State::Waiting; 2]);

    // The second in line sleeps through the call, and is first when the store is back.
    until_admitted(c, &tokens[3]).await;
    assert_eq!(poll(c, &tokens[2]).await, State::Waiting);
    enter(c, &tokens[3]).await;
    world.server.set_down(false);
    until_admitted(c, &tokens[2]).await;
    assert_eq!(poll(c, &tokens[1]).await, State::Done);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_sees_the_line_go_on_without_it_admits_nobody_by_itself() {
    let world = world(one_every(10 * SECOND)).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    world.links[1].is_cut.store(true, Relaxed);
    sleep(20 * SECOND).await;
    assert!(b.arrivals.is_quiet());
    let tokens = line(a, 0..3).await;
    assert_eq!(poll(b, &tokens[2]).await, State::Waiting);
    assert_eq!(b.arrivals.join(newcomer(9)).await.state, State::Waiting);
    enter(b, &tokens[0]).await;
    until_admitted(a, &tokens[1]).await;
}

#[tokio::test(start_paused = true)]
async fn a_node_that_was_cut_off_is_not_trusted_again_in_an_outage_for_all() {
    let world = world(one_every(MINUTE)).await;
    line(&world.nodes[0], 0..3).await;
    sleep(2 * SECOND).await;
    for is_cut in [true, false] {
        world.links[1].is_cut.store(is_cut, Relaxed);
        sleep(4 * SECOND).await;
    }
    take_store_down(&world).await;
    sleep(20 * SECOND).await;
    assert_eq!(world.fleets.each_ref().map(|fleet| fleet.is_cut_off()), [false, true, false]);

    world.server.set_down(false);
    sleep(12 * SECOND).await;
    assert!(!world.fleets[1].is_cut_off());
}

#[tokio::test(start_paused = true)]
async fn an_old_ticket_is_not_given_a_turn_whose_end_has_yet_to_be_reported() {
    let world = world(one_every(10 * SECOND)).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let ticket = line(a, 0..2).await.remove(1);
    sleep(2 * SECOND).await;
    take_store_down(&world).await;
    until_admitted(a, &ticket).await;
    b.sales.finish(&enter(a, &ticket).await, None);

    world.links[1].is_cut.store(true, Relaxed);
    world.server.set_down(false);
    while a.snapshot().view.phase() == Phase::Down {
        sleep(100 * MILLISECOND).await;
    }
    sleep(200 * MILLISECOND).await;
    assert_eq!(poll(a, &ticket).await, State::Waiting);
    world.links[1].is_cut.store(false, Relaxed);
    sleep(3 * SECOND).await;
    assert_eq!(poll(a, &ticket).await, State::Done);
}

#[tokio::test(start_paused = true)]
async fn a_ticket_from_an_outage_keeps_its_position_through_a_later_loss() {
    let world = world(one_every(10 * SECOND)).await;
    let node = &world.nodes[0];
    line(node, 0..10).await;
    sleep(2 * SECOND).await;
    take_store_down(&world).await;
    let ticket = join(node, 10).await;
    world.server.set_down(false);
    sleep(4 * SECOND).await;
    let placed = node.visits.visit(&ticket, Purpose::Poll).await;
    assert!(placed.position.is_some());

    world.server.store.wipe();
    sleep(2 * SECOND).await;
    assert_eq!(node.snapshot().view.phase(), Phase::Rebuilding);
    let after_loss = node.visits.visit(&placed.token.unwrap(), Purpose::Poll).await;
    assert_eq!(after_loss.position, placed.position);
}

#[tokio::test(start_paused = true)]
async fn a_lot_that_was_drawn_in_an_outage_wins_with_no_further_poll() {
    let world = world(Rules { opens_at: Some(START + 10 * SECOND), ..cap(1) }).await;
    let node = &world.nodes[0];
    let with_lot = async |number, lot| {
        let entrant = Newcomer { draw: Some(Score::drawn(lot)), ..newcomer(number) };
        node.arrivals.join(entrant).await.token.unwrap()
    };
    let loser = with_lot(0, u64::MAX).await;
    take_store_down(&world).await;
    let winner = with_lot(1, 0).await;
    world.server.set_down(false);
    sleep(10 * SECOND).await;
    assert_eq!([poll(node, &loser).await, poll(node, &winner).await], [State::Waiting, State::Admitted]);
}

#[tokio::test(start_paused = true)]
async fn the_last_lane_does_not_pass_a_newcomer_who_is_held_back_after_a_loss() {
    let world = world(Rules { lines: vec![LineId::ORDINARY, LineId::LAST], ..cap(1) }).await;
    let node = &world.nodes[0];
    let pass = enter(node, &join(node, 0).await).await;
    let last = node.arrivals.join(Newcomer { line: LineId::LAST, ..newcomer(1) }).await.token.unwrap();
    sleep(2 * SECOND).await;
    world.server.store.wipe();
    sleep(SECOND).await;
    let ordinary = join(node, 2).await;
    node.sales.finish(&pass, None);
    while poll(node, &ordinary).await != State::Admitted {
        assert_eq!(poll(node, &last).await, State::Waiting);
        sleep(SECOND / 4).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_with_old_positions_does_not_send_the_front_of_the_line_away_for_long() {
    let world = world(Rules { absent_after: 10 * MINUTE, ..one_every(SECOND) }).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let ticket = line(a, 0..300).await.remove(250);
    sleep(5 * SECOND).await;
    world.links[1].is_cut.store(true, Relaxed);
    sleep(5 * SECOND).await;
    poll(b, &join(a, 300).await).await;

    sleep(START + 160 * SECOND - a.now()).await;
    let near_the_front = a.visits.visit(&ticket, Purpose::Enter).await;
    let outcome = b.visits.visit(&near_the_front.token.unwrap(), Purpose::Poll).await;
    assert!(outcome.position > Some(200), "the test needs an old position: {:?}", outcome.position);
    assert!(poll_after(&b.snapshot(), &outcome, 0.0) <= Some(10.0));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_never_gets_its_news_through_does_not_hold_up_the_end_of_an_outage() {
    let world = world(one_every(SECOND)).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let tokens = line(a, 0..50).await;
    let pass = enter(b, &tokens[0]).await;
    take_store_down(&world).await;
    b.sales.finish(&pass, None);
    world.links[1].is_poor.store(true, Relaxed);
    world.server.set_down(false);
    sleep(6 * SECOND).await;
    assert_eq!(a.snapshot().view.phase(), Phase::Steady);
}

#[tokio::test(start_paused = true)]
async fn over_a_poor_link_each_sign_of_life_arrives_once() {
    let world = world(one_every(MINUTE)).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let tokens = line(a, 0..1200).await;
    sleep(5 * SECOND).await;
    world.links[1].is_poor.store(true, Relaxed);
    for token in &tokens[200..] {
        poll(b, token).await;
    }
    sleep(10 * SECOND).await;
    assert_eq!(world.links[1].beats_delivered.load(Relaxed), 1000);
}

#[tokio::test(start_paused = true)]
async fn a_turn_taken_on_a_node_that_is_cut_off_is_reported_by_the_next() {
    let world = world(Rules { hold_turn: 10 * SECOND, ..cap(1) }).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let tokens = line(a, 0..2).await;
    world.links[1].is_cut.store(true, Relaxed);
    sleep(2 * SECOND).await;
    let pass = enter(b, &tokens[0]).await;
    sleep(SECOND).await;
    assert!(!b.visits.visit(&pass, Purpose::Enter).await.issued);
    enter(a, &pass).await;
    sleep(20 * SECOND).await;
    assert_eq!(poll(a, &tokens[1]).await, State::Waiting);
}

#[tokio::test(start_paused = true)]
async fn a_spent_ticket_that_no_node_remembers_neither_trickles_in_nor_is_renewed() {
    let brief =
        Rules { idle_timeout: SECOND, hold_turn: 2 * SECOND, done_grace: SECOND, ..one_every(SECOND) };
    let world = world(brief).await;
    let node = &world.nodes[0];
    let ticket = line(node, 0..2).await.remove(1);
    until_admitted(node, &ticket).await;
    node.sales.finish(&enter(node, &ticket).await, None);
    sleep(20 * SECOND).await;
    join(node, 5).await;
    sleep(SECOND).await;
    take_store_down(&world).await;
    for _ in 0..10 {
        let outcome = node.visits.visit(&ticket, Purpose::Poll).await;
        assert_eq!((outcome.state, outcome.issued), (State::Waiting, false));
        sleep(SECOND).await;
    }
}

#[tokio::test(start_paused = true)]
async fn in_an_outage_an_open_stream_keeps_its_expired_pass_alive() {
    let world = world(Rules { idle_timeout: 2 * SECOND, ..cap(1) }).await;
    let node = &world.nodes[0];
    let pass = enter(node, &join(node, 0).await).await;
    let _stream = OpenRequest::begin(&node.requests, pass.clone(), false, 1);
    take_store_down(&world).await;
    sleep(10 * SECOND).await;
    assert!(pass.expires_at < node.now());
    enter(node, &pass).await;
}

#[tokio::test(start_paused = true)]
async fn turns_offered_since_the_last_survey_count_against_the_cap_in_an_outage() {
    let world = world(Rules { paused: false, ..cap(2) }).await;
    let node = &world.nodes[0];
    sleep(2 * SECOND).await;
    let tokens = line(node, 0..4).await;
    sleep(200 * MILLISECOND).await;
    take_store_down(&world).await;
    let newcomer = node.arrivals.join(newcomer(9)).await.state;
    assert_eq!([poll(node, &tokens[2]).await, poll(node, &tokens[3]).await, newcomer], [State::Waiting; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_returns_hears_of_every_end_before_it_trusts_its_memory() {
    let world = world(cap(10_000)).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    world.links[1].is_cut.store(true, Relaxed);
    let mut passes = Vec::new();
    for token in line(a, 0..5000).await {
        passes.push(enter(a, &token).await);
    }
    sleep(2 * SECOND).await;
    passes.iter().for_each(|pass| a.sales.finish(pass, None));
    sleep(SECOND).await;
    world.links[1].is_cut.store(false, Relaxed);
    while b.snapshot().view.phase() == Phase::Down {
        sleep(MILLISECOND).await;
    }
    assert!(passes.iter().all(|pass| !b.visits.has_turn(pass)));
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_turn_does_not_wait_behind_the_turns_that_are_restored() {
    let world = world_at(40 * MILLISECOND, cap(100_000)).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let mut passes = Vec::new();
    for start in (0..30_000).step_by(1000) {
        for token in line(a, start..start + 1000).await {
            passes.push(enter(a, &token).await);
        }
    }
    sleep(2 * SECOND).await;
    world.server.store.wipe();
    sleep(SECOND / 2).await;
    a.sales.finish(&passes[0], None);
    sleep(SECOND / 2).await;
    assert!(world.server.contents().active < 29_999, "the test needs a longer backlog");
    assert!(!b.visits.has_turn(&passes[0]));
    sleep(10 * SECOND).await;
    assert_eq!(world.server.contents().active, 29_999);
}

#[tokio::test(start_paused = true)]
async fn every_item_in_a_checkout_stays_reserved_however_many_there_are() {
    let world = world(Rules { stock: Some(3000), max_session: Some(2 * SECOND), ..cap(10_000) }).await;
    let node = &world.nodes[0];
    let mut checkouts = Vec::new();
    for token in line(node, 0..3000).await {
        checkouts.extend(OpenRequest::begin(&node.requests, enter(node, &token).await, true, 1));
    }
    let next = join(node, 3000).await;
    sleep(20 * SECOND).await;
    assert_eq!(poll(node, &next).await, State::Waiting);
    for checkout in checkouts {
        node.sales.finish(checkout.token(), Some(Purchase::new(Receipt(checkout.token().id.0), 1)));
    }
    sleep(2 * SECOND).await;
    assert_eq!((poll(node, &next).await, world.server.contents().sold), (State::SoldOut, 3000));
}

#[tokio::test(start_paused = true)]
async fn a_join_that_is_answered_across_the_opening_is_told_its_drawn_place() {
    let world =
        world_at(200 * MILLISECOND, Rules { opens_at: Some(START + 10 * SECOND), ..one_every(MINUTE) }).await;
    let node = &world.nodes[0];
    let drawn = |number: u32, draw| Newcomer { draw: Some(Score::drawn(draw)), ..newcomer(number) };
    for number in 1..=5 {
        node.arrivals.join(drawn(number, 100 * u64::from(number))).await;
    }
    sleep(START + 10 * SECOND - 150 * MILLISECOND - world.server.now()).await;
    assert!(matches!(
        node.arrivals.join(drawn(6, 250)).await,
        Outcome { state: State::Waiting, position: Some(3), .. }
    ));
}

#[tokio::test(start_paused = true)]
async fn a_far_store_is_named_as_the_limit_only_when_it_is() {
    for (admit, limit) in [(100, Limit::Rate), (20_000, Limit::StoreLatency)] {
        let rules = Rules { admit: Some(admit), every: Some(SECOND), burst: Some(1), ..Rules::default() };
        let world = world_at(400 * MILLISECOND, rules).await;
        let node = &world.nodes[0];
        line(node, 0..6000).await;
        sleep(SECOND).await;
        let before = node.snapshot().view.figures.totals.offered;
        sleep(2 * SECOND).await;
        let snapshot = node.snapshot();
        assert_eq!(snapshot.view.limit(snapshot.now), limit);
        assert!(snapshot.view.figures.totals.offered - before >= 160);
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_room_sleeps_and_still_hears_and_keeps_time() {
    let world = world(Rules { idle_timeout: 5 * MINUTE, ..cap(1) }).await;
    let [a, b, c] = &world.nodes[..] else { unreachable!() };
    let pass = enter(a, &join(a, 0).await).await;
    sleep(10 * SECOND).await;
    let before = calls(&world);
    sleep(3 * MINUTE).await;
    assert!(calls(&world) - before <= 9, "{} calls", calls(&world) - before);
    assert_eq!((c.snapshot().view.nodes, c.arrivals.is_quiet()), (3, false));

    sleep(pass.expires_at + 2 * SECOND - a.now()).await;
    assert!(c.arrivals.is_quiet(), "the idle turn was not ended");
    let pass = enter(b, &join(b, 1).await).await;
    sleep(MINUTE).await;
    b.sales.finish(&pass, None);
    sleep(SECOND).await;
    assert!(!c.visits.has_turn(&pass));

    sleep(MINUTE).await;
    let set = Overrides { paused: Some(true), ..Overrides::default() };
    a.controls.adjust(&Change { set, unset: Vec::new() }).await.unwrap();
    sleep(MINUTE).await;
    take_store_down(&world).await;
    assert_eq!(c.arrivals.join(newcomer(2)).await.state, State::Waiting, "the pause was slept through");
}

#[tokio::test(start_paused = true)]
async fn an_outage_that_a_room_sleeps_through_ends_no_turn() {
    let world = world(Rules { idle_timeout: MINUTE, ..cap(1) }).await;
    let [a, b, _] = &world.nodes[..] else { unreachable!() };
    let mut pass = enter(a, &join(a, 0).await).await;
    sleep(10 * SECOND).await;
    take_store_down(&world).await;
    for _ in 0..10 {
        sleep(30 * SECOND).await;
        pass = enter(a, &pass).await;
    }
    world.links[0].is_cut.store(true, Relaxed);
    world.server.set_down(false);
    sleep(10 * SECOND).await;
    world.links[0].is_cut.store(false, Relaxed);
    sleep(5 * SECOND).await;
    enter(b, &pass).await;
    assert_eq!(world.server.contents().active, 1);
}

#[tokio::test(start_paused = true)]
async fn a_scheduler_that_fails_is_started_again() {
    let world = world(one_every(SECOND)).await;
    world.links.iter().for_each(|link| link.panics_once.store(true, Relaxed));
    let node = &world.nodes[0];
    let tokens = line(node, 0..3).await;
    sleep(SECOND).await;
    until_admitted(node, &tokens[2]).await;
    assert!(!world.links[0].panics_once.load(Relaxed));
    assert_eq!(node.snapshot().view.phase(), Phase::Steady);
}
