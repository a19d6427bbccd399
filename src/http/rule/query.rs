//! The parameters that a rule asks of a query. A value of `{name}` stands for any that is not empty.

use std::fmt;

use super::path::{ORDER, placeholder};
use crate::http::parse::query::{Pair, loose_name, loose_value};

/// PHP, Django and Express stop at this many parameters. Searching a longer query for each of 2,000
/// rooms would be slow, so it is taken to have anything, and to be sure of nothing.
pub const MAX_PAIRS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parameter {
    name: String,
    loose_name: String,
    value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Value {
    Literal { text: String, loose: String },
    Any { is_order: bool },
}

impl Parameter {
    pub fn new(name: &str, value: &str) -> Self {
        match placeholder(value) {
            Some(word) => Self { value: Value::Any { is_order: word == ORDER }, ..Self::literal(name, "") },
            None => Self::literal(name, value),
        }
    }

    pub fn literal(name: &str, value: &str) -> Self {
        let value = Value::Literal { text: value.into(), loose: loose_value(value) };
        Self { name: name.into(), loose_name: loose_name(name), value }
    }

    /// The pairs that some server would take for this parameter, whatever their values.
    fn namesakes<'a>(&'a self, pairs: &'a [Pair<'a>]) -> impl Iterator<Item = &'a Pair<'a>> {
        pairs.iter().filter(|pair| pair.may_be_named(&self.loose_name))
    }

    fn may_have_value_of(&self, pair: &Pair<'_>) -> bool {
        match &self.value {
            Value::Literal { loose, .. } => pair.may_have_value(loose),
            Value::Any { .. } => !pair.value.is_empty(),
        }
    }

    fn is_plainly(&self, pair: &Pair<'_>) -> bool {
        let Some((name, value)) = form_urlencoded::parse(pair.text.as_bytes()).next() else { return false };
        let has_value = match &self.value {
            Value::Literal { text, .. } => value == *text,
            Value::Any { .. } => !pair.value.is_empty(),
        };
        name == self.name && has_value && !pair.needs_semicolons
    }

    fn is_literal(&self) -> bool {
        matches!(self.value, Value::Literal { .. })
    }
}

/// All of its parameters must be there.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct QueryPattern {
    /// Sorted.
    parameters: Vec<Parameter>,
}

impl FromIterator<Parameter> for QueryPattern {
    fn from_iter<I: IntoIterator<Item = Parameter>>(parameters: I) -> Self {
        let mut parameters: Vec<Parameter> = parameters.into_iter().collect();
        parameters.sort();
        Self { parameters }
    }
}

impl QueryPattern {
    pub fn is_empty(&self) -> bool {
        self.parameters.is_empty()
    }

    /// Of two patterns that surely fit, the greater wins.
    pub fn rank(&self) -> (usize, usize) {
        (self.parameters.len(), self.literals().count())
    }

    /// Every query that may fit has each of these among its readings.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.parameters.iter().filter_map(|parameter| match &parameter.value {
            Value::Literal { loose, .. } => Some(loose.as_str()),
            Value::Any { .. } => None,
        })
    }

    /// Whether some server would find each parameter.
    pub fn may_fit(&self, pairs: &[Pair<'_>]) -> bool {
        if pairs.len() > MAX_PAIRS {
            return true;
        }
        self.parameters
            .iter()
            .all(|wanted| wanted.namesakes(pairs).any(|pair| wanted.may_have_value_of(pair)))
    }

    /// Whether every server would find each parameter, and no other value for it.
    pub fn surely_fits(&self, pairs: &[Pair<'_>]) -> bool {
        pairs.len() <= MAX_PAIRS
            && self.may_fit(pairs)
            && self
                .parameters
                .iter()
                .all(|wanted| wanted.namesakes(pairs).all(|pair| wanted.is_plainly(pair)))
    }

    /// Whether the query plainly has each parameter once, and otherwise only the `allowed` ones.
    pub fn is_all_of(&self, pairs: &[Pair<'_>], allowed: &[AllowedName]) -> bool {
        let is_there_once =
            |wanted: &Parameter| pairs.iter().filter(|pair| wanted.is_plainly(pair)).count() == 1;
        let is_listed = |pair: &Pair<'_>| {
            if self.parameters.iter().any(|wanted| pair.may_be_named(&wanted.loose_name)) {
                return self.parameters.iter().any(|wanted| wanted.is_plainly(pair));
            }
            let name = form_urlencoded::parse(pair.text.as_bytes()).next().unwrap_or_default().0;
            allowed.iter().any(|allowed| allowed.fits(&name))
        };
        pairs.iter().all(|pair| !pair.text.contains(';') && is_listed(pair))
            && self.parameters.iter().all(is_there_once)
    }

    /// Whether this says at least as much as `other` of each parameter that `other` names.
    pub fn settles(&self, other: &Self) -> bool {
        other.parameters.iter().all(|theirs| {
            let mut ours = self.parameters.iter().filter(|ours| ours.loose_name == theirs.loose_name);
            ours.any(|ours| ours.is_literal() || !theirs.is_literal())
        })
    }

    fn order_parameter(&self) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.value == Value::Any { is_order: true })
    }

    pub fn names_the_order(&self) -> bool {
        self.order_parameter().is_some()
    }

    /// Each name, with its value unless that is a placeholder.
    pub fn entries(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.parameters.iter().map(|parameter| match &parameter.value {
            Value::Literal { text, .. } => (parameter.name.as_str(), Some(text.as_str())),
            Value::Any { .. } => (parameter.name.as_str(), None),
        })
    }

    /// What the query has in the place of `{order}`. Of several values, most servers take the last.
    pub fn order_in(&self, pairs: &[Pair<'_>]) -> Option<String> {
        let named = self.order_parameter()?.namesakes(pairs).filter(|pair| !pair.value.is_empty());
        named.last().map(|pair| pair.value.clone())
    }
}

impl fmt::Display for QueryPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, parameter) in self.parameters.iter().enumerate() {
            let value = match &parameter.value {
                Value::Literal { text, .. } => text,
                Value::Any { is_order: true } => "{order}",
                Value::Any { is_order: false } => "{any}",
            };
            let separator = if index == 0 { "" } else { "&" };
            write!(f, "{separator}{}={}", parameter.name.escape_debug(), value.escape_debug())?;
        }
        Ok(())
    }
}

/// An entry of `allow_query`.
#[derive(Clone, Debug)]
pub enum AllowedName {
    Exactly(String),
    /// Written with a final `*`.
    StartingWith(String),
}

impl AllowedName {
    pub fn fits(&self, name: &str) -> bool {
        let is_plain = |rest: &str| rest.chars().all(|c| c.is_alphanumeric() || "-_.[]".contains(c));
        match self {
            Self::Exactly(allowed) => name == allowed,
            Self::StartingWith(start) => name.strip_prefix(start).is_some_and(is_plain),
        }
    }
}

impl fmt::Display for AllowedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(name) => write!(f, "{}", name.escape_debug()),
            Self::StartingWith(start) => write!(f, "{}*", start.escape_debug()),
        }
    }
}
