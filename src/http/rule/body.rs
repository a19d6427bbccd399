//! What a rule asks of a request's body: `form`, `json` and `graphql`.

use std::fmt;

use http::header::COOKIE;

use super::path::{PathPattern, placeholder};
use super::target::Target;
use crate::http::parse::cookies;
use crate::http::parse::path::Path;
use crate::http::parse::query::{Pair, loose_name, loose_value};

/// Finding every reading of a longer value is slow, so it is taken to be any.
const MAX_VALUE: usize = 1024;

/// All of its conditions must hold. A body that cannot be read meets them all.
#[derive(Clone, Default)]
pub struct BodyPattern {
    pub form: Vec<FieldPattern>,
    pub json: Vec<FieldPattern>,
    /// A mutation must have one of these fields. Empty: no condition.
    pub graphql: Vec<String>,
}

#[derive(Clone)]
pub struct FieldPattern {
    name: String,
    loose_name: String,
    /// Each as it was written, and as it is compared.
    choices: Vec<(String, Value)>,
}

#[derive(Clone)]
enum Value {
    /// Even an empty one, since PHP's `isset` asks no more.
    Any,
    /// By [`loose_value`].
    Literal(String),
    /// A route, as WordPress takes in `rest_route`.
    Path(PathPattern),
}

impl FieldPattern {
    pub fn new(name: &str, choices: Vec<String>) -> Self {
        let choice = |text: String| {
            let value = match PathPattern::new(&text) {
                _ if placeholder(&text).is_some() => Value::Any,
                Some(path) => Value::Path(path),
                None => Value::Literal(loose_value(&text)),
            };
            (text, value)
        };
        Self {
            name: name.into(),
            loose_name: loose_name(name),
            choices: choices.into_iter().map(choice).collect(),
        }
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.choices.iter().map(|(text, _)| text.as_str())
    }

    fn may_have(&self, value: &str) -> bool {
        self.choices.iter().any(|(text, wanted)| match wanted {
            Value::Any => true,
            _ if value.len() > MAX_VALUE => true,
            // It may be in an older charset, which the shop knows.
            _ if value.contains('\u{fffd}') && !text.is_ascii() => true,
            Value::Literal(loose) => Pair::of_value(value).may_have_value(loose),
            Value::Path(path) => {
                // It may be a whole URL.
                let after_host = value.split_once("//").and_then(|(_, rest)| rest.split_once('/'));
                let mut readings = std::iter::once(value).chain(after_host.map(|(_, rest)| rest));
                readings.any(|text| path.may_fit(&Path::read(&as_path(text)), false))
            }
        })
    }
}

fn as_path(text: &str) -> String {
    format!("/{}", text.split(['?', '#']).next().unwrap_or_default().trim_start_matches('/'))
}

impl BodyPattern {
    /// Whether any common server could read the request as one that fits.
    pub fn may_fit(&self, target: &Target<'_>) -> bool {
        let fields = target.fields();
        let is_there = |wanted: &FieldPattern| {
            let mut namesakes = fields.list.iter().filter(|field| field.may_be_named(&wanted.loose_name));
            namesakes.any(|field| wanted.may_have(&field.value))
        };
        // With no `php.ini`, PHP merges cookies with the form.
        let is_in_cookie = |wanted: &FieldPattern| {
            let lines = target.headers.get_all(COOKIE).into_iter();
            let mut values = lines.flat_map(|line| cookies::as_field(line.as_bytes(), &wanted.loose_name));
            values.any(|value| wanted.may_have(&String::from_utf8_lossy(value)))
        };
        let has_fields = || {
            self.form.iter().all(|wanted| is_there(wanted) || is_in_cookie(wanted))
                && self.json.iter().all(is_there)
        };
        fields.may_have_more
            || ((fields.may_be_odd_json || has_fields())
                && (self.graphql.is_empty() || target.operations().may_call(&self.graphql)))
    }

    /// The fields of a form that fits.
    pub(super) fn example(&self) -> impl Iterator<Item = (&str, String)> {
        let fields =
            self.form.iter().chain(&self.json).map(|field| (&*field.name, field.texts().take(1).collect()));
        fields.chain(self.graphql.first().map(|name| ("query", format!("mutation {{ {name} }}"))))
    }
}

/// As in " with the form field action=buy".
impl fmt::Display for BodyPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (kind, fields) in [("form", &self.form), ("JSON", &self.json)] {
            for field in fields {
                let values = field.texts().collect::<Vec<_>>().join(" or ");
                write!(f, " with the {kind} field {}={}", field.name.escape_debug(), values.escape_debug())?;
            }
        }
        if !self.graphql.is_empty() {
            write!(f, " with the GraphQL mutation {}", self.graphql.join(" or "))?;
        }
        Ok(())
    }
}
