//! One visitor's dealings with the gateway, and their part of the ledger.

use std::sync::Arc;

use axum::body::Body;
use http::Request;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::simulation::sales::dice::Dice;
use crate::simulation::sales::ledger::{End, Ledger, Stay};
use crate::simulation::sales::plan::{Person, Plan};
use crate::simulation::sales::time::{NEVER, Period, Seconds, now, sleep};
use crate::simulation::sales::world::client::Client;
use crate::simulation::sales::world::front::{Answer, Front};
use crate::simulation::sales::world::operator::Operator;

pub struct Session {
    pub index: usize,
    pub person: Person,
    pub client: Client,
    pub dice: Dice,
    /// In the ledger. None before the first.
    pub stay: Option<usize>,
    /// The last that they held while in line.
    pub ticket: Option<String>,
    /// When the request that was last answered was sent.
    pub asked_at: Seconds,
    pub front: Arc<Front>,
    pub operator: Arc<Operator>,
    pub ledger: Arc<Mutex<Ledger>>,
    closing_time: CancellationToken,
}

impl Session {
    pub fn new(
        index: usize,
        front: Arc<Front>,
        operator: Arc<Operator>,
        ledger: Arc<Mutex<Ledger>>,
        closing_time: CancellationToken,
    ) -> Self {
        let plan = &front.fleet.plan;
        let (person, dice) = (plan.crowd[index].clone(), Dice::new(plan.seed, &format!("visitor {index}")));
        let client = Client::new(index, &person, &plan.room);
        let (stay, ticket, asked_at) = (None, None, 0.0);
        Self { index, person, client, dice, stay, ticket, asked_at, front, operator, ledger, closing_time }
    }

    pub fn plan(&self) -> &Plan {
        &self.front.fleet.plan
    }

    pub fn begin_stay(&mut self) {
        self.end_stay(End::Vanished);
        let stays = &mut self.ledger.lock().stays;
        stays.push(Stay::new(self.index, now()));
        (self.stay, self.ticket) = (Some(stays.len() - 1), None);
    }

    pub fn note<T>(&self, write: impl FnOnce(&mut Stay) -> T) -> T {
        write(&mut self.ledger.lock().stays[self.stay.unwrap()])
    }

    /// The first end counts.
    pub fn end_stay(&self, end: End) {
        if self.stay.is_some() {
            self.note(|stay| stay.end = stay.end.take().or(Some((now(), end))));
        }
    }

    /// It lasts from their last request until the next answer.
    pub fn begin_absence(&self) {
        self.note(|stay| {
            if stay.absences.last().is_none_or(|absence| absence.until < NEVER) {
                stay.absences.push(Period::new(self.asked_at, NEVER));
            }
        });
    }

    /// None if the sale is over first.
    pub async fn wait(&self, seconds: Seconds) -> Option<()> {
        self.closing_time.run_until_cancelled(sleep(seconds)).await
    }

    pub fn request(&self, method: &str, target: &str, body: &str) -> Request<Body> {
        self.client.request(method, target, self.stay.unwrap(), body)
    }

    pub async fn get(&mut self, target: &str) -> Option<Answer> {
        self.ask("GET", target, "").await
    }

    pub async fn call(&mut self, method: &str, route: &str) -> Option<Answer> {
        self.ask(method, &self.client.route(route), "").await
    }

    /// Tries until there is an answer. None if the sale is over first.
    pub async fn ask(&mut self, method: &str, target: &str, body: &str) -> Option<Answer> {
        loop {
            let asked_at = now();
            let answer = self.front.send(self.request(method, target, body)).await;
            answer.iter().for_each(|answer| self.client.keep(answer));
            if let Some(answer) = answer.filter(|answer| !answer.status.is_server_error()) {
                self.asked_at = asked_at;
                self.note(|stay| {
                    stay.absences.last_mut().into_iter().for_each(|last| last.until = last.until.min(now()))
                });
                return Some(answer);
            }
            self.begin_absence();
            let pause = self.dice.between(0.5, 1.0);
            self.wait(pause).await?;
        }
    }
}
