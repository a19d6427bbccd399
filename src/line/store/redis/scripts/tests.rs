//! What luacheck cannot see from one file, and Redis would find only on the path that runs it.

use super::linker::{fields_used, needs, shared_files};
use super::*;

/// Lua's limits for one function.
const MAX_LOCALS: usize = 200;
const MAX_UPVALUES: usize = 60;

/// Each one's path and text.
fn files_in(directory: &'static Dir<'static>) -> impl Iterator<Item = (String, &'static str)> {
    directory.files().map(|file| (file.path().display().to_string(), file.contents_utf8().unwrap()))
}

fn steps() -> impl Iterator<Item = (String, &'static str)> {
    files_in(FILES.get_dir("steps").unwrap())
}

fn all_files() -> impl Iterator<Item = (String, &'static str)> {
    files_in(&FILES).chain(steps())
}

fn source_of(script: &Script) -> &str {
    std::str::from_utf8(&script.source).unwrap()
}

/// The names that a file declares outside its functions, its needs included.
fn count_top_level_names(text: &str) -> usize {
    let declarations = text.lines().filter_map(|line| line.strip_prefix("local "));
    declarations.map(|rest| rest.split(['=', '(']).next().unwrap().split(',').count()).sum()
}

#[test]
fn every_script_keeps_a_third_of_luas_limits_free() {
    // At worst, one function uses every name of its file as an upvalue.
    for (path, text) in all_files() {
        let names = count_top_level_names(text);
        assert!(names <= MAX_UPVALUES * 2 / 3, "{path} has {names} names at its top level: split it");
    }
    for (path, text) in steps() {
        let tables = shared_files(text, read_file).len();
        assert!(tables <= MAX_LOCALS * 2 / 3, "{path} is made of {tables} files, and each takes a local");
    }
}

#[test]
fn every_step_is_a_script_and_every_shared_file_is_in_one() {
    let mut named: Vec<_> =
        ALL.iter().map(|(name, _)| format!("steps/{}.lua", name.to_lowercase())).collect();
    let mut found: Vec<_> = steps().map(|(path, _)| path).collect();
    named.sort();
    found.sort();
    assert_eq!(named, found);
    let used: Vec<_> = steps().flat_map(|(_, text)| shared_files(text, read_file)).collect();
    for (path, text) in files_in(&FILES) {
        assert!(used.iter().any(|file| file.text == text), "no step needs {path}");
    }
}

#[test]
fn no_files_need_each_other() {
    for (path, text) in files_in(&FILES) {
        assert!(shared_files(text, read_file).iter().all(|file| file.text != text), "{path} needs itself");
    }
}

#[test]
fn a_file_takes_from_another_only_what_that_one_has() {
    for (path, text) in all_files() {
        assert_eq!(
            needs(text).count(),
            text.matches("require(").count(),
            "{path} has a need in another form"
        );
        for need in needs(text).filter(|need| !matches!(need.path, "constants" | "keys")) {
            let (table, needed) = (need.table, read_file(need.path).expect(need.path));
            assert!(needed.ends_with(&format!("\nreturn {table}\n")), "{path} has another name for {table}");
            // The rules are JSON from Rust, and leave out what is not set.
            for field in fields_used(table, text).into_iter().filter(|_| table != "rules") {
                let ways = [
                    format!("function {table}.{field}("),
                    format!("\n{table}.{field} = "),
                    format!(" {field} = "),
                ];
                assert!(
                    ways.iter().any(|way| needed.contains(way)),
                    "{path} uses {table}.{field}, which is nil"
                );
            }
        }
    }
}

#[test]
fn every_script_is_given_the_constants_and_keys_that_it_uses() {
    for (name, script) in ALL {
        let source = source_of(script);
        let (provided, code) = source.split_once("(function()").unwrap();
        for field in ["constants", "keys"].into_iter().flat_map(|table| fields_used(table, code)) {
            assert!(provided.contains(&format!("  {field} = ")), "{name} is not given {field}");
        }
    }
}

#[test]
fn a_script_has_only_what_its_step_needs() {
    let (renewal, tick) = (source_of(&RENEW_LEASES), source_of(&TICK));
    for part in ["local admission =", "local records =", "  SWEEP = ", "  turns = KEYS"] {
        assert!(tick.contains(part) && !renewal.contains(part), "{part}");
    }
}

#[test]
fn the_doctors_script_tries_every_command_that_the_others_use() {
    let tried = source_of(&DOCTOR);
    for (path, text) in all_files() {
        for call in text.split("call(\"").skip(1) {
            let command = call.split('"').next().unwrap();
            assert!(tried.contains(&format!("try(\"{command}\"")), "doctor.lua lacks {command}, of {path}");
        }
    }
}
