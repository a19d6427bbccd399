//! `answer`: what a `done_when` rule asks of the shop's JSON.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use url::Url;

use super::location::LocationPattern;
use super::path::{ORDER, placeholder};
use crate::http::parse::graphql::Operations;

const ITEMS: &str = "items";
/// A greater number is a price or an id, and no quantity.
const MAX_ITEMS: u64 = 1_000_000;

/// All of its conditions must hold.
#[derive(Clone)]
pub struct AnswerPattern(pub Vec<AnswerField>);

#[derive(Clone)]
pub struct AnswerField {
    /// With a dot for each step into an object.
    name: String,
    /// For each step, the keys that it may have.
    steps: Vec<Vec<String>>,
    choices: Vec<String>,
    wanted: Wanted,
}

#[derive(Clone)]
enum Wanted {
    OneOfChoices,
    Any,
    Order,
    /// It need not be there.
    Items,
    Address(Arc<LocationPattern>),
}

/// What an answer that fits says of its sale.
#[derive(Default)]
pub struct Found {
    /// One request may place several, as in a batch.
    pub orders: Vec<String>,
    pub items: Option<u64>,
}

impl AnswerField {
    pub fn new(name: &str, choices: Vec<String>) -> Self {
        let only = if let [only] = &choices[..] { only.as_str() } else { "" };
        let wanted = match (placeholder(only), LocationPattern::new(only)) {
            (Some(ORDER), _) => Wanted::Order,
            (Some(ITEMS), _) => Wanted::Items,
            (Some(_), _) => Wanted::Any,
            (None, Some(address)) => Wanted::Address(Arc::new(address)),
            (None, None) => Wanted::OneOfChoices,
        };
        let steps = name.split('.').map(|step| vec![step.to_owned()]).collect();
        Self { name: name.into(), steps, choices, wanted }
    }

    /// Notes what it has `found`, and returns whether the condition holds.
    fn read(&self, json: &Value, request_url: Option<&Url>, found: &mut Found) -> bool {
        let mut values = Vec::new();
        collect(json, &self.steps, &mut values);
        let mut texts = values.iter().filter_map(|value| match value {
            Value::String(text) => Some(text.trim().to_owned()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        });
        let orders: Vec<Option<String>> = match &self.wanted {
            Wanted::OneOfChoices => return texts.any(|text| self.choices.contains(&text)),
            Wanted::Any => {
                return values.iter().any(|value| !value.is_null() && **value != false && **value != "");
            }
            Wanted::Items => {
                let counts = texts.filter_map(|text| text.parse::<f64>().ok()).map(|count| count as u64);
                found.items =
                    Some(counts.fold(0, u64::saturating_add)).filter(|sum| (1..=MAX_ITEMS).contains(sum));
                return true;
            }
            Wanted::Order => {
                texts.filter(|text| !matches!(&**text, "" | "0" | "false" | "true")).map(Some).collect()
            }
            Wanted::Address(address) => {
                let urls =
                    texts.filter(|text| !text.is_empty()).filter_map(|text| request_url?.join(&text).ok());
                urls.filter(|url| address.fits(url)).map(|url| address.order_in(&url)).collect()
            }
        };
        let holds = !orders.is_empty();
        if found.orders.is_empty() {
            found.orders = orders.into_iter().flatten().collect();
            found.orders.dedup();
        }
        holds
    }
}

/// A list is looked through, unless the step is a place in it.
fn collect<'a>(value: &'a Value, steps: &[Vec<String>], values: &mut Vec<&'a Value>) {
    let place = steps.first().and_then(|keys| keys.first()?.parse::<usize>().ok());
    match (value, steps, place) {
        (Value::Array(items), [_, rest @ ..], Some(place)) => {
            items.get(place).into_iter().for_each(|item| collect(item, rest, values));
        }
        (Value::Array(items), ..) => items.iter().for_each(|item| collect(item, steps, values)),
        (_, [], _) => values.push(value),
        (_, [keys, rest @ ..], _) => {
            keys.iter().filter_map(|key| value.get(key)).for_each(|inner| collect(inner, rest, values));
        }
    }
}

impl AnswerPattern {
    /// None unless it fits.
    pub fn read(&self, json: &Value, request_url: Option<&Url>) -> Option<Found> {
        let mut found = Found::default();
        self.0.iter().all(|field| field.read(json, request_url, &mut found)).then_some(found)
    }

    /// A GraphQL client chooses the keys of its answer. None if this answer will not say what the pattern asks.
    pub fn with_aliases_of(&self, operations: &Operations) -> Option<Self> {
        let mut fields = Vec::new();
        for field in &self.0 {
            let Some(names) = field.name.strip_prefix("data.") else {
                fields.push(field.clone());
                continue;
            };
            let names: Vec<&str> = names.split('.').filter(|name| name.parse::<usize>().is_err()).collect();
            match operations.keys_along(&names) {
                Some(keys) => {
                    fields.push(AnswerField {
                        steps: [vec![vec!["data".into()]], keys].concat(),
                        ..field.clone()
                    });
                }
                None if matches!(field.wanted, Wanted::Items) => {}
                None => return None,
            }
        }
        Some(Self(fields))
    }

    pub fn names_the_order(&self) -> bool {
        self.0.iter().any(|field| match &field.wanted {
            Wanted::Address(address) => address.names_the_order(),
            wanted => matches!(wanted, Wanted::Order),
        })
    }

    /// Whether an answer can fail it.
    pub fn has_condition(&self) -> bool {
        self.0.iter().any(|field| !matches!(field.wanted, Wanted::Items))
    }
}

/// As in "result=success and order.id={order}".
impl fmt::Display for AnswerPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.0.iter().map(|field| format!("{}={}", field.name, field.choices.join(" or ")));
        write!(f, "{}", fields.collect::<Vec<_>>().join(" and ").escape_debug())
    }
}
