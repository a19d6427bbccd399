//! A virtual waiting room: one binary, or one tower layer, in front of a shop.

mod clock;
mod queue;
mod room;
mod scheduler;
mod store;
mod token;
