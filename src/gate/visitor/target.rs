//! The asker's request, as rules see it.

use super::asker::Asker;
use crate::http::rule::Target;

impl<'a> Asker<'a> {
    pub fn target(&self) -> Target<'a> {
        Target::new(self.head, self.source.client)
    }
}
