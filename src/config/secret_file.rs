//! The secret of a gateway that was given none. It is kept so that a restart keeps places.

use std::io::{ErrorKind, Write};
use std::path::Path;

use super::Error;
use super::file::read_file;

pub const DEFAULT_NAME: &str = "ropeline.secret";
pub const FORMAT: &str = "ropeline-secret-1";

pub fn read_or_make(path: &Path) -> Result<String, Error> {
    let name = path.display();
    let bytes = match read_file(path, 1 << 10) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            make(path).and_then(|()| read_file(path, 1 << 10))
        }
        outcome => outcome,
    };
    let bytes = bytes.map_err(|error| {
        Error(format!("cannot keep a secret in {name}: {error}. Set `secret_file` to a writable path, or set ROPELINE_SECRET"))
    })?;
    match String::from_utf8_lossy(&bytes).split_whitespace().collect::<Vec<_>>()[..] {
        [FORMAT, secret] if secret.len() >= super::values::SHORTEST_SECRET => Ok(secret.to_owned()),
        _ => Err(Error(format!(
            "{name} is damaged, or is from a newer Ropeline. Restore it, or delete it and so void every ticket"
        ))),
    }
}

/// The file appears whole or not at all, and only its owner can read it.
fn make(path: &Path) -> std::io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    writeln!(file, "{FORMAT} {}", crate::line::token::new_secret())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
