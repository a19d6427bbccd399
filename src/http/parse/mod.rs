//! Readers for the parts of a request that decide its fate. They take bytes, and never fail on them.

pub mod cookies;
pub mod forwarded;
pub mod host;
pub mod origin;
pub mod path;
pub mod query;
#[cfg(test)]
pub mod tests;
