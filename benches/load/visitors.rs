//! Visitors who reach a fleet through a balancer, wait as told, and try for a second turn afterwards.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use reqwest::Method;
use tokio::task::JoinSet;

use crate::balancer::Balancer;
use crate::support::gateway::Gateway;
use crate::support::pause;
use crate::support::visitor::{Answer, Visitor, client};

/// Between two requests of a shopper.
const BROWSING_SECONDS: f64 = 1.5;

/// Times are in seconds since the run began.
#[derive(Default)]
pub struct Tally {
    pub entries: Vec<Entry>,
    pub lost: u64,
    pub told_sold_out: u64,
    pub shoppers_failed: u64,
    pub claim_ids: Vec<String>,
    pub second_turns: Vec<SecondTurn>,
    pub slowest: f64,
}

pub struct Entry {
    pub ticket_number: u64,
    pub at: f64,
}

pub struct SecondTurn {
    pub first_ended: Sighting,
    pub given: Sighting,
}

/// When something happened, and on which node.
pub struct Sighting {
    pub at: f64,
    pub node: String,
}

impl Tally {
    pub fn entries_between(&self, from: f64, to: f64) -> f64 {
        self.entries.iter().filter(|entry| (from..to).contains(&entry.at)).count() as f64
    }

    pub fn entry_rate(&self, from: f64, to: f64) -> f64 {
        self.entries_between(from, to) / (to - from)
    }
}

/// The visitors of one room.
pub struct Visitors {
    room: &'static str,
    balancer: Balancer,
    started: Instant,
    tally: Mutex<Tally>,
}

impl Visitors {
    pub fn of(room: &'static str, nodes: &[Gateway]) -> Arc<Self> {
        Arc::new(Self {
            room,
            balancer: Balancer::of(nodes),
            started: Instant::now(),
            tally: Mutex::default(),
        })
    }

    pub fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub async fn until(&self, second: f64) {
        pause((second - self.now()).max(0.0)).await;
    }

    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap()
    }

    /// Starts `count` visits within `seconds`. Most come early, and some during every fault.
    pub fn arrive<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        count: usize,
        seconds: f64,
        visit: fn(Arc<Self>, Visitor) -> F,
    ) -> JoinSet<()> {
        let visitor = Visitor { client: client().build().unwrap(), ..Visitor::new("").in_room(self.room) };
        let arrivals = (0..count).map(|arrival| {
            let (visitors, visitor) = (self.clone(), visitor.clone());
            async move {
                visitors.until(seconds * (arrival as f64 / count as f64).powi(2)).await;
                visit(visitors, visitor).await;
            }
        });
        arrivals.collect()
    }

    /// Waits for the visits to end, until `second` at the latest. Returns how many had not.
    pub async fn drain(&self, mut visits: JoinSet<()>, second: f64) -> usize {
        let deadline = self.started + Duration::from_secs_f64(second);
        while let Ok(Some(visit)) = tokio::time::timeout_at(deadline.into(), visits.join_next()).await {
            visit.unwrap();
        }
        visits.len()
    }

    /// Waits, looks at three pages, and leaves through the checkout.
    pub async fn shop(self: Arc<Self>, mut visitor: Visitor) {
        let Some(ticket) = self.wait_for_turn(&mut visitor).await else { return };
        for path in ["/", "/", "/", "/sell?items=0"] {
            let status = self.send(&mut visitor, Method::GET, path).await.status;
            self.tally().shoppers_failed += u64::from(status != 200);
            pause(BROWSING_SECONDS).await;
        }
        self.replay(ticket, Sighting { at: self.now() - BROWSING_SECONDS, node: visitor.base }).await;
    }

    /// Logs in, waits, claims an item, and repeats the claim.
    pub async fn claim(self: Arc<Self>, visitor: Visitor) {
        let mut visitor = visitor.named(&rand::random::<u128>().to_string());
        let Some(ticket) = self.wait_for_turn(&mut visitor).await else { return };
        let claim_id = self.claim_id(&mut visitor).await;
        let ended = Sighting { at: self.now(), node: visitor.base.clone() };
        pause(BROWSING_SECONDS).await;
        let repeated = self.claim_id(&mut visitor).await;
        self.tally().shoppers_failed += u64::from(claim_id.is_none() || repeated != claim_id);
        self.tally().claim_ids.extend(claim_id);
        self.replay(ticket, ended).await;
    }

    async fn claim_id(&self, visitor: &mut Visitor) -> Option<String> {
        let route = visitor.route("claim");
        loop {
            let answer = self.send(visitor, Method::POST, &route).await;
            if answer.status != 503 {
                return answer.json["claim_id"].as_str().map(String::from);
            }
            pause(1.0).await;
        }
    }

    /// If the turn comes, returns the visitor as they were just before it.
    pub async fn wait_for_turn(&self, visitor: &mut Visitor) -> Option<Visitor> {
        let (join, status) = (visitor.route("join"), visitor.route("status"));
        let mut answer = self.send(visitor, Method::POST, &join).await;
        let score = |visitor: &Visitor| visitor.token_claim("score").as_u64();
        let (number, first_score, mut ticket) = (visitor.token_claim("n"), score(visitor), visitor.clone());
        while answer.status == 202 && score(visitor) <= first_score {
            pause(answer.json["poll_after_seconds"].as_f64().unwrap()).await;
            ticket = visitor.clone();
            answer = self.send(visitor, Method::GET, &status).await;
        }
        let mut tally = self.tally();
        match answer.state() {
            "admitted" => {
                tally.entries.push(Entry { ticket_number: number.as_u64().unwrap(), at: self.now() })
            }
            "sold_out" => tally.told_sold_out += 1,
            _ => tally.lost += 1,
        }
        (answer.state() == "admitted").then_some(ticket)
    }

    /// Tries the old ticket again, from 2 s after the turn ended.
    async fn replay(&self, mut ticket: Visitor, first_ended: Sighting) {
        pause(rand::random_range(0.5..10.0)).await;
        let status = ticket.route("status");
        for _ in 0..3 {
            match self.send(&mut ticket, Method::GET, &status).await.status {
                200 => {
                    let given = Sighting { at: self.now(), node: ticket.base };
                    return self.tally().second_turns.push(SecondTurn { first_ended, given });
                }
                202 => pause(2.0).await,
                _ => return,
            }
        }
    }

    /// Goes to any node and, as a balancer would, to another if that one is dead.
    pub async fn send(&self, visitor: &mut Visitor, method: Method, path: &str) -> Answer {
        for _ in 0..100 {
            visitor.base = self.balancer.pick();
            let sent = self.now();
            if let Ok(answer) = visitor.try_send(visitor.request(method.clone(), path)).await {
                let slowest = &mut self.tally().slowest;
                *slowest = slowest.max(self.now() - sent);
                return answer;
            }
        }
        panic!("no node answers");
    }
}
