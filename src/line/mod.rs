//! From a ticket to a sale, with no HTTP.
//!
//! A [`room`] decides about each visitor from their [`token`] and from what it has last heard of its [`store`]. The
//! [`scheduler`] says when the two talk. Both stores keep to the rules in [`model`], and the [`journal`] records the sale.

pub mod clock;
pub mod journal;
pub mod machine;
pub mod model;
pub mod room;
pub mod scheduler;
pub mod store;
pub mod token;
