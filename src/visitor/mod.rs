//! What visitors see of the gateway: the routes under `/_ropeline/`, and the waiting page.

mod answer;
mod asker;
mod client_kind;
mod detour;
mod events;
pub mod headers;
mod language;
mod page;
mod reply;
mod room_query;
pub mod routes;
mod status;
mod submission;
mod target;

pub use answer::Delivery;
pub use asker::{Asker, Peer, Source};
pub use reply::{Content, Reply, error};
#[cfg(test)]
pub use status::poll_after;
