//! The bytes of a config, or of a file that it names.

use std::io::{ErrorKind, Read};
use std::path::Path;

pub fn read_file(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        let cause = format!("it is over the limit of {} KiB", limit >> 10);
        return Err(std::io::Error::new(ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}

/// Windows editors put a byte-order mark first, which would hide the first PEM block.
pub fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
