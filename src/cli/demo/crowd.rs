//! Simulated visitors. They queue and shop over HTTP, as anyone else would.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use rand::seq::IteratorRandom;
use reqwest::Client;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::coupons::{STOCK, login_token};
use super::seats::{SEATS, Status, label};
use crate::cli::api::fetch;
use crate::http::headers;
use crate::line::room::Room;

/// However the operator turns the rate up.
const MAX_VISITORS: usize = 600;

struct Visitor {
    client: Client,
    gateway: SocketAddr,
    token: Option<http::HeaderValue>,
    login: Option<String>,
}

/// Keeps about `line` visitors waiting.
pub async fn run(
    client: Client,
    gateway: SocketAddr,
    room: Arc<Room>,
    line: u64,
    login_secret: Option<String>,
) {
    let mut visitors = JoinSet::new();
    for round in 0u64.. {
        while visitors.try_join_next().is_some() {}
        let swell = 1.0 + (round as f64 / 60.0).sin() / 8.0;
        let missing = ((line as f64 * swell) as u64).saturating_sub(room.snapshot().view.figures.waiting);
        let most = if room.arrivals.refusal(crate::line::model::LineId::ORDINARY).is_some() {
            0
        } else {
            MAX_VISITORS - visitors.len()
        };
        for arrival in (0..missing).take(most) {
            let login = login_secret
                .as_ref()
                .and_then(|secret| login_token(secret, &format!("simulated-{round}-{arrival}")));
            let visitor = Visitor { client: client.clone(), gateway, token: None, login };
            visitors.spawn(visitor.visit(room.clone()));
        }
        sleep(Duration::from_millis(500)).await;
    }
}

impl Visitor {
    async fn send(&mut self, method: Method, path: &str, form: String) -> Option<Value> {
        let url = format!("http://{}{path}", self.gateway);
        let mut request =
            self.client.request(method, url).header("content-type", "application/x-www-form-urlencoded");
        if let Some(token) = &self.token {
            request = request.header(headers::TOKEN, token);
        }
        if let Some(login) = &self.login {
            request = request.bearer_auth(login);
        }
        let response = fetch(request.body(form)).await.ok()?;
        self.token = response.headers().get(headers::TOKEN).cloned().or(self.token.take());
        Some(serde_json::from_slice(response.body()).unwrap_or_default())
    }

    async fn visit(mut self, room: Arc<Room>) -> Option<Value> {
        let mut status = self.send(Method::POST, "/_ropeline/join", String::new()).await?;
        while status["state"] == "waiting" && !rand::random_bool(0.004) {
            sleep(Duration::from_secs_f64(status["poll_after_seconds"].as_f64()?)).await;
            status = self.send(Method::GET, "/_ropeline/status", String::new()).await?;
        }
        if status["state"] == "admitted" {
            // Whatever comes of it, the visitor then gives up the turn.
            if self.login.is_some() {
                self.maybe_claim(&room).await;
            } else {
                self.maybe_buy_a_seat().await;
            }
        }
        self.send(Method::POST, "/_ropeline/leave", String::new()).await
    }

    async fn ponder(&self) {
        sleep(Duration::from_millis(rand::random_range(1000..6000))).await;
    }

    /// The crowd stops at half of the stock, so that a demo that is left running does not sell out.
    async fn maybe_claim(&mut self, room: &Room) -> Option<()> {
        self.send(Method::GET, "/drop", String::new()).await?;
        self.ponder().await;
        if rand::random_bool(0.15) && room.snapshot().view.figures.sold < STOCK / 2 {
            self.send(Method::POST, "/_ropeline/claim", String::new()).await?;
        }
        Some(())
    }

    async fn seats(&mut self, status: Status) -> Option<Vec<usize>> {
        let map: Vec<Status> =
            serde_json::from_value(self.send(Method::GET, "/seats", String::new()).await?).ok()?;
        Some((0..map.len()).filter(|seat| map[*seat] == status).collect())
    }

    /// The crowd buys a third of the hall at most, and leaves the rest for people.
    async fn maybe_buy_a_seat(&mut self) -> Option<()> {
        self.send(Method::GET, "/", String::new()).await?;
        self.ponder().await;
        let free = self.seats(Status::Free).await?;
        let choice = format!("seats={}", label(free.into_iter().choose(&mut rand::rng())?));
        self.send(Method::POST, "/hold", choice.clone()).await?;
        self.ponder().await;
        let buys = rand::random_bool(0.2) && self.seats(Status::Sold).await?.len() < SEATS / 3;
        self.send(Method::POST, if buys { "/checkout" } else { "/release" }, choice).await?;
        Some(())
    }
}
