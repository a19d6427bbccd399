//! What visitors see of the gateway: the routes under `/_ropeline/`, and the waiting page.

mod asker;
mod events;
pub mod headers;
mod language;
mod page;
mod reply;
pub mod routes;
mod status;

pub use asker::{Asker, Peer, Source};
pub use page::Template;
pub use reply::{Content, Delivery, Reply, error};
pub use status::Status;
#[cfg(test)]
pub use status::poll_after;

/// The token in `Authorization: Bearer`.
pub fn bearer(headers: &http::HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(http::header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
}
