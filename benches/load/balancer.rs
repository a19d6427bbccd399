//! Sends each request to any node that passed its last health check.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rand::seq::IndexedRandom;
use tokio::task::JoinSet;

use crate::support::gateway::Gateway;
use crate::support::pause;
use crate::support::visitor::client;

const CHECK_SECONDS: f64 = 1.0;

struct Node {
    url: String,
    is_healthy: AtomicBool,
}

pub struct Balancer {
    nodes: Vec<Arc<Node>>,
    _checks: JoinSet<()>,
}

impl Balancer {
    pub fn of(nodes: &[Gateway]) -> Self {
        let node = |gateway: &Gateway| Arc::new(Node { url: gateway.url(), is_healthy: true.into() });
        let nodes = Vec::from_iter(nodes.iter().map(node));
        Self { _checks: nodes.iter().cloned().map(check).collect(), nodes }
    }

    /// While no node is healthy, any will do.
    pub fn pick(&self) -> String {
        let healthy = Vec::from_iter(self.nodes.iter().filter(|node| node.is_healthy.load(Relaxed)));
        let random = &mut rand::rng();
        healthy.choose(random).copied().or_else(|| self.nodes.choose(random)).unwrap().url.clone()
    }
}

async fn check(node: Arc<Node>) {
    let client = client().timeout(Duration::from_secs_f64(CHECK_SECONDS)).build().unwrap();
    loop {
        let answer = client.get(format!("{}/_ropeline/health", node.url)).send().await;
        node.is_healthy.store(answer.is_ok_and(|answer| answer.status() == 200), Relaxed);
        pause(CHECK_SECONDS).await;
    }
}
