//! A hash map that notes which of its keys have changed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Deref;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::changes::{Changes, Entries};
use super::field::Persist;

#[derive(Clone, Debug)]
pub struct Map<K, V> {
    entries: HashMap<K, V>,
    /// With whether each key was there at the last save. None while the map is new, so it costs nothing with no disk.
    changed: Option<HashMap<K, bool>>,
}

pub type Set<K> = Map<K, ()>;

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self { entries: HashMap::new(), changed: None }
    }
}

/// For reading only, so that no change goes unnoted.
impl<K, V> Deref for Map<K, V> {
    type Target = HashMap<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.entries
    }
}

impl<K: Copy + Eq + Hash, V> Map<K, V> {
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let old = self.entries.insert(key, value);
        if let Some(changed) = &mut self.changed {
            changed.entry(key).or_insert(old.is_some());
        }
        old
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let old = self.entries.remove(key)?;
        match self.changed.as_mut().map(|changed| changed.entry(*key)) {
            // A key that comes and goes between saves is forgotten. That bounds the notes while the disk fails.
            Some(Entry::Occupied(note)) if !note.get() => drop(note.remove()),
            Some(note) => drop(note.or_insert(true)),
            None => {}
        }
        Some(old)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let value = self.entries.get_mut(key)?;
        if let Some(changed) = &mut self.changed {
            changed.entry(*key).or_insert(true);
        }
        Some(value)
    }
}

impl<K: Copy + Eq + Hash> Set<K> {
    /// Returns whether it is new.
    pub fn add(&mut self, key: K) -> bool {
        !self.contains(&key) && self.insert(key, ()).is_none()
    }

    pub fn contains(&self, key: &K) -> bool {
        self.entries.contains_key(key)
    }
}

impl<K, V> Persist for Map<K, V>
where
    K: Eq + Hash + Serialize + DeserializeOwned,
    V: Serialize + DeserializeOwned,
{
    fn is_new(&self) -> bool {
        self.changed.is_none()
    }

    fn save(&mut self, name: &str, changes: &mut Changes) {
        match self.changed.replace(HashMap::new()).filter(|_| !changes.is_whole) {
            Some(changed) => changes.write(name, changed.keys().map(|key| (key, self.entries.get(key)))),
            None => changes.write(name, self.entries.iter().map(|(key, value)| (key, Some(value)))),
        }
    }

    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
        entries.read(name, |key, value| drop(self.entries.insert(key, value)))
    }

    fn finish_loading(&mut self) {
        self.changed = Some(HashMap::new());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_come_and_go_between_saves_leave_no_notes() {
        let mut map = Map::default();
        map.insert(0, 0);
        map.save("map", &mut Changes::default());
        for key in 0..1000 {
            map.insert(key, 1);
            map.remove(&key);
        }
        assert_eq!(map.changed, Some(HashMap::from([(0, true)])));
    }
}
