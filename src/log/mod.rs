//! The log. Standard error may be a pipe that nobody reads, and a write to it then blocks for ever.
//! So lines go through a bounded queue to a thread of their own, and are dropped when it is full.
//!
//! tracing-appender has such a writer, but it counts lines and not bytes, drops an error as readily
//! as an access line, and does not say in the log that it has dropped any.

mod queue;
mod stderr;
mod throttle;

pub use stderr::{FlushOnDrop, dropped_lines, start, write_plain};
pub use throttle::Throttle;
