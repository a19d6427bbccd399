//! Joins Lua files into one script, since Redis has no `require`.
//!
//! A file names its needs at its head, a line each, as `local lines = require("line")`. A shared file
//! returns one table, which has the same name wherever it is used. A script is a step and all that it
//! needs, and no more, because Redis runs the whole of it on every call.
//!
//! A table that Rust provides has no file, and gets only the fields that the script names in full, as
//! in `keys.active`.

use std::collections::BTreeSet;

/// Gives the text of a file, by its path with no extension.
pub type Read = fn(&str) -> Option<&'static str>;

pub struct Need {
    pub table: &'static str,
    pub path: &'static str,
}

/// A table that Rust provides: its name, and each field's name and Lua expression.
pub struct Provided {
    pub table: &'static str,
    pub fields: Vec<(&'static str, String)>,
}

pub struct File {
    pub need: Need,
    pub text: &'static str,
}

impl Need {
    fn parse(line: &'static str) -> Option<Self> {
        let (table, path) = line.strip_prefix("local ")?.strip_suffix("\")")?.split_once(" = require(\"")?;
        Some(Self { table, path })
    }
}

impl Provided {
    fn declaration(&self, code: &str) -> String {
        let used = fields_used(self.table, code);
        let fields = self.fields.iter().filter(|(name, _)| used.contains(name));
        let fields: String = fields.map(|(name, value)| format!("  {name} = {value},\n")).collect();
        format!("local {} = {{\n{fields}}}\n", self.table)
    }
}

pub fn needs(text: &'static str) -> impl Iterator<Item = Need> {
    text.lines().filter_map(Need::parse)
}

/// Each `field` that `code` has as `table.field`, outside its comments.
pub fn fields_used<'a>(table: &str, code: &'a str) -> BTreeSet<&'a str> {
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("--"));
    let paths = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.'));
    paths.filter_map(|path| path.strip_prefix(table)?.strip_prefix('.')?.split('.').next()).collect()
}

/// All the files that `step` needs, each after its own needs.
pub fn shared_files(step: &'static str, read: Read) -> Vec<File> {
    fn visit(text: &'static str, read: Read, seen: &mut BTreeSet<&'static str>, files: &mut Vec<File>) {
        for need in needs(text) {
            if seen.insert(need.path)
                && let Some(text) = read(need.path)
            {
                visit(text, read, seen, files);
                files.push(File { need, text });
            }
        }
    }
    let mut files = Vec::new();
    visit(step, read, &mut BTreeSet::new(), &mut files);
    files
}

/// Each file becomes a function, so that its names are its own and count against its own limits.
pub fn link(step: &'static str, read: Read, provided: &[Provided]) -> String {
    let call = |text: &'static str| {
        let body: Vec<&str> = text.lines().filter(|line| Need::parse(line).is_none()).collect();
        format!("(function()\n{}\nend)()\n", body.join("\n"))
    };
    let shared = shared_files(step, read).into_iter();
    let shared = shared.map(|file| format!("local {} = {}", file.need.table, call(file.text)));
    let code: String = shared.chain([format!("return {}", call(step))]).collect();
    let declarations: String = provided.iter().map(|table| table.declaration(&code)).collect();
    declarations + &code
}
