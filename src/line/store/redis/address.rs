//! Where Redis is, and how to log in.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fred::prelude::{Config, ServerConfig};
use fred::types::config::{Server, TlsConnector};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;

/// It has no `Debug`, since fred's would print the password.
#[derive(Clone)]
pub struct Address {
    pub(super) config: Config,
    pub(super) tls: Option<Tls>,
    /// Whether any server has ever taken a connection, and so shown that the URL's scheme is right.
    pub(super) has_worked: Arc<AtomicBool>,
}

#[derive(Clone)]
pub struct Tls {
    pub client: Arc<ClientConfig>,
    /// Asked of every server, in place of its host.
    pub name: Option<String>,
}

impl Address {
    /// If the URL asks for TLS, `tls` is given its hosts. A certificate for one of them is good for any server
    /// that they announce, since whoever holds it could have announced any other.
    pub fn parse(
        url: &str,
        tls: impl FnOnce(Vec<ServerName<'static>>) -> Result<Tls, String>,
    ) -> Result<Self, String> {
        let malformed = |cause: &str| format!("is not a Redis URL like \"redis://127.0.0.1:6379\": {cause}");
        let scheme = url.split_once("://").map_or("", |(scheme, _)| scheme);
        let (family, topology) = scheme.split_once('-').unwrap_or((scheme, ""));
        if !["redis", "rediss", "valkey", "valkeys"].contains(&family)
            || !["", "cluster", "sentinel"].contains(&topology)
        {
            return Err(malformed(
                "it must start with redis://, rediss:// (TLS), redis-sentinel:// or redis-cluster://",
            ));
        }
        // fred would build its own TLS client, with no private CA.
        let plain = url.replacen(family, "redis", 1);
        let config = Config::from_url(&plain).map_err(|error| malformed(&error.details().to_lowercase()))?;
        let hosts = config.server.hosts();
        let names = hosts.iter().filter_map(|server| host(server).to_owned().try_into().ok()).collect();
        let tls = ["rediss", "valkeys"].contains(&family).then(|| tls(names)).transpose()?;
        Ok(Self { config, tls, has_worked: Arc::default() })
    }

    pub fn uses_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// For a plain connection to `server`, whatever the topology.
    pub(super) fn config_for(&self, server: &Server) -> Config {
        let name = self.tls.as_ref().and_then(|tls| tls.name.clone());
        let connector = |tls: &Tls| TlsConnector::Rustls(tls.client.clone().into()).into();
        Config {
            server: ServerConfig::Centralized {
                server: Server::new_with_tls(host(server), server.port, name),
            },
            tls: self.tls.as_ref().map(connector),
            fail_fast: true,
            ..self.config.clone()
        }
    }
}

/// An IPv6 address from a URL still has its brackets.
pub fn host(server: &Server) -> &str {
    server.host.trim_matches(['[', ']'])
}

/// A Redis URL without its credentials, for messages.
pub fn describe_url(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("redis", url));
    let rest = rest.split_once("?sentinel").or(rest.split_once("?node")).map_or(rest, |(before, _)| before);
    let server = rest.rsplit('@').next().unwrap_or_default().split('?').next().unwrap_or_default();
    format!("{scheme}://{server}")
}
