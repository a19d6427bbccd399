//! What visitors see of the gateway: the routes under `/_ropeline/`, and the waiting page.

mod addresses;
mod answer;
mod asker;
mod assets;
mod board;
mod client_kind;
mod confirmation;
mod cookie_budget;
mod cookie_check;
mod delivery;
mod detour;
mod events;
pub mod headers;
mod invitation;
mod invite;
mod logins;
mod newcomer;
mod page;
mod preview;
mod reply;
mod room_query;
pub mod routes;
mod status;
mod submission;
mod target;
mod tokens;
mod verify;

pub use answer::NOT_READY;
pub use asker::{Asker, Peer, Source};
pub use confirmation::{CheckoutResult, Confirmation, fingerprint};
pub use delivery::Delivery;
pub use detour::local_path;
pub use reply::{Content, JSON, Reply, error, reply};
#[cfg(test)]
pub use status::poll_after;
