//! The `X-Forwarded-*` headers.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;

pub fn is_within(ranges: &[IpNet], address: IpAddr) -> bool {
    ranges.iter().any(|range| range.contains(&address))
}

/// The items of a comma-separated header, over all of its lines.
pub fn items<'a, L: AsRef<[u8]> + 'a + ?Sized>(
    lines: impl DoubleEndedIterator<Item = &'a L>,
) -> impl DoubleEndedIterator<Item = &'a [u8]> {
    lines
        .flat_map(|line| line.as_ref().split(|byte| *byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|item| !item.is_empty())
}

/// Walks `X-Forwarded-For` from the right, for as long as the one who wrote each entry is trusted.
/// None if a trusted proxy wrote something that is no address, since the proxy is not the client.
pub fn client<'a>(
    peer: IpAddr,
    hops: impl DoubleEndedIterator<Item = &'a [u8]>,
    trusted: &[IpNet],
) -> Option<IpAddr> {
    let mut client = peer;
    for hop in hops.rev() {
        if !is_within(trusted, client) {
            break;
        }
        client = address(hop)?;
    }
    Some(client)
}

/// The `host` of one item of `Forwarded`.
pub fn host(item: &[u8]) -> Option<&[u8]> {
    let pairs = item.split(|byte| *byte == b';').filter_map(|pair| pair.trim_ascii().split_at_checked(5));
    let (_, value) = pairs.into_iter().rfind(|(name, _)| name.eq_ignore_ascii_case(b"host="))?;
    Some(value.strip_prefix(b"\"").and_then(|quoted| quoted.strip_suffix(b"\"")).unwrap_or(value))
}

/// Some balancers add the port, or brackets.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = std::str::from_utf8(hop).ok()?;
    let address: IpAddr = match hop.trim_matches(['[', ']']).parse() {
        Ok(address) => address,
        Err(_) => hop.parse::<SocketAddr>().ok()?.ip(),
    };
    Some(address.to_canonical())
}
