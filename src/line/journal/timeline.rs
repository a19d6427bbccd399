//! What was done to a room, and what went wrong.

use serde::{Deserialize, Serialize};

use crate::line::model::{MINUTE, Timestamp};

/// Of each list. Past it the first fifth and the newest are kept, and the report says so.
const MAX_EVENTS: usize = 300;
const MAX_INTERRUPTIONS: usize = 100;
const LONGEST_TEXT: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A node could not reach Redis. That alone loses nothing.
    Outage,
    /// Redis came back with less than it had.
    DataLoss,
    /// A node stopped with no chance to report.
    NodeLost,
    /// Only in journals that 0.1.0 wrote: a node that counted nothing was running.
    EarlierRelease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Interruption {
    pub until: Timestamp,
    /// None if nothing is known of the time before.
    pub from: Option<Timestamp>,
    pub cause: Cause,
}

impl Interruption {
    /// Each node sees the same one, at slightly different times.
    fn is_same_as(&self, other: &Self) -> bool {
        let ends_before = |first: &Self, second: &Self| second.from.is_some_and(|from| first.until < from);
        let has_no_start = |one: &Self, other: &Self| one.from.is_none() && other.until < one.until - MINUTE;
        self.cause == other.cause
            && !(ends_before(self, other) || ends_before(other, self))
            && !(has_no_start(self, other) || has_no_start(other, self))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub events: Vec<Event>,
    pub interruptions: Vec<Interruption>,
    pub is_abridged: bool,
}

impl Timeline {
    pub fn add(&mut self, at: Timestamp, text: &str) {
        let event = Event { at, text: text.chars().take(LONGEST_TEXT).collect() };
        if let Err(place) = self.events.binary_search(&event) {
            self.events.insert(place, event);
        }
        self.is_abridged |= abridge(&mut self.events, MAX_EVENTS);
    }

    pub fn has_lately(&self, text: &str, now: Timestamp) -> bool {
        self.events.last().is_some_and(|last| last.text == text && now < last.at + MINUTE)
    }

    pub fn interrupt(&mut self, mut new: Interruption) {
        let all_same: Vec<_> = self.interruptions.extract_if(.., |known| known.is_same_as(&new)).collect();
        for same in all_same {
            new.from = [new.from, same.from].into_iter().flatten().min();
            new.until = new.until.max(same.until);
        }
        self.interruptions.insert(self.interruptions.partition_point(|known| *known < new), new);
        self.is_abridged |= abridge(&mut self.interruptions, MAX_INTERRUPTIONS);
    }

    pub fn merged_with(mut self, other: &Self) -> Self {
        other.events.iter().for_each(|event| self.add(event.at, &event.text));
        other.interruptions.iter().for_each(|interruption| self.interrupt(*interruption));
        self.is_abridged |= other.is_abridged;
        self
    }
}

/// Returns whether one was dropped.
fn abridge<T>(list: &mut Vec<T>, most: usize) -> bool {
    let is_too_long = list.len() > most;
    if is_too_long {
        list.remove(most / 5);
    }
    is_too_long
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line::model::SECOND;

    fn at(second: i64) -> Timestamp {
        Timestamp::default() + second * SECOND
    }

    #[test]
    fn a_long_timeline_keeps_its_start_and_its_end_and_a_stale_copy_changes_nothing() {
        let (mut timeline, mut stale) = (Timeline::default(), Timeline::default());
        for second in 0..1000 {
            timeline.add(at(second), "Paused");
            if second == 500 {
                stale = timeline.clone();
            }
        }
        let ends = [timeline.events[0].at, timeline.events[MAX_EVENTS - 1].at];
        assert_eq!((ends, timeline.events.len(), timeline.is_abridged), ([at(0), at(999)], MAX_EVENTS, true));
        assert_eq!(timeline.clone().merged_with(&stale), timeline);
    }

    #[test]
    fn what_several_nodes_saw_of_one_loss_is_one_interruption() {
        let mut timeline = Timeline::default();
        let loss = |from: Option<i64>, until| Interruption {
            from: from.map(at),
            until: at(until),
            cause: Cause::DataLoss,
        };
        for seen in
            [loss(Some(10), 12), loss(None, 13), loss(Some(9), 11), loss(Some(50), 51), loss(None, 900)]
        {
            timeline.interrupt(seen);
        }
        assert_eq!(timeline.interruptions, [loss(Some(9), 13), loss(Some(50), 51), loss(None, 900)]);
    }
}
