//! Changes as text. A line `#name` begins a field's entries. Each other line is a key, a tab and a value, both JSON.
//! An empty value removes the key, and a later line wins.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::line::store::{Sale, SaleId};

/// A room's keys are spread over this many logs, so that compacting one is quick.
pub const SHARDS: usize = 64;

/// What one room has changed since it was last saved.
#[derive(Default)]
pub struct Changes {
    /// These are all of the room's entries, and replace what was saved.
    pub is_whole: bool,
    /// What to append to each log.
    pub shards: BTreeMap<u8, Vec<u8>>,
    /// The sales that were saved before are forgotten.
    pub drops_sales: bool,
    pub sales: Vec<(SaleId, Sale)>,
    /// `Some(None)` removes it.
    pub journal: Option<Option<String>>,
    /// A value could not be written as JSON, so none of this may be saved.
    pub error: Option<serde_json::Error>,
    /// Of every field, changed or not.
    #[cfg(test)]
    pub names: Vec<String>,
}

impl Changes {
    /// A value of None removes its key.
    pub fn write<K: Serialize, V: Serialize>(
        &mut self,
        name: &str,
        entries: impl IntoIterator<Item = (K, Option<V>)>,
    ) {
        #[cfg(test)]
        self.names.push(name.into());
        let (mut has_heading, mut key_text) = ([false; SHARDS], Vec::new());
        let written = entries.into_iter().try_for_each(|(key, value)| {
            key_text.clear();
            serde_json::to_writer(&mut key_text, &key)?;
            let shard = key_text.iter().map(|byte| usize::from(*byte)).sum::<usize>() % SHARDS;
            let text = self.shards.entry(shard as u8).or_default();
            if !std::mem::replace(&mut has_heading[shard], true) {
                text.extend_from_slice(format!("#{name}\n").as_bytes());
            }
            text.extend_from_slice(&key_text);
            text.push(b'\t');
            if let Some(value) = value {
                serde_json::to_writer(&mut *text, &value)?;
            }
            text.push(b'\n');
            Ok(())
        });
        if let Err(error) = written {
            self.error = Some(error);
        }
    }
}

/// What one log comes to: by field and key, the last value.
pub struct Entries<'a>(BTreeMap<&'a str, HashMap<&'a str, &'a str>>);

impl<'a> Entries<'a> {
    /// None if it is damaged.
    pub fn parse(log: &'a [u8]) -> Option<Self> {
        let (mut fields, mut current) = (BTreeMap::new(), None);
        for line in std::str::from_utf8(log).ok()?.lines() {
            if let Some(name) = line.strip_prefix('#') {
                current = Some(fields.entry(name).or_insert_with(HashMap::default));
                continue;
            }
            match line.split_once('\t')? {
                (key, "") => current.as_mut()?.remove(key),
                (key, value) => current.as_mut()?.insert(key, value),
            };
        }
        Some(Self(fields))
    }

    /// The shortest log that comes to the same.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for (name, entries) in self.0.iter().filter(|(_, entries)| !entries.is_empty()) {
            text.extend(["#", name, "\n"]);
            entries.iter().for_each(|(&key, &value)| text.extend([key, "\t", value, "\n"]));
        }
        text
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.0.keys().copied()
    }

    /// Gives `take` each entry of a field, in no order.
    pub fn read<K: DeserializeOwned, V: DeserializeOwned>(
        &self,
        name: &str,
        mut take: impl FnMut(K, V),
    ) -> serde_json::Result<()> {
        for (key, value) in self.0.get(name).into_iter().flatten() {
            take(serde_json::from_str(key)?, serde_json::from_str(value)?);
        }
        Ok(())
    }
}
