//! Finds the few patterns that a request may fit, among thousands.
//!
//! A pattern's *keys* are the words that every request that fits it must have: its literal segments
//! and query values. Each pattern is filed under its rarest key, and a request looks up its own words.

use foldhash::{HashMap, HashMapExt};

use super::path::PathPattern;
use super::query::{MAX_PAIRS, QueryPattern};
use super::target::Target;

/// Trying this many is quicker than looking them up.
const FEW: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key<'a> {
    Segment(&'a str),
    Value(&'a str),
}

pub fn keys_of<'a>(path: Option<&'a PathPattern>, query: &'a QueryPattern) -> Vec<Key<'a>> {
    let segments = path.into_iter().flat_map(PathPattern::literals).map(Key::Segment);
    segments.chain(query.literals().map(Key::Value)).collect()
}

pub struct Index<T> {
    /// Tried for every request.
    unfiled: Vec<T>,
    shelves: Vec<Vec<T>>,
    /// Each key's place in `shelves`.
    by_segment: HashMap<String, usize>,
    by_value: HashMap<String, usize>,
    longest_segment: usize,
}

impl<T> Index<T> {
    pub fn new(entries: Vec<(Vec<Key<'_>>, T)>) -> Self {
        let mut uses: HashMap<Key<'_>, usize> = HashMap::new();
        for key in entries.iter().flat_map(|(keys, _)| keys) {
            *uses.entry(*key).or_default() += 1;
        }
        let (mut unfiled, mut shelves) = (Vec::new(), Vec::new());
        let (mut by_segment, mut by_value) = (HashMap::new(), HashMap::new());
        let is_worth_filing = entries.len() > FEW;
        for (keys, entry) in entries {
            let rarest = keys.into_iter().min_by_key(|key| uses.get(key));
            let (places, word) = match rarest.filter(|_| is_worth_filing) {
                Some(Key::Segment(word)) => (&mut by_segment, word),
                Some(Key::Value(word)) => (&mut by_value, word),
                None => {
                    unfiled.push(entry);
                    continue;
                }
            };
            let place = *places.entry(word.to_owned()).or_insert_with(|| {
                shelves.push(Vec::new());
                shelves.len() - 1
            });
            shelves[place].push(entry);
        }
        let longest_segment = by_segment.keys().map(String::len).max().unwrap_or(0);
        Self { unfiled, shelves, by_segment, by_value, longest_segment }
    }

    /// Every entry whose pattern may fit, once, and some whose patterns do not.
    pub fn candidates<'a>(&'a self, target: &Target<'_>) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let mut places: Vec<usize> = Vec::new();
        if !self.by_segment.is_empty() {
            for name in target.path.names() {
                // `rock.json` may be `rock`.
                let ends = name.match_indices('.').map(|(dot, _)| dot).chain([name.len()]);
                let stems = ends.take_while(|end| *end <= self.longest_segment).map(|end| &name[..end]);
                places.extend(stems.filter_map(|stem| self.by_segment.get(stem)));
            }
        }
        if !self.by_value.is_empty() {
            let readings = target.pairs().iter().flat_map(|pair| &pair.readings);
            places.extend(readings.filter_map(|reading| self.by_value.get(reading)));
            if target.pairs().len() > MAX_PAIRS || target.pairs().iter().any(|pair| pair.may_be_any_number) {
                places.extend(self.by_value.values());
            }
        }
        places.sort_unstable();
        places.dedup();
        self.unfiled.iter().chain(places.into_iter().flat_map(|place| &self.shelves[place]))
    }
}
