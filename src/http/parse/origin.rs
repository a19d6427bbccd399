//! Origins, as the config lists them and browsers send them.

use super::host;

/// `https://app.example`, or `https://*.example` for every name under it.
#[derive(Clone, Debug)]
pub struct Pattern {
    scheme: &'static str,
    host: host::Pattern,
    /// With its colon. Browsers leave out the scheme's usual one.
    port: String,
}

impl Pattern {
    pub fn new(https: bool, host: host::Pattern, port: u16) -> Self {
        let (scheme, usual_port) = if https { ("https://", 443) } else { ("http://", 80) };
        Self { scheme, host, port: if port == usual_port { String::new() } else { format!(":{port}") } }
    }

    pub fn fits(&self, origin: &[u8]) -> bool {
        let rest = origin.strip_prefix(self.scheme.as_bytes());
        let Some(given) = rest.and_then(|rest| rest.strip_suffix(self.port.as_bytes())) else { return false };
        host::name(given).is_some_and(|name| {
            name.as_bytes() == given && !name.starts_with('.') && self.host.fit(name).is_some()
        })
    }
}
