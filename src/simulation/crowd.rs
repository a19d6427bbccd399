//! One simulated visitor. Each request goes to a node chosen at random.

use std::sync::Arc;

use parking_lot::MutexGuard;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Audit, World, sleep};
use crate::queue::{DRAW_SCORES, Micros, NEVER, SECOND, VisitorId, micros};
use crate::room::{ClaimOutcome, Newcomer, Outcome, Purpose, Room, State};
use crate::store::{Entry, Purchase};
use crate::token::Token;
use crate::visitor::poll_after;

struct Visitor {
    world: Arc<World>,
    random: StdRng,
    newcomer: Newcomer,
}

pub async fn visit(world: Arc<World>, number: u32) {
    let plan = &world.store.plan;
    let mut random = StdRng::seed_from_u64(plan.seed << 32 | u64::from(number));
    let user = plan.rules.identity.then(|| number.to_string());
    let newcomer = Newcomer {
        id: VisitorId::from_bits(number.into()),
        user,
        draw: Some(random.random_range(1..DRAW_SCORES)),
        entry: Entry::Ask,
    };
    sleep(random.random_range(0..plan.arrive_over)).await;
    let mut visitor = Visitor { world, random, newcomer };
    if let Some((ticket, pass)) = visitor.wait().await {
        let pass = visitor.shop(pass).await;
        visitor.cheat(ticket, pass).await;
    }
}

impl Visitor {
    fn node(&mut self) -> Arc<Room> {
        self.world.nodes[self.random.random_range(0..self.world.nodes.len())].clone()
    }

    fn audit(&self) -> MutexGuard<'_, Audit> {
        self.world.store.audit.lock()
    }

    fn now(&self) -> Micros {
        self.world.store.now()
    }

    /// Returns the last ticket, if there was one, and the pass.
    async fn wait(&mut self) -> Option<(Option<Token>, Token)> {
        let (plan, id, joined_at) = (self.world.store.plan.clone(), self.newcomer.id, self.now());
        let mut moment_if = |share| {
            if self.random.random_bool(share) {
                joined_at + self.random.random_range(0..plan.patience)
            } else {
                NEVER
            }
        };
        let (quits_at, mut sleeps_at) = (moment_if(plan.give_up), moment_if(plan.sleep));
        let mut node = self.node();
        let mut outcome = node.join(self.newcomer.clone()).await;
        let (mut ticket, mut estimates) = (None::<Token>, Vec::new());
        while let Outcome { state: State::Waiting | State::Early, token: Some(token), .. } = &outcome {
            self.check_place(
                ticket.as_ref(),
                token,
                outcome.position,
                sleeps_at == NEVER && quits_at == NEVER,
            );
            estimates.extend(outcome.eta.map(|eta| (self.now(), eta)));
            let (heard_at, token) = (self.now(), ticket.insert(token.clone()));
            sleep(micros(poll_after(&node.moment(), &outcome, self.random.random())?)).await;
            if self.now() >= quits_at {
                self.audit().gone.insert(id, heard_at);
                return None;
            }
            if self.now() >= sleeps_at {
                sleep(self.random.random_range(0..4 * plan.rules.absent_after)).await;
                sleeps_at = NEVER - 1;
            }
            node = self.node();
            outcome = node.visit(token, Purpose::Poll).await;
        }
        let (now, state) = (self.now(), outcome.state);
        let mut audit = self.audit();
        audit.present.remove(&id);
        audit.estimates.extend(estimates.into_iter().map(|(at, eta)| (at, eta, now)));
        audit.require("no lost place", matches!(state, State::Admitted | State::SoldOut), || {
            format!("told {state:?} with {ticket:?}")
        });
        let pass = outcome.token.filter(|_| state == State::Admitted)?;
        if ticket.is_none() {
            audit.passed(pass.number);
        }
        Some((ticket, pass))
    }

    fn check_place(&self, old: Option<&Token>, new: &Token, position: Option<u64>, is_steady: bool) {
        let (mut audit, Some(score)) = (self.audit(), new.score) else { return };
        // A join whose reply was lost has left the visitor a better score in the store.
        audit.require("no lost place", old.is_none_or(|old| new.score <= old.score), || {
            format!("{old:?} became {new:?}")
        });
        if old.is_none() && is_steady && new.progress().due.is_none() {
            audit.present.insert(new.id, score);
        }
        if let Some(position) = position {
            audit.told(score, position, self.world.store.inner.peek().0);
        }
    }

    async fn enter(&mut self, pass: &Token) -> Token {
        let outcome = self.node().visit(pass, Purpose::Enter).await;
        self.audit().require("shoppers", outcome.state == State::Admitted, || {
            format!("{pass:?} was told {outcome:?}")
        });
        outcome.token.unwrap_or(pass.clone())
    }

    /// Returns the pass, if the visitor ended the turn.
    async fn shop(&mut self, mut pass: Token) -> Option<Token> {
        let plan = self.world.store.plan.clone();
        pass = self.enter(&pass).await;
        self.audit().entered(self.now());
        let leaves_at = self.now() + self.random.random_range(plan.stay / 2..plan.stay * 3 / 2);
        while self.now() < leaves_at {
            sleep(self.random.random_range(0..plan.rules.idle_timeout / 3)).await;
            pass = self.enter(&pass).await;
        }
        self.audit().shopping -= 1;
        match self.random.random_range(0..10) {
            0..2 => return None,
            2..4 => self.node().leave(&pass).await,
            4..7 if plan.rules.stock.is_some() => return self.claim(pass).await,
            _ => {
                self.node().moment().finish(&pass, Some(Purchase { receipt: pass.id, items: 1, user: None }));
                self.audit().buyers.insert(pass.id);
            }
        }
        Some(pass)
    }

    async fn claim(&mut self, mut pass: Token) -> Option<Token> {
        loop {
            match self.node().claim(&pass).await {
                ClaimOutcome::Claimed(_) => break,
                ClaimOutcome::Retry(outcome) => pass = outcome.token.unwrap_or(pass),
                ClaimOutcome::Refused(_) => return None,
            }
            sleep(SECOND).await;
        }
        self.audit().buyers.insert(pass.id);
        Some(pass)
    }

    /// Tries the finished pass, the old ticket and, as a user who has bought, a second device.
    async fn cheat(&mut self, ticket: Option<Token>, finished: Option<Token>) {
        let Some(pass) = finished else { return };
        let finished_at = self.now();
        sleep(2 * SECOND).await;
        let outcome = self.node().visit(&pass, Purpose::Poll).await;
        let audit_if_settled = |world: &World, promise, since, outcome: Outcome| {
            let mut audit = world.store.audit.lock();
            let excused = !audit.is_settled(since);
            audit.require(promise, excused || matches!(outcome.state, State::Done | State::SoldOut), || {
                format!("{outcome:?}")
            });
        };
        audit_if_settled(&self.world, "shoppers", finished_at, outcome);

        sleep(self.random.random_range(0..30 * SECOND)).await;
        // What only the store knew is lost with it.
        let since =
            if self.world.store.plan.weather == super::Weather::Losses { finished_at } else { self.now() };
        if let Some(ticket) = ticket {
            let outcome = self.node().visit(&ticket, Purpose::Poll).await;
            audit_if_settled(&self.world, "no second turn", since, outcome);
        }
        if self.newcomer.user.is_some()
            && self.audit().buyers.contains(&pass.id)
            && self.audit().is_settled(since)
        {
            let outcome = self.node().join(self.newcomer.clone()).await;
            audit_if_settled(&self.world, "one per user", since, outcome);
        }
    }
}
