//! Rust source as words and marks, and the paths that they spell.

/// Such as `["crate", "line", "Room"]`. A glob import ends in `*`.
pub type Path = Vec<String>;

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_letter)
}

fn is_letter(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Leaves out comments and the text of literals.
pub fn split(mut code: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        code = code.trim_start();
        let Some(first) = code.chars().next() else { return tokens };
        if let Some(length) = comment_length(code).or_else(|| literal_length(code)) {
            code = &code[length..];
            continue;
        }
        let length = match first {
            _ if is_letter(first) => code.find(|next| !is_letter(next)).unwrap_or(code.len()),
            _ if code.starts_with("::") || code.starts_with("..") => 2,
            _ => first.len_utf8(),
        };
        tokens.push(&code[..length]);
        code = &code[length..];
    }
}

fn comment_length(code: &str) -> Option<usize> {
    match code.get(..2)? {
        "//" => Some(code.find('\n').unwrap_or(code.len())),
        "/*" => Some(code.find("*/")? + 2),
        _ => None,
    }
}

fn literal_length(code: &str) -> Option<usize> {
    if let Some(raw) = code.strip_prefix('r').or(code.strip_prefix("br")) {
        let text = raw.trim_start_matches('#').strip_prefix('"')?;
        let end = format!("\"{}", &raw[..raw.len() - text.len() - 1]);
        return Some(code.len() - text.len() + text.find(&end)? + end.len());
    }
    let mut characters = code.char_indices();
    let (_, quote) = characters.next().filter(|(_, quote)| matches!(quote, '"' | '\''))?;
    let is_lifetime = quote == '\'' && !code.starts_with("'\\") && code.chars().nth(2) != Some('\'');
    while let Some((index, character)) = characters.next().filter(|_| !is_lifetime) {
        if character == '\\' {
            characters.next();
        } else if character == quote {
            return Some(index + 1);
        }
    }
    None
}

/// How many tokens the item at the start has: up to its `;`, or to the end of its block.
pub fn item_length(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let is_last = |token: &&str| {
        depth += i32::from(*token == "{") - i32::from(*token == "}");
        depth == 0 && matches!(*token, ";" | "}")
    };
    tokens.iter().position(is_last).unwrap() + 1
}

/// The path at the start, such as `a::b` of `a::b::<T>(c)`.
pub fn leading_path(tokens: &[&str]) -> Path {
    let further = tokens[1..].chunks_exact(2).take_while(|pair| pair[0] == "::" && is_word(pair[1]));
    std::iter::once(tokens[0]).chain(further.map(|pair| pair[1])).map(String::from).collect()
}

/// Each name that a `use` brings in, with its path. `tokens` are those after the word `use`.
pub fn imported_names(tokens: &[&str]) -> Vec<(String, Path)> {
    let (mut names, mut groups, mut path) = (Vec::new(), Vec::<Path>::new(), Path::new());
    let mut name = None;
    for (index, &token) in tokens.iter().enumerate() {
        match token {
            "::" | "as" => {}
            "{" => {
                groups.push(path.clone());
                name = None;
            }
            "," | "}" | ";" => {
                names.extend(name.take().map(|name| (name, path)));
                if token == "}" {
                    groups.pop();
                }
                path = groups.last().cloned().unwrap_or_default();
            }
            _ if index > 0 && tokens[index - 1] == "as" => name = Some(token.to_owned()),
            "self" if !path.is_empty() => name = path.last().cloned(),
            _ => {
                path.push(token.to_owned());
                name = Some(token.to_owned());
            }
        }
    }
    names
}
