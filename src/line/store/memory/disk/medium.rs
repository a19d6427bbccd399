//! Where the database's bytes are.

use std::fmt;
use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use redb::StorageBackend;

#[derive(Debug, thiserror::Error)]
pub enum Unopened {
    #[error("another process has it open")]
    InUse,
    /// It may hold sales, so going on without it could sell them again.
    #[error("{0}")]
    Unreadable(String),
}

/// Its `Display` is its name in messages.
pub trait Medium: fmt::Display + Send + 'static {
    /// Takes the medium for this process alone, until the result is dropped. `WouldBlock` means that another has it.
    fn lock(&self) -> io::Result<Arc<dyn StorageBackend>>;

    /// All that it holds, for when it cannot be written.
    fn read_all(&self) -> io::Result<Vec<u8>>;

    /// Whether its use must be kept off the runtime's threads.
    fn blocks(&self) -> bool {
        true
    }
}

pub struct DataFile(pub PathBuf);

impl fmt::Display for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Medium for DataFile {
    fn lock(&self) -> io::Result<Arc<dyn StorageBackend>> {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).truncate(false).mode(0o600).open(&self.0)?;
        match file.try_lock() {
            // Some network file systems have no locks.
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::Unsupported => {}
            locked => locked?,
        }
        Ok(Arc::new(LockedFile(file)))
    }

    fn read_all(&self) -> io::Result<Vec<u8>> {
        if self.0.is_file() { std::fs::read(&self.0) } else { Ok(Vec::new()) }
    }
}

/// redb's own file would give up its lock whenever the database is opened again after an error.
#[derive(Debug)]
struct LockedFile(File);

impl StorageBackend for LockedFile {
    fn len(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(out, offset)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    fn sync_data(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.0.write_all_at(data, offset)
    }
}

/// Lends storage to one database after another.
#[derive(Debug)]
pub struct Lent(pub Arc<dyn StorageBackend>);

impl StorageBackend for Lent {
    fn len(&self) -> io::Result<u64> {
        self.0.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.0.read(offset, out)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.0.set_len(len)
    }

    fn sync_data(&self) -> io::Result<()> {
        self.0.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> io::Result<()> {
        self.0.write(offset, data)
    }
}
