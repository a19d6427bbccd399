//! The database in the data file, which is opened again after each failure. Everything here blocks.

use std::io;
use std::sync::Arc;

use anyhow::{Result, ensure};
use redb::backends::InMemoryBackend;
use redb::{ReadTransaction, ReadableDatabase, ReadableTable, StorageBackend, TableDefinition};

use super::medium::{Lent, Medium, Unopened};
use super::tables::{self, LOGS, RECORDS};
use crate::line::store::memory::persist::Changes;

const FORMAT: u64 = 2;
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// Rooms are read once, so little is worth caching.
const CACHE: usize = 4 << 20;

pub struct Database {
    medium: Box<dyn Medium>,
    /// None until the medium has been locked.
    storage: Option<Arc<dyn StorageBackend>>,
    /// None after a failure.
    open: Option<redb::Database>,
    /// What the file had at the start, while it has never been writable.
    copy: Option<redb::Database>,
    /// Tells this process from the others that have used the file.
    run: u64,
    /// None until the file has been read.
    history: Option<History>,
}

/// What the file says of the processes before this one.
#[derive(Clone, Copy)]
struct History {
    last_run: u64,
    kills: u64,
}

impl Database {
    /// A file that can only be read is opened too, and comes with the reason.
    pub fn open(medium: Box<dyn Medium>) -> Result<(Self, Option<anyhow::Error>), Unopened> {
        let mut database =
            Self { medium, storage: None, open: None, copy: None, run: rand::random(), history: None };
        let Err(error) = database.writable() else { return Ok((database, None)) };
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return Err(Unopened::InUse);
        }
        database.read_copy().map_err(|error| Unopened::Unreadable(error.to_string()))?;
        Ok((database, Some(error)))
    }

    /// How many processes have ended without writing all that they had.
    pub fn kills(&self) -> u64 {
        self.history.map_or(0, |history| history.kills)
    }

    /// `is_complete` says that this process has nothing more to lose. A repeat after a failure does no harm.
    pub fn commit(&mut self, rooms: &[(Arc<str>, Changes)], is_complete: bool) -> Result<()> {
        let committed = self.writable().and_then(|open| {
            let mut transaction = open.begin_write()?;
            // The next start then need not check the whole file.
            transaction.set_quick_repair(is_complete);
            tables::write(&transaction, rooms)?;
            if is_complete {
                transaction.open_table(META)?.insert("running", 0)?;
            }
            Ok(transaction.commit()?)
        });
        // After an I/O error, redb refuses all further use.
        committed.inspect_err(|_| self.open = None)
    }

    pub fn begin_read(&mut self) -> Result<ReadTransaction> {
        match &self.copy {
            Some(copy) => Ok(copy.begin_read()?),
            None => Ok(self.writable()?.begin_read()?),
        }
    }

    fn writable(&mut self) -> Result<&redb::Database> {
        let open = match self.open.take() {
            Some(open) => open,
            None => self.reopen()?,
        };
        Ok(self.open.insert(open))
    }

    fn reopen(&mut self) -> Result<redb::Database> {
        let storage = match &self.storage {
            Some(storage) => storage.clone(),
            None => self.storage.insert(self.medium.lock()?).clone(),
        };
        let was_empty = storage.len()? == 0;
        let open = open_on(Lent(storage.clone())).inspect_err(|_| {
            // Half a header would be taken for damage.
            if was_empty {
                let _ = storage.set_len(0);
            }
        })?;
        self.begin_run(&open)?;
        self.copy = None;
        Ok(open)
    }

    fn read_copy(&mut self) -> Result<()> {
        let (bytes, memory) = (self.medium.read_all()?, InMemoryBackend::new());
        memory.set_len(bytes.len() as u64)?;
        memory.write(0, &bytes)?;
        let copy = open_on(memory)?;
        self.begin_run(&copy)?;
        self.copy = Some(copy);
        Ok(())
    }

    /// Marks the file as this process's, and as in this release's format.
    fn begin_run(&mut self, open: &redb::Database) -> Result<()> {
        let transaction = open.begin_write()?;
        let mut meta = transaction.open_table(META)?;
        let read = |name| anyhow::Ok(meta.get(name)?.map_or(0, |value| value.value()));
        let (format, last_run) = (read("format")?, read("run")?);
        ensure!(format <= FORMAT, "it is in format {format}, from a newer Ropeline");
        if last_run == self.run {
            return Ok(());
        }
        let kills = read("kills")? + read("running")?;
        let history = self.history.get_or_insert(History { last_run, kills });
        ensure!(
            history.last_run == last_run,
            "another process has used it since this one started, so restart"
        );
        for (name, value) in [("format", FORMAT), ("run", self.run), ("kills", kills), ("running", 1)] {
            meta.insert(name, value)?;
        }
        drop(meta);
        transaction.open_table(RECORDS)?;
        transaction.open_table(LOGS)?;
        Ok(transaction.commit()?)
    }
}

fn open_on(storage: impl StorageBackend) -> Result<redb::Database> {
    Ok(redb::Database::builder().set_cache_size(CACHE).create_with_backend(storage)?)
}
