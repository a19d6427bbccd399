//! Three nodes on Sentinel, and the faults that the chaos runs put them through.

use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use crate::support::gateway::{Gateway, on_redis};
use crate::support::link::Link;
use crate::support::redis::Sentinels;
use crate::visitors::Visitors;

pub const FREEZE: (f64, f64) = (55.0, 75.0);
/// When each is killed, and which node.
pub const KILLS: [(f64, usize); 2] = [(15.0, 0), (125.0, FLAPPING)];
/// The node that is never harmed, and tells how the room is doing.
pub const WITNESS: usize = 1;
pub const FLAPPING: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Loopback,
    /// Redis is 20 ms from every node, and one node's link flaps throughout.
    Far,
}

pub struct Fleet {
    pub nodes: Vec<Gateway>,
    pub sentinels: Sentinels,
    links: Option<[Link; 3]>,
    /// Each node's config, without its room.
    heads: [String; 3],
}

impl Fleet {
    pub async fn start(network: Network, shop: &str, room: &str) -> Self {
        let sentinels = Sentinels::start();
        let links = (network == Network::Far).then(|| [(); 3].map(|()| Link::to_sentinels(&sentinels)));
        links.iter().flatten().for_each(|link| link.set_round_trip(0.02));
        let urls = [0, 1, 2].map(|node| links.as_ref().map_or(sentinels.url(), |links| links[node].url()));
        let heads = urls.map(|url| on_redis(&url) + "limits.joins_per_minute = 0\n");
        let configs = heads.clone().map(|head| head + room);
        let nodes = join_all(configs.iter().map(|config| Gateway::start(shop, config))).await;
        Self { nodes, sentinels, links, heads }
    }

    pub async fn reload(&self, room: &str) {
        for (node, head) in self.nodes.iter().zip(&self.heads) {
            node.reload(&format!("{head}{room}")).await;
        }
    }

    pub async fn start_flapping(&self, visitors: &Visitors) {
        // By now the node has seen a line, and so has something to go on without Redis.
        visitors.until(2.0).await;
        self.links.iter().for_each(|links| links[FLAPPING].flap());
    }

    /// `after_outage` gets each outage's name and start, and the witness, once Redis could answer again.
    pub async fn break_things(
        mut self,
        visitors: &Visitors,
        mut after_outage: impl AsyncFnMut(&'static str, f64, &Gateway),
    ) -> Self {
        let [first_kill, second_kill] = KILLS;
        self.kill_and_restart(first_kill, visitors).await;

        visitors.until(30.0).await;
        let mut sentinels = self.sentinels;
        self.sentinels = spawn_blocking(move || (sentinels.kill_primary(), sentinels).1).await.unwrap();
        after_outage("failover", 30.0, &self.nodes[WITNESS]).await;

        visitors.until(FREEZE.0).await;
        self.sentinels.servers[0].process.signal("STOP");
        visitors.until(FREEZE.1).await;
        self.sentinels.servers[0].process.signal("CONT");
        after_outage("freeze", FREEZE.0, &self.nodes[WITNESS]).await;

        visitors.until(95.0).await;
        self.sentinels.servers[0].cli("FLUSHALL");
        after_outage("wipe", 95.0, &self.nodes[WITNESS]).await;

        self.kill_and_restart(second_kill, visitors).await;
        self
    }

    async fn kill_and_restart(&mut self, (second, node): (f64, usize), visitors: &Visitors) {
        visitors.until(second).await;
        self.nodes[node].restart().await;
    }
}
