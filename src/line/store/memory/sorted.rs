//! A sorted set, ordered as Redis orders one: by score, then by member.

use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::persist::{Changes, Entries, Map, Persist};
use crate::line::model::VisitorId;

/// Runs are split at this length. Finding a rank adds up their lengths.
const RUN: usize = 1024;

#[derive(Clone, Debug)]
pub struct SortedSet<S, M = VisitorId> {
    scores: Map<M, S>,
    /// Sorted, and none empty.
    runs: Vec<Vec<(S, M)>>,
}

impl<S, M> Default for SortedSet<S, M> {
    fn default() -> Self {
        Self { scores: Map::default(), runs: Vec::new() }
    }
}

impl<S: Copy + Ord, M: Copy + Ord + Hash> SortedSet<S, M> {
    pub fn len(&self) -> u64 {
        self.scores.len() as u64
    }

    pub fn score(&self, id: M) -> Option<S> {
        self.scores.get(&id).copied()
    }

    /// The run in which `member` is or belongs, and its place there.
    fn locate(&self, member: (S, M)) -> (usize, usize) {
        let run = self.runs.partition_point(|run| run.last().is_some_and(|last| *last < member));
        let run = run.min(self.runs.len().saturating_sub(1));
        (run, self.runs.get(run).map_or(0, |members| members.partition_point(|other| *other < member)))
    }

    pub fn insert(&mut self, id: M, score: S) {
        self.remove(id);
        self.scores.insert(id, score);
        let (run, place) = self.locate((score, id));
        let Some(members) = self.runs.get_mut(run) else { return self.runs.push(vec![(score, id)]) };
        members.insert(place, (score, id));
        if members.len() == RUN {
            let back = members.split_off(RUN / 2);
            members.shrink_to_fit();
            self.runs.insert(run + 1, back);
        }
    }

    pub fn remove(&mut self, id: M) -> Option<S> {
        let score = self.scores.remove(&id)?;
        let (run, place) = self.locate((score, id));
        self.runs[run].remove(place);
        if self.runs[run].is_empty() {
            self.runs.remove(run);
        }
        Some(score)
    }

    /// 1 is first.
    pub fn position(&self, id: M, score: S) -> u64 {
        let (run, place) = self.locate((score, id));
        (self.scores.len() - self.runs.iter().skip(run).map(Vec::len).sum::<usize>() + place + 1) as u64
    }

    /// The scores at `positions`, which must rise.
    pub fn sample(&self, positions: impl Iterator<Item = u64>) -> Vec<(S, u64)> {
        let (mut runs, mut passed) = (self.runs.iter().peekable(), 0);
        positions
            .filter_map(|position| {
                while let Some(run) = runs.next_if(|run| passed + run.len() < position as usize) {
                    passed += run.len();
                }
                let (score, _) = runs.peek()?.get(position as usize - passed - 1)?;
                Some((*score, position))
            })
            .collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (S, M)> {
        self.runs.iter().flatten().copied()
    }

    /// The simulation asks at every step, and is not built for speed.
    #[cfg(test)]
    pub fn scores(&self) -> Vec<S> {
        let mut scores = Vec::with_capacity(self.scores.len());
        self.runs.iter().for_each(|run| scores.extend(run.iter().map(|(score, _)| *score)));
        scores
    }

    /// The members whose score is above `score`, in order.
    pub fn above(&self, score: S) -> impl Iterator<Item = (S, M)> {
        let first = self.runs.partition_point(|run| run.last().is_some_and(|(last, _)| *last <= score));
        self.runs.iter().skip(first).flatten().copied().skip_while(move |(other, _)| *other <= score)
    }

    /// The first `limit` members whose score is at most `score`.
    pub fn up_to(&self, score: S, limit: usize) -> Vec<M> {
        self.iter().take_while(|(other, _)| *other <= score).take(limit).map(|(_, id)| id).collect()
    }
}

impl<S, M> Persist for SortedSet<S, M>
where
    S: Copy + Ord + Serialize + DeserializeOwned,
    M: Copy + Ord + Hash + Serialize + DeserializeOwned,
{
    fn is_new(&self) -> bool {
        self.scores.is_new()
    }

    fn save(&mut self, name: &str, changes: &mut Changes) {
        self.scores.save(name, changes);
    }

    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
        self.scores.load(name, entries)
    }

    fn finish_loading(&mut self) {
        self.scores.finish_loading();
        let mut members: Vec<_> = self.scores.iter().map(|(id, score)| (*score, *id)).collect();
        members.sort_unstable();
        self.runs = members.chunks(RUN / 2).map(<[_]>::to_vec).collect();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn ranks_match_a_plain_sort_across_many_runs() {
        let mut rng = StdRng::seed_from_u64(3);
        let (mut set, mut model) = (SortedSet::default(), BTreeMap::new());
        for _ in 0..20_000 {
            let (id, score) = (VisitorId::from_bits(rng.random_range(0..6000)), rng.random_range(0..3000));
            if rng.random_bool(0.3) {
                assert_eq!(set.remove(id), model.remove(&id));
            } else {
                set.insert(id, score);
                model.insert(id, score);
            }
        }
        let mut sorted: Vec<(i32, VisitorId)> = model.into_iter().map(|(id, score)| (score, id)).collect();
        sorted.sort();
        assert_eq!(set.above(-1).collect::<Vec<_>>(), sorted);
        for ((position, (score, id)), sampled) in (1..).zip(sorted).zip(set.sample(1..=set.len())) {
            assert_eq!((set.position(id, score), sampled), (position, (score, position)));
        }
    }
}
