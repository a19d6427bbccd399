//! The keys of a rule that read bodies: `form`, `json`, `graphql` and `answer`.

use std::sync::Arc;

use toml::de::DeValue;

use super::reader::Section;
use super::values::{self, Parsed, from_text, quoted};
use crate::http::rule::{AnswerField, AnswerPattern, BodyPattern, FieldPattern};

pub const KEYS: [&str; 3] = ["form", "json", "graphql"];

pub fn body(rule: &Section<'_>) -> Option<Arc<BodyPattern>> {
    rule.needs("graphql", "path");
    rule.refuse_empty("graphql", "Name the mutation's field, as in \"placeOrder\"");
    let patterns = |key, example| {
        let pattern = |name: &str, value: &DeValue<'_>| Ok(FieldPattern::new(name, choices(value)?));
        rule.get(key, |table| fields(table, example, "", &pattern)).unwrap_or_default()
    };
    let body = BodyPattern {
        form: patterns("form", "{ action = \"buy\" }"),
        json: patterns("json", "{ method = \"order.create\" }"),
        graphql: rule.list("graphql", from_text(mutation)),
    };
    KEYS.iter().any(|key| rule.has(key)).then(|| Arc::new(body))
}

pub fn answer(rule: &Section<'_>) -> Option<AnswerPattern> {
    let field = |name: &str, value: &DeValue<'_>| {
        let choices = choices(value)?;
        let has_pattern = choices.iter().any(|choice| choice.starts_with(['{', '/']));
        if choices.len() > 1 && has_pattern {
            return Err(
                "takes a list only of plain values, as in { status = [\"paid\", \"pending\"] }".into()
            );
        }
        Ok(AnswerField::new(name, choices))
    };
    let example = "{ result = \"success\", \"order.id\" = \"{order}\" }";
    rule.get("answer", |table| fields(table, example, "", &field)).map(AnswerPattern)
}

/// TOML makes `order.id = 1` a table in a table. It means the same as `"order.id" = 1`.
fn fields<T>(
    table: &DeValue<'_>,
    example: &str,
    prefix: &str,
    parse: &impl Fn(&str, &DeValue<'_>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    let table = table.as_table().filter(|table| !table.is_empty());
    let mut list = Vec::new();
    for (name, value) in table.ok_or_else(|| format!("must be a table of fields, as in {example}"))? {
        let (name, value) = (format!("{prefix}{}", name.get_ref()), value.get_ref());
        if name.trim().is_empty() {
            return Err(format!("has a field with no name. Write it as in {example}"));
        }
        match value.as_table() {
            Some(_) => list.extend(fields(value, example, &format!("{name}."), parse)?),
            None => list.push(parse(&name, value)?),
        }
    }
    Ok(list)
}

/// A lone value counts as a list of one.
fn choices(value: &DeValue<'_>) -> Parsed<Vec<String>> {
    match value.as_array() {
        Some(list) if list.is_empty() => Err("has an empty list. Name a value, or \"{any}\"".into()),
        Some(list) => list.iter().map(|choice| scalar(choice.get_ref())).collect(),
        None => Ok(vec![scalar(value)?]),
    }
}

fn scalar(value: &DeValue<'_>) -> Parsed<String> {
    match value {
        DeValue::Integer(number) if number.radix() == 10 => Ok(number.as_str().into()),
        DeValue::Boolean(flag) => Ok(flag.to_string()),
        _ => values::text(value).map(String::from),
    }
}

fn mutation(text: &str) -> Parsed<String> {
    let is_name = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match is_name {
        true => Ok(text.into()),
        false => Err(format!(
            "{} must be the name of a field at the top of a mutation, such as \"placeOrder\"",
            quoted(text)
        )),
    }
}
