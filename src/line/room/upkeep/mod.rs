//! What keeps a room's view current, with no request waiting for it.

mod point;
pub mod sleep;
mod surveyor;
mod ticker;

pub use point::Point;
pub use surveyor::Surveyor;
pub use ticker::Ticker;
