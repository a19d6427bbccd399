//! Where Redis is, and how to log in.

use fred::prelude::Config;
use fred::types::config::TlsConnector;

/// It has no `Debug`, since fred's would print the password.
#[derive(Clone)]
pub struct Address(pub(super) Config);

impl Address {
    pub fn parse(
        url: &str,
        tls: impl FnOnce() -> Result<rustls::ClientConfig, String>,
    ) -> Result<Self, String> {
        let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
        let (family, topology) = scheme.split_once('-').unwrap_or((scheme, ""));
        if !["redis", "rediss", "valkey", "valkeys"].contains(&family)
            || !["", "cluster", "sentinel"].contains(&topology)
        {
            return Err(
                "it must start with redis://, rediss:// (TLS), redis-sentinel:// or redis-cluster://".into(),
            );
        }
        // fred would build its own TLS client, with no private CA.
        let plain = url.replacen(family, "redis", 1);
        let mut config = Config::from_url(&plain).map_err(|error| error.details().to_lowercase())?;
        if ["rediss", "valkeys"].contains(&family) {
            config.tls = Some(TlsConnector::from(tls()?).into());
        }
        Ok(Self(config))
    }
}

/// A Redis URL without its credentials, for messages.
pub fn describe_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("redis", url));
    let rest = rest.split_once("?sentinel").or(rest.split_once("?node")).map_or(rest, |(before, _)| before);
    let server = rest.rsplit('@').next().unwrap_or_default().split('?').next().unwrap_or_default();
    format!("{scheme}://{server}")
}
