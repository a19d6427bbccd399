//! How a room's data notes its own changes, so that no step has to.
//!
//! Every field of a struct in [`persistent!`] is saved, under its own name. A serde value is written whole with each
//! save, so it should be small. [`Map`], [`Set`] and [`Queue`] write only the entries that have changed.

mod changes;
mod field;
mod map;
mod queue;

pub use changes::{Changes, Entries, SHARDS};
pub use field::Persist;
pub(super) use field::persistent;
pub use map::{Map, Set};
pub use queue::Queue;
