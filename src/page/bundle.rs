//! The built-in script and styles, put together from their sources with no build step.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use serde_json::json;

use super::asset::Asset;
use super::color::Color;
use super::scene::{NOTICES, SCENES};

/// Each comes after those that it imports.
const MODULES: [&str; 8] = [
    include_str!("script/given.js"),
    include_str!("script/format.js"),
    include_str!("script/visit.js"),
    include_str!("script/view.js"),
    include_str!("script/alert.js"),
    include_str!("script/onward.js"),
    include_str!("script/contact.js"),
    include_str!("script/main.js"),
];

/// The modules become one classic script, which can run while the page is being parsed. They then share
/// one scope, so their imports are not needed, and their top-level names must differ.
static CODE: LazyLock<Bytes> = LazyLock::new(|| {
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    let code = lines.map(|line| line.trim_start_matches("export ")).collect::<Vec<_>>().join("\n");
    let code = minifier::js::minify(&code).map_or_else(|_| code.clone(), |small| small.to_string());
    let [scenes, notices] =
        [serde_json::to_string(&SCENES), serde_json::to_string(&NOTICES)].map(Result::unwrap_or_default);
    format!("((TAG,WORDS)=>{{const SCENES={scenes},NOTICES={notices};{code}\n}})").into()
});

pub static STYLES: LazyLock<Asset> = LazyLock::new(|| styles(Color::DEFAULT));

/// The script with one language's words, which are fewer bytes together than apart.
pub fn script(tag: &str, words: &BTreeMap<String, String>) -> Asset {
    let arguments = format!("({},{})", json!(tag), json!(words));
    Asset::new(format!("{tag}.js"), "text/javascript; charset=utf-8", vec![CODE.clone(), arguments.into()])
}

/// A policy such as `default-src 'self'` forbids styles inside the page, so the colour is in the file.
pub fn styles(brand: Color) -> Asset {
    let source = include_str!("page.css")
        .replace("BRAND_ON_LIGHT", &brand.legible_on(Color::LIGHT_CARD).to_string())
        .replace("BRAND_ON_DARK", &brand.legible_on(Color::DARK_CARD).to_string())
        .replace("BRAND", &brand.to_string());
    let small = minifier::css::minify(&source).map_or_else(|_| source.clone(), |small| small.to_string());
    Asset::new("page.css", "text/css", vec![small.into()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_modules_declare_one_name() {
        let declared = |line: &'static str| {
            let line = line.trim_start_matches("export ").trim_start_matches("async ");
            let rest = ["function ", "const ", "let "].iter().find_map(|start| line.strip_prefix(start))?;
            rest.split(['(', ' ', ';']).next()
        };
        let mut names: Vec<_> =
            MODULES.iter().flat_map(|module| module.lines()).filter_map(declared).collect();
        names.sort_unstable();
        assert!(names.len() > 20);
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
