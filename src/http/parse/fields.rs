//! Every field that a shop might find in a request.
//!
//! PHP, Rails and Java merge the query with the body, and many handlers parse a body with no look at its
//! type. So the fields are those of the query, and of the body read as a form, as multipart and as JSON.

use std::fmt;

use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, TRANSFER_ENCODING};
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::body::SentBody;
use super::multipart;
use super::path::decode;
use super::query::{loose_name, may_be_named};

const MAX_FIELDS: usize = 10_000;
/// Nested JSON repeats each name in all that is below it.
const MAX_NAME_BYTES: usize = 1 << 20;

pub struct Field {
    /// By [`loose_name`]. JSON's `{"a": {"b": 1}}` is named as a form's `a[b]`.
    pub name: String,
    /// The name without its places in lists, if it has any: `a[b]` for `a[0][b]`.
    unindexed: Option<String>,
    pub value: String,
    /// Where the JSON is a list, the number of the item that has this field, from 1. Otherwise 0.
    pub item: usize,
}

impl Field {
    /// Whether some server files it under `wanted`, which is a [`loose_name`].
    pub fn may_be_named(&self, wanted: &str) -> bool {
        may_be_named(&self.name, wanted)
            || self.unindexed.as_ref().is_some_and(|name| may_be_named(name, wanted))
    }
}

#[derive(Default)]
pub struct Fields {
    pub list: Vec<Field>,
    /// The shop may find others, which we cannot.
    pub may_have_more: bool,
    /// The body is no JSON to us, but may be to a parser that allows comments, single quotes or UTF-16.
    pub may_be_odd_json: bool,
    name_bytes: usize,
    item: usize,
}

impl Fields {
    pub fn read(query: Option<&str>, headers: &HeaderMap, body: &SentBody) -> Self {
        let mut fields = Self::default();
        fields.add_form(query.unwrap_or_default().as_bytes());
        match body.bytes() {
            Some([]) => {}
            Some(bytes) if !is_encoded(headers) => fields.add_body(headers, bytes),
            _ => fields.may_have_more = true,
        }
        fields
    }

    /// None unless `text` is JSON within the limits.
    pub fn of_json(text: &str) -> Option<Self> {
        let mut fields = Self::default();
        fields.add_json(text.as_bytes()).then_some(fields)
    }

    fn add_body(&mut self, headers: &HeaderMap, bytes: &[u8]) {
        let content_type = content_type(headers);
        self.may_have_more |= headers.get_all(CONTENT_TYPE).iter().nth(1).is_some()
            || !multipart::has_usual_charset(&content_type);
        self.add_form(bytes);
        if content_type.contains("multipart") {
            let parts = multipart::parts(headers, bytes);
            self.may_have_more |= parts.is_none();
            for (name, data) in parts.into_iter().flatten() {
                self.add(&name, &String::from_utf8_lossy(&data));
            }
        } else if !self.add_json(bytes) {
            self.may_be_odd_json = bytes.contains(&b'{');
            self.may_have_more |= content_type.contains("json");
        }
    }

    fn add_form(&mut self, form: &[u8]) {
        // Express drops a byte order mark.
        let form = form.strip_prefix("\u{feff}".as_bytes()).unwrap_or(form);
        for pair in form.split(|byte| *byte == b'&') {
            let by_semicolon = pair.contains(&b';').then(|| pair.split(|byte| *byte == b';'));
            let readings = std::iter::once(pair).chain(by_semicolon.into_iter().flatten());
            for (name, value) in readings.flat_map(form_urlencoded::parse) {
                if !self.add(&name, &value) {
                    return;
                }
            }
        }
    }

    /// Returns whether it is JSON. Repeated keys are all kept, since parsers differ on which one counts.
    fn add_json(&mut self, bytes: &[u8]) -> bool {
        let mut parser = serde_json::Deserializer::from_slice(bytes);
        Member { name: None, fields: self }.deserialize(&mut parser).and_then(|()| parser.end()).is_ok()
    }

    /// Returns false once there are too many.
    fn add(&mut self, name: &str, value: &str) -> bool {
        self.name_bytes += name.len();
        if self.list.len() >= MAX_FIELDS || self.name_bytes > MAX_NAME_BYTES {
            self.may_have_more = true;
            return false;
        }
        let name = decode(name);
        let unindexed = without_indices(&name).as_deref().map(loose_name);
        self.list.push(Field { name: loose_name(&name), unindexed, value: value.into(), item: self.item });
        true
    }
}

/// In lower case.
pub fn content_type(headers: &HeaderMap) -> String {
    let value = headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()));
    value.unwrap_or_default().to_ascii_lowercase()
}

fn is_encoded(headers: &HeaderMap) -> bool {
    let has_other_than = |name, plain: &str| {
        headers.get_all(name).iter().any(|value| !value.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    has_other_than(CONTENT_ENCODING, "identity") || has_other_than(TRANSFER_ENCODING, "chunked")
}

fn without_indices(name: &str) -> Option<String> {
    if !name.contains(['[', '.']) {
        return None;
    }
    let steps = name.split(['[', ']', '.']).filter(|step| !step.bytes().all(|byte| byte.is_ascii_digit()));
    Some(steps.collect::<Vec<_>>().join("["))
}

/// Adds one JSON value, and all that is in it. A list's items have the list's own name.
struct Member<'a> {
    /// None at the top.
    name: Option<&'a str>,
    fields: &'a mut Fields,
}

impl Member<'_> {
    fn add<E: de::Error>(&mut self, value: impl ToString) -> Result<(), E> {
        let is_added = self.name.is_none_or(|name| self.fields.add(name, &value.to_string()));
        if is_added { Ok(()) } else { Err(E::custom("too many fields")) }
    }
}

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(mut self) -> Result<(), E> {
        self.add("")
    }

    fn visit_bool<E: de::Error>(mut self, value: bool) -> Result<(), E> {
        self.add(value)
    }

    fn visit_i64<E: de::Error>(mut self, value: i64) -> Result<(), E> {
        self.add(value)
    }

    fn visit_u64<E: de::Error>(mut self, value: u64) -> Result<(), E> {
        self.add(value)
    }

    fn visit_f64<E: de::Error>(mut self, value: f64) -> Result<(), E> {
        self.add(value)
    }

    fn visit_str<E: de::Error>(mut self, value: &str) -> Result<(), E> {
        self.add(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.add("")?;
        loop {
            self.fields.item += usize::from(self.name.is_none());
            if items.next_element_seed(Member { name: self.name, fields: self.fields })?.is_none() {
                return Ok(());
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        self.add("")?;
        while let Some(key) = members.next_key::<String>()? {
            let name = self.name.map(|outer| format!("{outer}[{key}]")).unwrap_or(key);
            members.next_value_seed(Member { name: Some(&name), fields: self.fields })?;
        }
        Ok(())
    }
}
