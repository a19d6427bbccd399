//! What keeps a room's view current, with no request waiting for it.

mod feed;
mod point;
pub mod sleep;
mod surveyor;
mod ticker;

pub use feed::FeedReader;
pub use point::Point;
pub use surveyor::Surveyor;
pub use ticker::Ticker;
