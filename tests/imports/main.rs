//! Imports go one way, so each module can be understood from the ones below it.
//!
//! In every directory, the files and subdirectories form no circle. A name counts for the file that defines it,
//! whatever re-exports it. A `mod.rs` is one of the files, except that all may use the types that it defines:
//! such a type is what the directory is about, and its fields and methods are spread over the files.

mod modules;
mod tokens;

use std::collections::BTreeMap;
use std::path::PathBuf;

use modules::{Kind, Modules};
use tokens::Path;

const HTTP_CRATES: [&str; 8] =
    ["axum", "h2", "http", "http_body", "http_body_util", "hyper", "hyper_util", "reqwest"];

/// From one entry of a directory to another, with one of the names that make the import.
type Imports = BTreeMap<(String, String), String>;

fn src() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn library() -> Modules {
    Modules::read(&|module| {
        let path = src().join(module.join("/"));
        let files = [path.join("lib.rs"), path.join("mod.rs"), path.with_extension("rs")];
        std::fs::read_to_string(files.iter().find(|file| file.exists()).unwrap()).unwrap()
    })
}

fn imports(modules: &Modules) -> Imports {
    let mut imports = Imports::new();
    for user in modules.0.keys() {
        for used in modules.used_by(user) {
            let depth = user.iter().zip(&used.module).take_while(|(ours, theirs)| ours == theirs).count();
            let entry = |module: &Path| module[..module.len().min(depth + 1)].join("/");
            let is_above = depth == used.module.len();
            if used.module != *user && !(is_above && used.kind == Kind::Type) {
                let cause = format!("{} uses {}::{}", user.join("::"), used.module.join("::"), used.name);
                imports.entry((entry(user), entry(&used.module))).or_insert(cause);
            }
        }
    }
    imports
}

/// The imports that lie on a circle.
fn circles(modules: &Modules) -> Vec<String> {
    let imports = imports(modules);
    let leads_back = |(user, used): &(String, String)| {
        let (mut reached, mut next) = (vec![used], 0);
        while let Some(&entry) = reached.get(next) {
            let onward = imports.keys().filter(|(from, to)| from == entry && !reached.contains(&to));
            reached.extend(onward.map(|(_, to)| to).collect::<Vec<_>>());
            next += 1;
        }
        reached.contains(&user)
    };
    imports.iter().filter(|(import, _)| leads_back(import)).map(|(_, cause)| cause.clone()).collect()
}

/// Where the modules in `directory` use one of `crates`, or anything from the directory `other`.
fn uses_of(modules: &Modules, directory: &str, crates: &[&str], other: &str) -> Vec<String> {
    let is_in = |module: &Path, directory: &str| module.first().is_some_and(|first| first == directory);
    let mut uses = Vec::new();
    for (user, module) in modules.0.iter().filter(|(module, _)| is_in(module, directory)) {
        let paths = module.imports.iter().map(|(_, path)| path).chain(&module.paths);
        let foreign = paths.filter(|path| path.len() > 1 && crates.contains(&path[0].as_str())).cloned();
        let ours = modules.used_by(user).map(|used| used.module).filter(|module| is_in(module, other));
        uses.extend(foreign.chain(ours).map(|path| format!("{} uses {}", user.join("::"), path.join("::"))));
    }
    uses.dedup();
    uses
}

#[track_caller]
fn assert_none(faults: Vec<String>) {
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_imports_form_a_circle_in_any_directory() {
    assert_none(circles(&library()));
}

#[test]
fn the_line_knows_no_http() {
    assert_none(uses_of(&library(), "line", &HTTP_CRATES, "http"));
}

#[test]
fn http_knows_nothing_of_the_line() {
    assert_none(uses_of(&library(), "http", &[], "line"));
}

#[test]
fn src_has_at_most_twelve_entries() {
    let entries: Vec<_> = src().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(entries.len() <= 12, "{entries:?}");
}

#[test]
fn the_gates_use_of_both_layers_is_seen() {
    let library = library();
    assert!(!uses_of(&library, "gate", &HTTP_CRATES, "").is_empty());
    assert!(!uses_of(&library, "gate", &[], "line").is_empty());
}

/// In a directory `d`, whose `mod.rs` has `parent` and whose file `a` uses `b`.
fn circles_with(parent: &str, b: &str) -> Vec<String> {
    let a = "pub struct A; pub fn a() { super::b::inner::f() }";
    let code = format!("mod d {{ {parent} mod a {{ {a} }} mod b {{ mod inner {{ fn f() {{}} {b} }} }} }}");
    circles(&Modules::read(&|_| code.clone()))
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    for (parent, b) in [
        ("", "use super::super::a::A;"),
        ("", "use crate::{d::{b, a::{self, A as B}}};"),
        ("", "use crate::d::a::{self as other}; fn g() { other::a() }"),
        ("", "fn g<'a>() { let _ = ('\"', r#\"\"\"#, crate::d::a::A, '\"'); }"),
        ("pub use a::A;", "use crate::d::A;"),
        ("pub use a::a;", "fn g() { crate::d::a() }"),
        ("pub use a::*;", "use crate::d::*; fn g(_: A) {}"),
    ] {
        let found = circles_with(parent, b);
        assert!(found.len() == 2 && found[1].starts_with("d::b::inner uses d::a::"), "{b}: {found:?}");
    }
    assert_eq!(circles_with("fn run() { a::a() }", "use crate::d::run;").len(), 3);
}

#[test]
fn comments_strings_tests_and_the_directorys_own_type_make_no_circle() {
    for (parent, b) in [
        ("", "// crate::d::a::A\n const TEXT: &str = \"\\\" crate::d::a::A\";"),
        ("", "#[cfg(test)] mod tests { use crate::d::a::A; }"),
        ("pub use a::A; const LIMIT: u8 = 1;", "use crate::d::LIMIT;"),
        ("pub struct D(a::A);", "impl crate::d::D {}"),
    ] {
        assert_none(circles_with(parent, b));
    }
}
