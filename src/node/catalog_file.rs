//! This node's copy of the catalog. With the embedded store it is the only one. With Redis it is for when Redis
//! is away at the start, or comes back empty.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::catalog::Catalog;
use crate::config::Config;
use crate::line::machine::off_runtime;
use crate::line::model::Id;
use crate::line::store::Mergeable;
use crate::line::store::redis::describe_url;

#[derive(Clone)]
pub struct CatalogFile {
    pub path: PathBuf,
    /// The file's first line. A copy of another store's rooms, such as a test's, must not be taken into this one.
    store: String,
}

pub enum Kept {
    Ours(Catalog),
    AnotherStores(Catalog),
}

impl CatalogFile {
    pub fn of(config: &Config) -> Option<Self> {
        let redis =
            config.redis.as_ref().map(|redis| format!("{} {}", describe_url(&redis.url), redis.prefix));
        let store = redis.map_or("embedded".into(), |redis| format!("redis {}", Id::hashed(&redis)));
        Some(Self { path: config.data_file.as_ref()?.with_extension("rooms"), store })
    }

    /// It blocks.
    pub fn read(&self) -> Result<Kept, String> {
        let text = match std::fs::read_to_string(&self.path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Kept::Ours(Catalog::default()));
            }
            text => text.map_err(|error| error.to_string())?,
        };
        let (store, text) = text.split_once('\n').unwrap_or_default();
        let catalog = Catalog::from_text(text).map_err(|_| "it is damaged, or is from a newer Ropeline")?;
        Ok(if store.trim() == self.store { Kept::Ours(catalog) } else { Kept::AnotherStores(catalog) })
    }

    /// The file is replaced whole or not at all, and only its owner can read it. Another store's is moved aside.
    pub async fn write(&self, catalog: &Catalog) -> std::io::Result<()> {
        let (path, text) = (self.path.clone(), format!("{}\n{}\n", self.store, catalog.to_text()));
        let old = self.clone();
        let write = move || {
            if let Ok(Kept::AnotherStores(_)) = old.read() {
                std::fs::rename(&path, path.with_extension("rooms.previous"))?;
            }
            let directory =
                path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(text.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            std::fs::File::open(directory)?.sync_all()
        };
        off_runtime(write).await?
    }
}
