//! A room's lines, by id. Each is made when it is first used.

use std::collections::BTreeMap;
use std::ops::Deref;

use super::line::Line;
use super::persist::{Changes, Entries, Persist};
use crate::line::model::LineId;

#[derive(Clone, Debug, Default)]
pub struct Lines {
    lines: BTreeMap<LineId, Line>,
    /// Those that the disk has. None while these lines are new.
    saved: Option<Vec<LineId>>,
}

impl Deref for Lines {
    type Target = BTreeMap<LineId, Line>;

    fn deref(&self) -> &Self::Target {
        &self.lines
    }
}

impl Lines {
    pub fn get_or_make(&mut self, id: LineId) -> &mut Line {
        self.lines.entry(id).or_default()
    }
}

impl Persist for Lines {
    /// A lane's first use replaces nothing, and must not cause a million in another to be written again.
    fn is_new(&self) -> bool {
        let is_replaced = |id| self.lines.get(id).is_none_or(Line::is_new);
        self.saved.as_ref().is_none_or(|saved| saved.iter().any(is_replaced))
    }

    fn save(&mut self, name: &str, changes: &mut Changes) {
        for (LineId(id), line) in &mut self.lines {
            line.save(&format!("{name}.{id}"), changes);
        }
        self.saved = Some(self.lines.keys().copied().collect());
    }

    fn load(&mut self, name: &str, entries: &Entries<'_>) -> serde_json::Result<()> {
        let id_in = |field: &str| field.strip_prefix(name)?.split('.').nth(1)?.parse().ok();
        for id in entries.names().filter_map(id_in) {
            self.get_or_make(LineId(id));
        }
        self.lines.iter_mut().try_for_each(|(LineId(id), line)| line.load(&format!("{name}.{id}"), entries))
    }

    fn finish_loading(&mut self) {
        self.lines.values_mut().for_each(Line::finish_loading);
        self.saved = Some(self.lines.keys().copied().collect());
    }
}
