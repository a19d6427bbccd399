//! A room's keys for its waiting page, and the file of words that one of them names.

use std::collections::BTreeMap;

use super::file::without_mark;
use super::reader::Section;
use super::values::{Parsed, closest, from_text, words};
use crate::page::{Brand, Language, Languages, Logo, Look, read_template};

const MAX_TEMPLATE: u64 = 1 << 20;
const MAX_LOGO: u64 = 128 << 10;
const MAX_WORDS: u64 = 1 << 20;
const MAX_LANGUAGES: usize = 200;
const MAX_SENTENCE: usize = 1000;

pub fn read(section: &Section<'_>) -> Look {
    let color = |text: &str| Brand::parse(text).ok_or("must be a colour in hex, such as \"#b4233c\"".into());
    Look {
        title: section.get("title", words(200)),
        message: section.get("message", words(2000)),
        logo: section.get("logo", from_text(|text| logo(section, text))),
        image: section.get("image", from_text(image)),
        brand: section.get("color", from_text(color)),
        languages: languages(section),
        template: section.file("template", MAX_TEMPLATE, |bytes| read_template(utf8(&bytes)?)),
    }
}

fn utf8(bytes: &[u8]) -> Parsed<&str> {
    std::str::from_utf8(without_mark(bytes))
        .map_err(|_| "is not UTF-8 text. Save it again with the encoding UTF-8".into())
}

fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

fn logo(section: &Section<'_>, text: &str) -> Parsed<Logo> {
    if is_url(text) {
        Ok(Logo::at(text))
    } else {
        Logo::from_file(section.file_named("logo", text, MAX_LOGO)?)
    }
}

fn image(text: &str) -> Parsed<String> {
    if !is_url(text) || text.len() > 2000 {
        return Err("must be the https:// URL of a picture, which chat apps can fetch without waiting".into());
    }
    Ok(text.to_owned())
}

fn languages(section: &Section<'_>) -> Languages {
    let fixed = section.get("language", from_text(tag));
    let changes = section.file("words", MAX_WORDS, |bytes| words_file(utf8(&bytes)?, fixed.as_deref()));
    let is_readable = changes.is_some() || !section.has("words");
    let mut languages = Languages::default();
    // In this order `de` comes before `de-CH`, which builds on it.
    for (tag, words) in changes.unwrap_or_default() {
        languages.add(&tag, words);
    }
    if let Some(Err(known)) = fixed.filter(|_| is_readable).map(|tag| languages.fix(&tag)) {
        let known = known.join(", ");
        section.mistake(
            "language",
            format!("is not one of {known}. To add it, give it a table in a `words` file"),
        );
    }
    languages
}

/// A language's tag, as people type it.
fn tag(text: &str) -> Parsed<String> {
    let tag = text.replace('_', "-");
    let (first, rest) = tag.split_at(tag.find('-').unwrap_or(tag.len()));
    let is_language = (2..=3).contains(&first.len()) && first.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_part =
        |part: &str| (2..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if !is_language || tag.len() > 35 || !rest.split('-').skip(1).all(is_part) {
        return Err(format!(
            "{:?} is not a language's tag. Write one like \"de\" or \"pt-BR\"",
            shortened(text)
        ));
    }
    Ok(first.to_ascii_lowercase() + rest)
}

fn shortened(text: &str) -> String {
    text.chars().take(40).collect()
}

/// The changed words of each language. Those above the first table are for the room's `language`.
fn words_file(text: &str, fixed: Option<&str>) -> Parsed<BTreeMap<String, BTreeMap<String, String>>> {
    let file: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("its line {line}: {}. Write key = \"text\", in straight quotes", error.message().trim())
    })?;
    let mut languages = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (name, value) in &file {
        let (tag, entries) = match (value.as_table(), fixed) {
            (Some(table), _) => (tag(name)?, table.iter().collect()),
            (None, Some(fixed)) => (fixed.to_owned(), vec![(name, value)]),
            (None, None) => {
                return Err(format!(
                    "`{}` is in no language. Put a line such as [en] above it",
                    shortened(name)
                ));
            }
        };
        let words = languages.entry(tag.clone()).or_default();
        for (key, value) in entries {
            let text = sentence(key, value).map_err(|fix| format!("[{tag}] {}: {fix}", shortened(key)))?;
            words.insert(key.clone(), text);
        }
    }
    if languages.len() > MAX_LANGUAGES {
        return Err(format!("has {} languages. Keep it to {MAX_LANGUAGES}", languages.len()));
    }
    Ok(languages)
}

fn sentence(key: &str, value: &toml::Value) -> Parsed<String> {
    let english = Language::english();
    let original = english.word(key);
    if original.is_empty() {
        return Err(match closest(key, english.keys().into_iter()) {
            Some(known) => format!("unknown word. Did you mean `{known}`?"),
            None => format!("unknown word. The words are {}", english.keys().join(", ")),
        });
    }
    let text = value.as_str().ok_or("must be text in \"quotes\"")?.replace("\r\n", "\n");
    let length = text.chars().count();
    let fits = |text: &str| placeholders(text) == placeholders(original);
    match key {
        _ if length > MAX_SENTENCE => Err(format!("has {length} characters. Shorten it to {MAX_SENTENCE}")),
        "digits" if length != 10 => Err("must be the ten digits, from zero to nine".into()),
        _ if !fits(&text) => Err(format!("must have the same {{placeholders}} as in {original:?}")),
        _ => Ok(text),
    }
}

fn placeholders(text: &str) -> Vec<&str> {
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).collect()
}
