//! `[upstream]`.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;

use super::reader::Section;
use super::tls;
use super::values::{self, from_text, span};
use crate::http::parse::host::Pattern;
use crate::line::model::{MILLISECOND, MINUTE};

/// Every request compares them all.
const MAX_SERVERS: usize = 256;
const MAX_HOSTS: usize = 256;

/// Where requests go.
#[derive(Clone)]
pub struct Upstreams {
    pub usual: Shop,
    pub by_host: Vec<(Pattern, Shop)>,
}

/// Servers of which any can take a request. There is at least one.
#[derive(Clone)]
pub struct Shop(pub Vec<Upstream>);

#[derive(Clone)]
pub struct Upstream {
    /// As in a URL, so an IPv6 address has its brackets.
    pub host: String,
    pub port: u16,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    /// The name on its certificate, if that is not `host`.
    pub tls_name: Option<ServerName<'static>>,
    pub timeout: Duration,
}

pub fn read(root: &Section<'_>, is_required: bool) -> Option<Upstreams> {
    let section = root.section("upstream");
    if is_required {
        section.require("url", "\"http://127.0.0.1:3000\" under [upstream]");
    }
    let timeout = timeout(&section).unwrap_or(MINUTE.duration());
    let (usual, hosts) = (shop(&section, timeout), section.section("hosts").named_sections());
    if hosts.len() > MAX_HOSTS {
        section.mistake("hosts", format!("has more than {MAX_HOSTS}. Join some as \"*.shop.example\""));
    }
    let mut by_host: Vec<(Pattern, Shop)> = Vec::new();
    for (name, section) in hosts {
        section.require(
            "url",
            "\"http://127.0.0.1:3001\". A host with dots needs quotes: [upstream.hosts.\"api.shop.example\"]",
        );
        match (values::host(name), shop(&section, self::timeout(&section).unwrap_or(timeout))) {
            (Ok(host), _) if by_host.iter().any(|(known, _)| *known == host) => {
                section.mistake("", "is there twice. Join the two, with a list as `url`");
            }
            (Ok(host), Some(shop)) => by_host.push((host, shop)),
            (Ok(_), None) => {}
            (Err(fix), _) => section.mistake("", fix),
        }
    }
    Some(Upstreams { usual: usual?, by_host })
}

fn timeout(section: &Section<'_>) -> Option<Duration> {
    section.get("timeout", span(MILLISECOND)).map(|timeout| timeout.duration())
}

fn shop(section: &Section<'_>, timeout: Duration) -> Option<Shop> {
    let client = tls::client(section, None);
    let tls_name = section.get(
        "tls_name",
        from_text(|name| {
            ServerName::try_from(name.to_owned())
                .map_err(|_| "must be a name on the shop's certificate, such as \"shop.example\"".into())
        }),
    );
    let urls = section.list("url", |value| values::server_url(values::text(value)?.trim()));
    let is_empty = section.get("url", |value| Ok(value.as_array().is_some_and(|urls| urls.is_empty())));
    if is_empty == Some(true) || urls.len() > MAX_SERVERS {
        section.mistake("url", format!("must have 1 to {MAX_SERVERS} URLs"));
    }
    let has_https = urls.iter().any(|(https, ..)| *https);
    if tls_name.is_some() && !has_https && !urls.is_empty() {
        section.mistake(
            "tls_name",
            "does nothing, since no `url` is https. Correct the URL, or remove this line",
        );
    }
    let tls = has_https.then(|| client(Vec::new())).transpose();
    let tls = tls.map_err(|fix| section.mistake("url", fix)).ok()?.map(Arc::new);
    let server = |(https, host, port)| Upstream {
        host,
        port,
        tls: tls.clone().filter(|_| https),
        tls_name: tls_name.clone(),
        timeout,
    };
    (!urls.is_empty()).then(|| Shop(urls.into_iter().map(server).collect()))
}

impl Upstreams {
    pub fn servers(&self) -> impl Iterator<Item = &Upstream> {
        let shops = std::iter::once(&self.usual).chain(self.by_host.iter().map(|(_, shop)| shop));
        shops.flat_map(|shop| &shop.0)
    }

    pub fn longest_timeout(&self) -> Duration {
        self.servers().map(|server| server.timeout).max().unwrap_or_default()
    }
}

impl fmt::Display for Upstreams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.usual)?;
        self.by_host.iter().try_for_each(|(host, shop)| write!(f, "; for {}, {shop}", host.as_str()))
    }
}

impl fmt::Display for Shop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Upstream::to_string).collect::<Vec<_>>().join(" and "))
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}:{}", if self.tls.is_some() { "https" } else { "http" }, self.host, self.port)
    }
}
