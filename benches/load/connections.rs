//! Memory for each idle connection and event stream.

use crate::rig::{self, SERVER_CORE};
use crate::support::redis::Redis;
use crate::support::visitor::{connect, read_until};
use crate::wire::{self, JOIN, POLL};

const COUNT: usize = 10_000;

pub async fn run() {
    for (name, route, marker) in [("idle connections", "status", "}"), ("event streams", "events", "}\n\n")] {
        let redis = Redis::start();
        let gateway =
            rig::gateway(SERVER_CORE, "http://127.0.0.1:1", &redis, "[rooms.shop]\nmax_active = 1").await;
        gateway.pause(true).await;
        let mut tickets = vec![String::new(); COUNT];
        for request in [JOIN, POLL] {
            wire::for_each(gateway.port, request, &mut tickets).await;
        }
        let (before, mut open) = (gateway.process.memory("VmRSS"), Vec::new());
        for ticket in tickets {
            let mut stream = connect(
                gateway.port,
                format!(
                    "GET /_ropeline/{route} HTTP/1.1\r\nHost: a\r\nCookie: ropeline_shop={ticket}\r\n\r\n"
                ),
            )
            .await;
            assert!(read_until(&mut stream, marker).await.contains("\"waiting\""));
            open.push(stream);
        }
        let used = rig::cpu(&gateway.process);
        crate::support::pause(5.0).await;
        let (each, load) = (
            (gateway.process.memory("VmRSS") - before) as f64 / COUNT as f64,
            (rig::cpu(&gateway.process) - used) / 5.0,
        );
        println!("{COUNT} {name}: {each:.1} KiB each, and {:.1}% of a core", 100.0 * load);
    }
}
