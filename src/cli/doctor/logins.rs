//! The keys of each login provider.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use url::Url;

use super::finding::{Finding, Verdict};
use crate::config::Config;
use crate::http::login::jwks;

pub async fn check(config: &Config) -> Vec<Finding> {
    let identities = config.rooms.iter().filter_map(|room| room.identity.as_ref());
    let urls: BTreeSet<&Url> = identities.filter_map(|identity| identity.jwks_url.as_ref()).collect();
    let check_one = async |url: &Url| {
        let finding = match jwks::fetch(url).await {
            Ok(keys) => Finding::ok("JWKS", format!("it has {} usable key(s)", keys.len())),
            Err(message) => Finding::from_message(Verdict::Failed, "JWKS", &message),
        };
        finding.at(&jwks::describe(url))
    };
    join_all(urls.into_iter().map(check_one)).await
}
