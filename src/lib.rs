//! A virtual waiting room: one binary, or one tower layer, in front of a shop.

mod admin;
mod clock;
mod config;
mod gate;
mod parse;
mod proxy;
mod queue;
mod room;
mod scheduler;
mod server;
mod site;
mod store;
mod token;
mod visitor;
