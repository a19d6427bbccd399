//! Readers for the parts of a request that decide its fate. They take bytes, and never fail on them.

pub mod answer;
pub mod body;
pub mod cookies;
pub mod fields;
pub mod forwarded;
pub mod graphql;
pub mod host;
mod multipart;
pub mod origin;
pub mod path;
pub mod query;
#[cfg(test)]
pub mod tests;
