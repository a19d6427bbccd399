//! The board as it was last written. A crowd asks for it thousands of times between two changes.

use std::sync::{Arc, Weak};

use arc_swap::ArcSwapOption;
use bytes::Bytes;

use crate::line::model::{Span, Timestamp};
use crate::line::room::{Snapshot, View};

/// Time alone changes a board too, as at an opening.
const GOOD_FOR: Span = Span::millis(10);

#[derive(Default)]
pub struct BoardCache(ArcSwapOption<Posting>);

struct Posting {
    view: Weak<View>,
    at: Timestamp,
    json: Bytes,
}

impl BoardCache {
    pub fn get_or_write(&self, Snapshot { view, now }: &Snapshot, write: impl FnOnce() -> Bytes) -> Bytes {
        if let Some(posting) = &*self.0.load()
            && posting.view.as_ptr() == Arc::as_ptr(view)
            && (posting.at..posting.at + GOOD_FOR).contains(now)
        {
            return posting.json.clone();
        }
        let json = write();
        self.0.store(Some(Posting { view: Arc::downgrade(view), at: *now, json: json.clone() }.into()));
        json
    }
}
