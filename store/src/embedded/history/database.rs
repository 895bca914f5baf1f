//! One part of history, in fjall. Being derived from the journals, it is rebuilt rather than repaired.

use std::{
    io::ErrorKind::{AlreadyExists, InvalidInput, NotFound},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use fjall::{
    Guard, Keyspace, KeyspaceCreateOptions, KvSeparationOptions, PersistMode, Slice, compaction::Leveled,
    config::FilterPolicy,
};
use outcry_types::ShardId;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;

use super::{
    chunks::{ChunkFile, Chunks},
    keys,
};
use crate::{HistoryMark, StoreError, embedded::files};

/// Live state needs nearly all of the server's memory.
const CACHE_BYTES: u64 = 16 << 20;
const MEMTABLE_BYTES: u64 = 8 << 20;
/// fjall lets its open memtable grow while it compacts, so past this much the writer waits, for a limited time.
const UNFLUSHED_BYTES: u64 = 4 * MEMTABLE_BYTES;
const FLUSH_WAIT: Duration = Duration::from_secs(5);
const FLUSH_POLL: Duration = Duration::from_millis(5);
/// Every step spans all keys, so each compaction rewrites a whole level. It waits for this many flushes, not for 4.
const FLUSHES_PER_COMPACTION: u8 = 10;
/// Two databases leave most of the usual limit of 1,024 files to sockets.
const OPEN_FILES: usize = 64;

#[derive(Clone)]
pub struct Database {
    path: PathBuf,
    /// `None` from a failed write until the next use: fjall takes no more writes until it is opened again.
    tables: Arc<RwLock<Option<Tables>>>,
}

impl Database {
    pub fn open(path: PathBuf, checked_shards: u16) -> Result<Self, StoreError> {
        let database = Self { path, tables: Arc::default() };
        let check = || (0..checked_shards).try_for_each(|shard| database.check(shard));
        match check() {
            Err(StoreError::Damaged(_)) => {
                tracing::warn!("{} is damaged; it will be rebuilt from the journals", database.path.display());
                database.close();
                files::discard(&database.path)?;
                check()?;
            }
            checked => checked?,
        }
        Ok(database)
    }

    /// Only one thread may write.
    pub fn write(
        &self,
        shard: ShardId,
        rows: Vec<(Slice, Slice)>,
        chunks: Chunks,
        mark: &HistoryMark,
    ) -> Result<(), StoreError> {
        let stored = self.mark(shard)?.tip.position;
        // Rows and mark go in together, so all that lies before the mark is there.
        if mark.tip.position <= stored {
            return Ok(());
        }
        let write = |tables: &Tables| {
            let mut batch = tables.database.batch().durability(Some(PersistMode::SyncData));
            rows.into_iter().for_each(|(key, value)| batch.insert(&tables.rows, key, value));
            for (key, row) in tables.chunks.append(chunks)? {
                batch.insert(&tables.rows, key, postcard::to_stdvec(&row)?);
            }
            batch.remove(&tables.rows, keys::mark(shard, stored));
            batch.insert(&tables.rows, keys::mark(shard, mark.tip.position), postcard::to_stdvec(mark)?);
            batch.commit()?;

            let committed = Instant::now();
            while tables.database.write_buffer_size() > UNFLUSHED_BYTES && committed.elapsed() < FLUSH_WAIT {
                thread::sleep(FLUSH_POLL);
            }
            Ok(())
        };
        self.with(write).inspect_err(|_| self.close())
    }

    pub fn mark(&self, shard: ShardId) -> Result<HistoryMark, StoreError> {
        Ok(self.list(marks(shard), true, 1)?.pop().unwrap_or_default())
    }

    pub fn get<Row: DeserializeOwned>(&self, key: Slice) -> Result<Option<Row>, StoreError> {
        self.with(|tables| Ok(tables.rows.get(key)?.map(|value| postcard::from_bytes(&value)).transpose()?))
    }

    pub fn list<Row: DeserializeOwned>(
        &self,
        keys: Range<Slice>,
        backwards: bool,
        limit: usize,
    ) -> Result<Vec<Row>, StoreError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let decode = |row: Guard| Ok(postcard::from_bytes(&row.value()?)?);
        self.with(|tables| match tables.rows.range(keys) {
            rows if backwards => rows.rev().take(limit).map(decode).collect(),
            rows => rows.take(limit).map(decode).collect(),
        })
    }

    /// Shows `more` the chunks in order, for as long as it says true.
    pub fn visit_chunks(
        &self,
        keys: Range<Slice>,
        mut more: impl FnMut(&[u8]) -> postcard::Result<bool>,
    ) -> Result<(), StoreError> {
        self.with(|tables| {
            for row in tables.rows.range(keys) {
                if !more(&tables.chunks.read(postcard::from_bytes(&row.value()?)?)?)? {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Damage to its log can make fjall skip or reorder a step without a word. Since each step removes the mark of the
    /// one before, that leaves two marks.
    fn check(&self, shard: ShardId) -> Result<(), StoreError> {
        let marks: Vec<HistoryMark> = self.list(marks(shard), false, 2)?;
        if marks.len() > 1 { Err(Fault::Hole.explain(&self.path)) } else { Ok(()) }
    }

    fn with<Output>(&self, work: impl FnOnce(&Tables) -> Result<Output, Fault>) -> Result<Output, StoreError> {
        loop {
            if let Some(tables) = &*self.tables.read() {
                return work(tables).map_err(|fault| fault.explain(&self.path));
            }
            let mut tables = self.tables.write();
            if tables.is_none() {
                files::create_folder(&self.path)?;
                *tables = Some(Tables::open(&self.path).map_err(|fault| fault.explain(&self.path))?);
            }
        }
    }

    fn close(&self) {
        *self.tables.write() = None;
    }
}

fn marks(shard: ShardId) -> Range<Slice> {
    keys::mark(shard, 0)..keys::mark(shard, u64::MAX)
}

struct Tables {
    rows: Keyspace,
    chunks: ChunkFile,
    database: fjall::Database,
}

impl Tables {
    fn open(path: &Path) -> Result<Self, Fault> {
        let database = fjall::Database::builder(path)
            .cache_size(CACHE_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .worker_threads(1)
            .open()?;
        let rows = database.keyspace("rows", || {
            KeyspaceCreateOptions::default()
                .max_memtable_size(MEMTABLE_BYTES)
                // An old auction is then written once, instead of again by each compaction.
                .with_kv_separation(Some(KvSeparationOptions::default()))
                .compaction_strategy(Arc::new(Leveled::default().with_l0_threshold(FLUSHES_PER_COMPACTION)))
                // Filters take memory and do nothing for scans, and a shard has its own for payments' ids.
                .filter_policy(FilterPolicy::disabled())
        })?;
        Ok(Self { rows, chunks: ChunkFile::open(path)?, database })
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Tables(#[from] fjall::Error),
    #[error(transparent)]
    Chunks(#[from] std::io::Error),
    #[error("a row cannot be read: {0}")]
    Row(#[from] postcard::Error),
    #[error("a step is missing or out of order")]
    Hole,
}

impl Fault {
    fn explain(&self, path: &Path) -> StoreError {
        let path = path.display();
        match self {
            // A file that is missing, misplaced or cut short is damage. Any other complaint of the system may pass.
            Self::Tables(fjall::Error::Io(error) | fjall::Error::Storage(fjall::LsmError::Io(error)))
            | Self::Chunks(error)
                if error.raw_os_error().is_some()
                    && !matches!(error.kind(), NotFound | AlreadyExists | InvalidInput) =>
            {
                StoreError::Unavailable(format!("cannot use {path}: {error}"))
            }
            Self::Tables(fjall::Error::Poisoned | fjall::Error::Locked) => {
                StoreError::Unavailable(format!("cannot write to {path}; is the disk full? ({self})"))
            }
            _ => StoreError::Damaged(format!(
                "{path} is damaged ({self}): stop Outcry, delete that folder and start again, \
                 and it will be rebuilt from the journals"
            )),
        }
    }
}
