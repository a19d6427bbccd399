//! Prometheus metrics, read when they are asked for. The only labels are the config's rooms and
//! fixed sets of words.

mod node;
mod rooms;

use axum::response::IntoResponse;
use http::header::CONTENT_TYPE;
pub use node::ConnectionCounts;
use node::NodeMetrics;
use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;
use rooms::RoomMetrics;

use crate::site::Node;

pub fn render(node: &Node, connections: ConnectionCounts) -> impl IntoResponse + use<> {
    let mut registry = Registry::with_prefix("ropeline");
    registry.register_collector(Box::new(RoomMetrics { site: node.site.load_full() }));
    registry.register_collector(Box::new(NodeMetrics::read(node, connections)));
    let mut body = String::new();
    // Writing to a string cannot fail.
    let _ = text::encode_registry(&mut body, &registry);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], classic(&body))
}

/// The crate writes OpenMetrics, where a counter's HELP and TYPE leave out `_total`. Prometheus's
/// own text format, which `promtool` reads, wants it there.
fn classic(open_metrics: &str) -> String {
    let counters =
        open_metrics.lines().filter_map(|line| line.strip_prefix("# TYPE")?.strip_suffix(" counter"));
    counters.fold(open_metrics.to_owned(), |text, name| {
        text.replace(&format!("{name} "), &format!("{name}_total "))
    })
}
