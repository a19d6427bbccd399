//! A proxy between a browser and the gateway, which can be told to get in the way as real ones do.

use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use tokio_util::task::AbortOnDropHandle;

use super::visitor::client;

#[derive(Clone, Default)]
pub struct Meddling {
    /// Added to every answer.
    pub headers: Vec<(&'static str, &'static str)>,
    /// A request whose target has one of these gets a balancer's 504.
    pub refused: Vec<&'static str>,
    pub drops_cookies: bool,
    /// Seconds by which each answer is late.
    pub delay: f64,
}

struct Shared {
    gateway: String,
    client: reqwest::Client,
    meddling: Mutex<Meddling>,
    targets: Mutex<Vec<String>>,
}

pub struct Front {
    pub url: String,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

impl Front {
    pub async fn start(gateway: &str) -> Self {
        let (client, (meddling, targets)) = (client().build().unwrap(), Default::default());
        let shared = Arc::new(Shared { gateway: gateway.to_owned(), client, meddling, targets });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().fallback(pass_on).with_state(shared.clone());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shared, _server: AbortOnDropHandle::new(server) }
    }

    pub fn meddle(&self, meddling: Meddling) {
        *self.shared.meddling.lock().unwrap() = meddling;
    }

    pub fn refuse(&self, parts: &[&'static str]) {
        self.meddle(Meddling { refused: parts.to_vec(), ..Meddling::default() });
    }

    /// How many requests so far had this in their target.
    pub fn count(&self, part: &str) -> usize {
        self.shared.targets.lock().unwrap().iter().filter(|target| target.contains(part)).count()
    }

    /// Waits for that many more of them.
    pub async fn until_more(&self, count: usize, part: &str) {
        let wanted = self.count(part) + count;
        super::eventually(&format!("{count} more of {part} have come"), async || self.count(part) >= wanted)
            .await;
    }
}

async fn pass_on(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let (target, meddling) = (head.uri.to_string(), shared.meddling.lock().unwrap().clone());
    shared.targets.lock().unwrap().push(target.clone());
    if meddling.refused.iter().any(|part| target.contains(part)) {
        return (StatusCode::GATEWAY_TIMEOUT, "Gateway Timeout").into_response();
    }
    if meddling.drops_cookies {
        head.headers.remove("cookie");
    }
    let request =
        shared.client.request(head.method, format!("{}{target}", shared.gateway)).headers(head.headers);
    let body = axum::body::to_bytes(body, 1 << 20).await.unwrap_or_default();
    let Ok(answer) = request.body(body).send().await else { return StatusCode::BAD_GATEWAY.into_response() };
    super::pause(meddling.delay).await;
    let (status, mut headers) = (answer.status(), answer.headers().clone());
    headers.remove("transfer-encoding");
    for (name, value) in meddling.headers {
        headers.append(name, HeaderValue::from_static(value));
    }
    (status, headers, Body::from_stream(answer.bytes_stream())).into_response()
}
