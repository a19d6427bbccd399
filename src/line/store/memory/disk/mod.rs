//! The embedded store's data file, which all of its rooms share.

mod database;
mod medium;
#[cfg(test)]
mod simulated;
mod tables;
mod writer;

pub use medium::{DataFile, Unopened};
#[cfg(test)]
pub use simulated::SimulatedDrive;
pub use tables::{count_sales, read_room, read_sales};
pub use writer::{Commit, Disk, Urgency};
