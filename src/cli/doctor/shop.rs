//! The shop's servers.

use futures_util::future::join_all;

use super::finding::Finding;
use crate::config::{Config, Upstream};
use crate::server::proxy;

/// No request is sent, since any could do something.
pub async fn check(config: &Config) -> Vec<Finding> {
    let check_one = async |server: &Upstream| {
        let finding = match proxy::probe(server.clone()).await {
            Ok(()) if server.tls.is_some() => {
                Finding::ok("shop", "it takes connections, and its certificate is good")
            }
            Ok(()) => Finding::ok("shop", "it takes connections"),
            Err(cause) => {
                let usual_fix = "See that it runs, or correct `upstream.url`";
                let (cause, fix) = cause.rsplit_once(". ").unwrap_or((&cause, usual_fix));
                Finding::failed("shop", cause, fix)
            }
        };
        finding.at(&server.to_string())
    };
    join_all(config.upstream.iter().flat_map(|shops| shops.servers()).map(check_one)).await
}
