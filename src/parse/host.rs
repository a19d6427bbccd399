//! Host names, as requests and the config spell them.

/// The name in a `Host` value, without its port or final dot. None if servers could disagree on it.
pub fn name(value: &[u8]) -> Option<&str> {
    let value = std::str::from_utf8(value).ok()?;
    let (name, port) = match value.find(']') {
        Some(end) => value.split_at(end + 1),
        None => value.split_at(value.find(':').unwrap_or(value.len())),
    };
    let is_name = match name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_')),
    };
    let is_port = port.is_empty() || port.strip_prefix(':')?.bytes().all(|byte| byte.is_ascii_digit());
    (is_name && is_port).then(|| name.trim_end_matches('.'))
}

/// `shop.example`, or `*.shop.example` for every name under it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern(String);

impl Pattern {
    pub fn new(text: &str) -> Option<Self> {
        let text = text.trim_end_matches('.').to_ascii_lowercase();
        let host = text.strip_prefix("*.").unwrap_or(&text);
        (!host.is_empty() && name(host.as_bytes()) == Some(host)).then_some(Self(text))
    }

    /// How closely it names `host`, if at all. Higher is closer.
    pub fn fit(&self, host: &str) -> Option<usize> {
        let Some(suffix) = self.0.strip_prefix('*') else {
            return self.0.eq_ignore_ascii_case(host).then_some(usize::MAX);
        };
        host.get(host.len().checked_sub(suffix.len())?..)?
            .eq_ignore_ascii_case(suffix)
            .then_some(suffix.len())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
