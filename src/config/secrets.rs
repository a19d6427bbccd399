//! A secret may stand in the config, or be named there: `{ env = "NAME" }` or `{ file = "path" }`.
//! Either is read each time the config is. No message here repeats a secret.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use toml::de::DeValue;

use super::file::without_mark;
use super::reader::Section;
use super::secret_file;
use super::values::{self, Parsed, SHORTEST_SECRET};

const MAX_FILE: u64 = 64 << 10;
const FORMS: &str = "must be text in \"quotes\", { env = \"NAME\" } or { file = \"path\" }. For a binary secret, add \
    base64 = true to one of those two, or to { value = \"…\" }";
const NOT_EXPANDED: &str = "looks like a variable, but nothing in a config is expanded, so that very text is the secret. \
    Write { env = \"NAME\" } in its place";

pub enum Revealed {
    Text(String),
    /// It was given in base64.
    Binary(Vec<u8>),
}

impl Revealed {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary(bytes) => bytes,
        }
    }
}

/// For a secret that is text, such as a token or a URL. Spaces around it are a slip of the hand.
pub fn as_text<T>(parse: impl Fn(&str) -> Parsed<T>) -> impl Fn(Revealed) -> Parsed<T> {
    move |secret| match str::from_utf8(secret.bytes()) {
        Ok(text) => parse(text.trim()),
        Err(_) => Err("must be text, and is not once it is decoded. Remove base64 = true".into()),
    }
}

/// For the secret that signs tickets. Nothing but Ropeline uses it, so bytes that are not text can be
/// kept in base64.
pub fn for_signing(secret: Revealed) -> Parsed<String> {
    let secret = match secret {
        Revealed::Text(text) => text.trim().as_bytes().to_vec(),
        Revealed::Binary(bytes) => bytes,
    };
    if secret.len() < SHORTEST_SECRET {
        return Err(format!("must be {SHORTEST_SECRET} bytes or more. `openssl rand -base64 32` makes one"));
    }
    Ok(String::from_utf8(secret).unwrap_or_else(|binary| STANDARD_NO_PAD.encode(binary.as_bytes())))
}

impl Section<'_> {
    pub fn secret<T>(&self, key: &'static str, parse: impl Fn(Revealed) -> Parsed<T>) -> Option<T> {
        self.get(key, |value| self.secret_in(key, value, parse))
    }

    pub fn secrets<T>(&self, key: &'static str, parse: impl Fn(Revealed) -> Parsed<T>) -> Vec<T> {
        self.list(key, |value| self.secret_in(key, value, &parse))
    }

    /// Like [`Self::secret`], but the environment variable comes first.
    pub fn secret_or_variable<T>(
        &self,
        key: &'static str,
        variable: &str,
        parse: impl FnOnce(Revealed) -> Parsed<T>,
    ) -> Option<T> {
        if let Some(winner) = (self.reader.context.variable)(variable) {
            let is_same = |secret: Revealed| secret.bytes().trim_ascii() == winner.as_bytes().trim_ascii();
            if self.get(key, |value| Ok(self.reveal(key, value).is_ok_and(is_same))) == Some(false) {
                self.warn(key, &format!(
                    "is not used, since {variable} is set to something else and comes first. A variable cannot change while \
                     the gateway runs: to use the config's value, unset it and restart"
                ));
            }
        }
        self.get_or_variable(key, variable, |value| self.secret_in(key, value, parse))
    }

    /// `value` is that of `key`, or a part of it.
    pub fn secret_in<T>(
        &self,
        key: &str,
        value: &DeValue<'_>,
        parse: impl FnOnce(Revealed) -> Parsed<T>,
    ) -> Parsed<T> {
        let parsed = parse(self.reveal(key, value)?);
        if !value.as_str().is_some_and(looks_like_variable) {
            return parsed;
        }
        parsed.inspect(|_| self.warn(key, NOT_EXPANDED)).map_err(|_| NOT_EXPANDED.into())
    }

    fn reveal(&self, key: &str, value: &DeValue<'_>) -> Parsed<Revealed> {
        if let Some(text) = value.as_str() {
            return Ok(Revealed::Text(text.to_owned()));
        }
        let table = value.as_table().ok_or(FORMS)?;
        let is_base64 = table.get("base64").map(|flag| flag.get_ref().as_bool().ok_or(FORMS)).transpose()?;
        let mut sources = table.iter().filter(|(name, _)| name.get_ref() != "base64");
        let (Some((source, given)), None) = (sources.next(), sources.next()) else {
            return Err(FORMS.into());
        };
        let given = given.get_ref().as_str().ok_or(FORMS)?;
        let text = match &**source.get_ref() {
            "value" => given.to_owned(),
            "env" | "file" if !self.may_read_node(key) => {
                return Err(
                    "names a file or a variable, which a room that is made by API may not. Give the secret \
                            itself, or set it under [defaults] in the config"
                        .into(),
                );
            }
            "env" => self.variable_named(given.trim())?,
            "file" => text_of_file(&self.file_named(key, given, MAX_FILE)?)?,
            _ => return Err(FORMS.into()),
        };
        if is_base64 == Some(true) { decoded(&text).map(Revealed::Binary) } else { Ok(Revealed::Text(text)) }
    }

    fn variable_named(&self, name: &str) -> Parsed<String> {
        if name.is_empty() || name.contains(['$', '=', '\0']) {
            return Err("`env` must be only the variable's name, as in { env = \"LOGIN_SECRET\" }".into());
        }
        let text = (self.reader.context.variable)(name).ok_or_else(|| {
            // Anything else may be the secret itself, put there by mistake.
            let name = if is_variable_name(name) { name } else { "that `env` names" };
            format!("the variable {name} is not set, or is empty. Set it for this process, or use {{ file = \"path\" }}")
        })?;
        Ok(without_line_end(&text).to_owned())
    }
}

fn text_of_file(bytes: &[u8]) -> Parsed<String> {
    let text = str::from_utf8(without_mark(bytes)).map_err(|_| {
        "names a file that is not UTF-8 text. Save it as that or, if the secret is binary, in base64 with base64 = true"
    })?;
    // The file in which Ropeline kept a secret of its own can be named, to rotate away from it.
    let text = text.strip_prefix(secret_file::FORMAT).and_then(|rest| rest.strip_prefix(' ')).unwrap_or(text);
    match without_line_end(text) {
        "" => Err("names a file that is empty. Put the secret in it".into()),
        text => Ok(text.to_owned()),
    }
}

fn without_line_end(text: &str) -> &str {
    text.trim_end_matches(['\r', '\n'])
}

/// In either alphabet, padded or not, and on several lines as `base64` writes it.
fn decoded(text: &str) -> Parsed<Vec<u8>> {
    let joined: String = text.split_whitespace().collect();
    let bare = joined.trim_end_matches('=');
    let bytes = STANDARD_NO_PAD.decode(bare).or_else(|_| URL_SAFE_NO_PAD.decode(bare));
    bytes.map_err(|_| "is not base64. Encode it, or remove base64 = true".into())
}

fn is_variable_name(text: &str) -> bool {
    values::is_identifier(text, "_")
        && text.starts_with(|c: char| !c.is_ascii_digit())
        && text == text.to_uppercase()
}

/// As a shell, Kubernetes or a template would have filled it in.
fn looks_like_variable(text: &str) -> bool {
    let encloses = |open, close| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    encloses("${", "}")
        || encloses("$(", ")")
        || encloses("{{", "}}")
        || text.trim().strip_prefix('$').is_some_and(is_variable_name)
}
