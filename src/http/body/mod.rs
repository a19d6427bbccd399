//! Reading a body before it is passed on, in bounded memory and time.

mod memory;
mod read_ahead;

pub use memory::{Allowance, BodyMemory};
pub use read_ahead::ReadAhead;
