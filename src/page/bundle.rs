//! The built-in script and styles as files. `.ci/minify-page` makes `minified/` from their sources.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use foldhash::HashMap;
use serde_json::json;

use super::asset::Asset;
use super::color::Color;
use super::scene::{NOTICES, SCENES};

/// A function of `given`, which `script/types.d.ts` describes.
const SCRIPT: Bytes = Bytes::from_static(include_bytes!("minified/page.js"));
const RULES: Bytes = Bytes::from_static(include_bytes!("minified/page.css"));

pub static STYLES: LazyLock<Asset> = LazyLock::new(|| styles(Color::DEFAULT));

/// The script, called with one language. It is a classic script, which can run while the page is parsed.
pub fn script(tag: &str, words: &HashMap<String, String>) -> Asset {
    // Sorted, so that every node gives the file the same version.
    let words = BTreeMap::from_iter(words);
    let given = json!({ "tag": tag, "words": words, "scenes": SCENES, "notices": NOTICES });
    let call = format!("({given})");
    Asset::new(format!("{tag}.js"), "text/javascript; charset=utf-8", vec![SCRIPT, call.into()])
}

/// A policy such as `default-src 'self'` forbids styles inside the page, so the colour is in the file.
pub fn styles(brand: Color) -> Asset {
    let [light, dark] = [Color::LIGHT_CARD, Color::DARK_CARD].map(|card| brand.legible_on(card));
    let colors = format!(":root{{--brand:{brand};--accent-on-light:{light};--accent-on-dark:{dark}}}");
    Asset::new("page.css", "text/css", vec![RULES, colors.into()])
}
