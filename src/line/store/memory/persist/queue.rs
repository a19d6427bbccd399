//! A queue that knows which of its items have been saved. Each is saved under its number, counting from the first ever.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Deref, Range};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::changes::{Changes, Entries};
use super::field::Persist;

#[derive(Clone, Debug)]
pub struct Queue<T> {
    items: VecDeque<T>,
    /// The number of the item at the front.
    first: u64,
    /// None while the queue is new.
    saved: Option<Range<u64>>,
    loading: BTreeMap<u64, T>,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), first: 0, saved: None, loading: BTreeMap::new() }
    }
}

/// For reading only, so that no change goes unnoted.
impl<T> Deref for Queue<T> {
    type Target = VecDeque<T>;

    fn deref(&self) -> &Self::Target {
        &self.items
    }
}

impl<T> Queue<T> {
    pub fn push_back(&mut self, item: T) {
        self.items.push_back(item);
    }

    pub fn pop_front(&mut self) -> Option<T> {
        self.items.pop_front().inspect(|_| self.first += 1)
    }

    fn numbers(&self) -> Range<u64> {
        self.first..self.first + self.items.len() as u64
    }
}

impl<T: Serialize + DeserializeOwned> Persist for Queue<T> {
    fn is_new(&self) -> bool {
        self.saved.is_none()
    }

    fn save(&mut self, name: &str, changes: &mut Changes) {
        let held = self.numbers();
        let saved = self.saved.replace(held.clone()).filter(|_| !changes.is_whole).unwrap_or_default();
        let (popped, pushed) = (saved.start..saved.end.min(held.start), saved.end.max(held.start)..held.end);
        let item = |number: u64| self.items.get(number.checked_sub(held.start)? as usize);
        changes.write(name, popped.chain(pushed).map(|number| (number, item(number))));
    }

    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
        entries.read(name, |number, item| drop(self.loading.insert(number, item)))
    }

    fn finish_loading(&mut self) {
        let loaded = std::mem::take(&mut self.loading);
        self.first = loaded.keys().next().copied().unwrap_or(0);
        self.items = loaded.into_values().collect();
        self.saved = Some(self.numbers());
    }
}
