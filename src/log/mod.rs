//! The log.

mod throttle;

pub use throttle::Throttle;
