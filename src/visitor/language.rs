//! The page's words. Each file in `locales/` is one language, named by its tag.

use std::collections::BTreeMap;
use std::sync::LazyLock;

static FILES: include_dir::Dir<'_> = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src/visitor/locales");
static ALL: LazyLock<Vec<Language>> = LazyLock::new(|| FILES.files().filter_map(Language::read).collect());
static ENGLISH: LazyLock<Language> =
    LazyLock::new(|| FILES.get_file("en.toml").and_then(Language::read).unwrap_or_default());

/// More than any browser sends.
const MAX_RANGES: usize = 32;

#[derive(Default)]
pub struct Language {
    pub tag: &'static str,
    words: BTreeMap<String, String>,
    /// The words again, for the page's script.
    pub json: String,
}

impl Language {
    fn read(file: &'static include_dir::File<'_>) -> Option<Self> {
        let words = toml::from_str(file.contents_utf8()?).ok()?;
        Some(Self {
            tag: file.path().file_stem()?.to_str()?,
            json: serde_json::to_string(&words).ok()?,
            words,
        })
    }

    /// The one that `Accept-Language` likes best.
    pub fn choose(accept: &[u8]) -> &'static Self {
        let (mut best, mut best_weight) = (&*ENGLISH, 0.0);
        for range in std::str::from_utf8(accept).unwrap_or_default().split(',').take(MAX_RANGES) {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            let weight: f32 =
                weight.trim().strip_prefix("q=").and_then(|weight| weight.parse().ok()).unwrap_or(0.0);
            let find = |tag: &str| ALL.iter().find(|language| language.tag.eq_ignore_ascii_case(tag.trim()));
            let language = find(tag).or_else(|| find(tag.split('-').next()?));
            if let Some(language) = language
                && weight > best_weight
            {
                (best, best_weight) = (language, weight);
            }
        }
        best
    }

    pub fn word(&self, key: &str) -> &str {
        self.words.get(key).map_or("", String::as_str)
    }

    /// `page.js` words a wait in the same way.
    pub fn span(&self, seconds: u64) -> String {
        let minutes = (seconds + 30) / 60;
        let (key, number) = match minutes {
            _ if seconds < 55 => ("seconds", seconds.max(1).div_ceil(5) * 5),
            0..100 => ("minutes", minutes),
            100..2880 => ("hours", (minutes + 30) / 60),
            _ => ("days", (minutes + 720) / 1440),
        };
        self.word(key).replace("{n}", &number.to_string())
    }

    pub fn number(&self, number: u64) -> String {
        let digits = number.to_string();
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(self.word("thousands"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_word_and_placeholder() {
        assert_eq!(ALL.len(), FILES.files().count());
        let shape = |language: &Language| -> Vec<_> {
            language
                .words
                .iter()
                .map(|(key, text)| (key.clone(), text.contains("{n}"), text.contains('<')))
                .collect()
        };
        for language in ALL.iter() {
            assert_eq!(shape(language), shape(&ENGLISH), "{}", language.tag);
        }
    }

    #[test]
    fn the_best_liked_language_that_exists_is_chosen() {
        for (accept, tag) in [
            ("ko-KR,ko;q=0.9,en-US;q=0.8", "ko"),
            ("en;q=0.5, KO", "ko"),
            ("fr, en;q=0.8, ko;q=0.7", "en"),
            ("ko;q=0", "en"),
            ("kok", "en"),
            ("", "en"),
        ] {
            assert_eq!(Language::choose(accept.as_bytes()).tag, tag, "{accept}");
        }
    }
}
