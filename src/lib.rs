//! A virtual waiting room: one binary, or one tower layer, in front of a shop.

mod clock;
mod config;
mod parse;
mod queue;
mod room;
mod scheduler;
mod site;
mod store;
mod token;
mod visitor;
