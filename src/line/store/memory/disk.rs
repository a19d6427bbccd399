//! The embedded store's data file. One thread writes it, and commits together all that has queued up.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use redb::backends::InMemoryBackend;
use redb::{
    Database, DatabaseError, ReadableDatabase, ReadableTable, StorageBackend, StorageError, Table,
    TableDefinition,
};
use tokio::sync::{mpsc, oneshot};

use super::record::Record;
use crate::line::store::SaleId;

const FORMAT: u64 = 1;
const META: TableDefinition<&str, u64> = TableDefinition::new("meta");
/// By room, kind and name.
const RECORDS: TableDefinition<Key, &str> = TableDefinition::new("records");
/// The file is read once, so little is worth caching.
const CACHE: usize = 4 << 20;
const MOST_IN_A_COMMIT: usize = 1000;
const FORGOTTEN_IN_A_RESET: [&str; 5] = ["sale", "sold", "buyer", "receipt", "invited"];

type Key = (&'static str, &'static str, &'static str);

pub enum Change {
    Save(Vec<Record>),
    Erase { keeps_sales: bool },
}

struct Job {
    room: String,
    change: Change,
    /// Dropped once the change is on disk, or cannot be put there.
    _done: oneshot::Sender<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unopened {
    #[error("another process has it open")]
    InUse,
    #[error("{0}")]
    Unwritable(String),
    /// It may hold sales, so going on without it could sell them again.
    #[error("{0}")]
    Unreadable(String),
}

pub struct Disk {
    database: Arc<Database>,
    /// Those who send wait for their jobs, so it holds no more than the steps that are under way.
    jobs: mpsc::UnboundedSender<Job>,
    failure: Arc<OnceLock<String>>,
}

impl Disk {
    /// It blocks.
    pub fn open(path: &Path) -> Result<Self, Unopened> {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
        let file = file.map_err(|error| Unopened::Unwritable(error.to_string()))?;
        let is_new = file.metadata().is_ok_and(|metadata| metadata.len() == 0);
        let unusable = |error: redb::Error| match is_new {
            true => Unopened::Unwritable(error.to_string()),
            false => Unopened::Unreadable(error.to_string()),
        };
        let database = match Database::builder().set_cache_size(CACHE).create_file(file) {
            Err(DatabaseError::DatabaseAlreadyOpen) => return Err(Unopened::InUse),
            Err(DatabaseError::Storage(StorageError::Io(error)))
                if error.kind() == std::io::ErrorKind::StorageFull =>
            {
                return Err(Unopened::Unwritable(error.to_string()));
            }
            opened => Arc::new(opened.map_err(|error| unusable(error.into()))?),
        };
        Self::start(format_of(&database).map_err(unusable)?, database, path)
    }

    /// What a file that cannot be written has, in memory. None if there is no such file. It blocks.
    pub fn copy_of(path: &Path) -> Result<Option<Self>, Unopened> {
        if !path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
            return Ok(None);
        }
        let copy = || -> anyhow::Result<(u64, Database)> {
            let (bytes, memory) = (std::fs::read(path)?, InMemoryBackend::new());
            memory.set_len(bytes.len() as u64)?;
            memory.write(0, &bytes)?;
            let database = Database::builder().set_cache_size(CACHE).create_with_backend(memory)?;
            Ok((format_of(&database)?, database))
        };
        let (format, database) = copy().map_err(|error| Unopened::Unreadable(error.to_string()))?;
        Self::start(format, database.into(), path).map(Some)
    }

    fn start(format: u64, database: Arc<Database>, path: &Path) -> Result<Self, Unopened> {
        if let newer @ 2.. = format {
            return Err(Unopened::Unreadable(format!("it is in format {newer}, from a newer Ropeline")));
        }
        let ((jobs, queue), failure) = (mpsc::unbounded_channel(), Arc::<OnceLock<String>>::default());
        let writer = Writer { database: database.clone(), path: path.to_owned(), failure: failure.clone() };
        let thread = std::thread::Builder::new().name("data file".into()).spawn(|| writer.run(queue));
        thread.map_err(|error| Unopened::Unwritable(error.to_string()))?;
        Ok(Self { database, jobs, failure })
    }

    /// It blocks. Sales come in their order.
    pub fn read(&self, room: &str) -> Result<Vec<Record>, String> {
        let read = || -> anyhow::Result<Vec<Record>> {
            let table = self.database.begin_read()?.open_table(RECORDS)?;
            let entries = table.range((room, "", "")..(room, AFTER_ALL, ""))?;
            entries.map(|entry| Ok(serde_json::from_str(entry?.1.value())?)).collect()
        };
        if self.failure().is_some() { Ok(Vec::new()) } else { read().map_err(|error| error.to_string()) }
    }

    /// Changes are made in the order of these calls. The future ends once this one is on disk, or cannot be.
    pub fn write(&self, room: &str, change: Change) -> impl Future<Output = ()> + use<> {
        let (done, is_done) = oneshot::channel();
        // If the writer has gone, the job is dropped, which ends the wait.
        let _ = self.jobs.send(Job { room: room.to_owned(), change, _done: done });
        async { drop(is_done.await) }
    }

    /// Why nothing more is saved.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }
}

/// It sorts after every kind and every name.
const AFTER_ALL: &str = "~";

/// A new file is given this release's.
fn format_of(database: &Database) -> Result<u64, redb::Error> {
    let transaction = database.begin_write()?;
    let found = transaction.open_table(META)?.get("format")?.map(|format| format.value());
    if found.is_none() {
        transaction.open_table(META)?.insert("format", FORMAT)?;
        transaction.open_table(RECORDS)?;
        transaction.commit()?;
    }
    Ok(found.unwrap_or(FORMAT))
}

struct Writer {
    database: Arc<Database>,
    path: PathBuf,
    failure: Arc<OnceLock<String>>,
}

impl Writer {
    fn run(self, mut queue: mpsc::UnboundedReceiver<Job>) {
        let mut jobs = Vec::new();
        while queue.blocking_recv_many(&mut jobs, MOST_IN_A_COMMIT) > 0 {
            if let Err(error) = self.commit(&jobs) {
                let failure = format!(
                    "cannot write {}: {error}. Sales and overrides from now on end with the process. Make room on \
                     its disk, restart after the sale, and correct `stock`",
                    self.path.display()
                );
                tracing::error!("{}", self.failure.get_or_init(|| failure));
                return;
            }
            jobs.clear();
        }
    }

    fn commit(&self, jobs: &[Job]) -> anyhow::Result<()> {
        if jobs.iter().all(|job| matches!(&job.change, Change::Save(records) if records.is_empty())) {
            return Ok(());
        }
        let transaction = self.database.begin_write()?;
        let mut table = transaction.open_table(RECORDS)?;
        for Job { room, change, .. } in jobs {
            match change {
                Change::Save(records) => {
                    records.iter().try_for_each(|record| save(&mut table, room, record))?
                }
                Change::Erase { keeps_sales } => {
                    forget(&mut table, room, |kind| kind != "sale" || !keeps_sales)?
                }
            }
        }
        drop(table);
        Ok(transaction.commit()?)
    }
}

fn save(table: &mut Table<'_, Key, &str>, room: &str, record: &Record) -> anyhow::Result<()> {
    let (kind, name) = match record {
        Record::Sale(sale) => {
            let SaleId { millisecond, sequence } = sale.id.parse()?;
            ("sale", format!("{millisecond:016}-{sequence:010}"))
        }
        Record::Sold(_) => ("sold", String::new()),
        Record::Buyer { id, .. } => ("buyer", id.as_str().into()),
        Record::Receipt(receipt) => ("receipt", receipt.to_string()),
        Record::Invited { invitation, .. } => ("invited", invitation.as_str().into()),
        Record::Revoked { invitation, .. } => ("revoked", invitation.as_str().into()),
        Record::Adjusted(_) => ("adjusted", String::new()),
        Record::Journal(_) => ("journal", String::new()),
        Record::Reset(_) => {
            forget(table, room, |kind| FORGOTTEN_IN_A_RESET.contains(&kind))?;
            ("reset", String::new())
        }
    };
    table.insert((room, kind, name.as_str()), serde_json::to_string(record)?.as_str())?;
    Ok(())
}

fn forget(
    table: &mut Table<'_, Key, &str>,
    room: &str,
    is_forgotten: impl Fn(&str) -> bool,
) -> redb::Result<()> {
    table.retain_in((room, "", "")..(room, AFTER_ALL, ""), |(_, kind, _), _| !is_forgotten(kind))
}
