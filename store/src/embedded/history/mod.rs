//! History in one fjall keyspace. Being derived from the journals, it is rebuilt rather than repaired.

mod keys;
mod ledger;

use std::{
    fs,
    io::ErrorKind::{AlreadyExists, InvalidInput, NotFound},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use fjall::{Database, Keyspace, KeyspaceCreateOptions, KvSeparationOptions, PersistMode, config::FilterPolicy};
use outcry_types::{AuctionId, Award, LedgerCursor, LedgerEntry, ShardId, Slot};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;

use super::files;
use crate::{HistoryMark, HistoryStep, StoreError};

/// Live state needs nearly all of the server's memory.
const CACHE_BYTES: u64 = 16 << 20;
const MEMTABLE_BYTES: u64 = 8 << 20;
/// fjall lets its open memtable grow while it compacts, so past this much the writer waits, for a limited time.
const UNFLUSHED_BYTES: u64 = 4 * MEMTABLE_BYTES;
const FLUSH_WAIT: Duration = Duration::from_secs(5);
const FLUSH_POLL: Duration = Duration::from_millis(5);
/// Longer values are written once, to blob files, instead of again by each compaction.
const BLOB_BYTES: u32 = 256;
/// Leaves most of the usual limit of 1,024 files to sockets.
const OPEN_FILES: usize = 128;

#[derive(Clone)]
pub struct History {
    path: PathBuf,
    /// `None` from a failed write until the next use: fjall takes no more writes until it is opened again.
    tables: Arc<RwLock<Option<Tables>>>,
}

impl History {
    pub fn open(path: PathBuf, shards: u16) -> Result<Self, StoreError> {
        let discarded = path.with_extension("damaged");
        let history = Self { path, tables: Arc::default() };
        match history.with(|tables| (0..shards).try_for_each(|shard| tables.check(shard))) {
            Err(StoreError::Damaged(_)) => {
                tracing::warn!("{} is damaged; it will be rebuilt from the journals", history.path.display());
                history.close();
                // Renamed first, so that a crash cannot leave a part of it in use.
                remove(&discarded)?;
                fs::rename(&history.path, &discarded).map_err(files::cannot("move", &history.path))?;
                history.mark(0)?;
            }
            checked => checked?,
        }
        remove(&discarded)?;
        Ok(history)
    }

    /// Only one thread may write.
    pub fn write(&self, shard: ShardId, step: &HistoryStep) -> Result<(), StoreError> {
        self.with(|tables| tables.write(shard, step)).inspect_err(|_| self.close())
    }

    pub fn mark(&self, shard: ShardId) -> Result<HistoryMark, StoreError> {
        self.with(|tables| tables.mark(shard))
    }

    pub fn ledger(&self, user: &str, after: LedgerCursor, limit: usize) -> Result<Vec<LedgerEntry>, StoreError> {
        let slot = Slot::of(user);
        self.with(|tables| {
            let mut page = ledger::Page::new(user, after.number, limit);
            for chunk in tables.rows.range(keys::chunk(slot, after.position, 0)..=keys::chunk(slot, u64::MAX, u32::MAX))
            {
                if page.is_full() {
                    break;
                }
                page.take_from(&chunk.value()?)?;
            }
            Ok(page.into_entries())
        })
    }

    pub fn winners(&self, auction: AuctionId, first_serial: u32, limit: usize) -> Result<Vec<Award>, StoreError> {
        self.with(|tables| tables.list(keys::winner(auction, first_serial), keys::winner(auction, u32::MAX), limit))
    }

    pub fn awards(&self, shard: ShardId, first: u64, limit: usize) -> Result<Vec<(u64, Award)>, StoreError> {
        self.with(|tables| tables.list(keys::award(shard, first), keys::award(shard, u64::MAX), limit))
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

struct Tables {
    rows: Keyspace,
    database: Database,
}

impl Tables {
    fn open(path: &Path) -> Result<Self, Fault> {
        let database = Database::builder(path)
            .cache_size(CACHE_BYTES)
            .max_cached_files(Some(OPEN_FILES))
            .worker_threads(1)
            .open()?;
        let rows = database.keyspace("rows", || {
            KeyspaceCreateOptions::default()
                .max_memtable_size(MEMTABLE_BYTES)
                .with_kv_separation(Some(KvSeparationOptions::default().separation_threshold(BLOB_BYTES)))
                // Filters take memory and do nothing for scans.
                .filter_policy(FilterPolicy::disabled())
        })?;
        Ok(Self { rows, database })
    }

    fn write(&self, shard: ShardId, step: &HistoryStep) -> Result<(), Fault> {
        let stored = self.mark(shard)?.tip.position;
        let mut batch = self.database.batch().durability(Some(PersistMode::SyncData));
        // Rows and mark go in together, so all that lies before the mark is there, and chunks never overlap.
        let fresh = step.entries.iter().filter(|entry| entry.position >= stored);
        ledger::pack(fresh, |key, chunk| batch.insert(&self.rows, key, chunk));
        for winner in &step.winners {
            batch.insert(&self.rows, keys::winner(winner.auction, winner.gift.serial), postcard::to_stdvec(winner)?);
        }
        for award in &step.awards {
            batch.insert(&self.rows, keys::award(shard, award.0), postcard::to_stdvec(award)?);
        }
        if step.mark.tip.position > stored {
            batch.remove(&self.rows, keys::mark(shard, stored));
            batch.insert(&self.rows, keys::mark(shard, step.mark.tip.position), postcard::to_stdvec(&step.mark)?);
        }
        batch.commit()?;

        let committed = Instant::now();
        while self.database.write_buffer_size() > UNFLUSHED_BYTES && committed.elapsed() < FLUSH_WAIT {
            thread::sleep(FLUSH_POLL);
        }
        Ok(())
    }

    fn mark(&self, shard: ShardId) -> Result<HistoryMark, Fault> {
        match self.rows.range(keys::mark(shard, 0)..=keys::mark(shard, u64::MAX)).next_back() {
            Some(mark) => Ok(postcard::from_bytes(&mark.value()?)?),
            None => Ok(HistoryMark::default()),
        }
    }

    /// Damage to its log can make fjall skip or reorder a step without a word. Since each step removes the mark of the
    /// one before, that leaves two marks.
    fn check(&self, shard: ShardId) -> Result<(), Fault> {
        let marks: Vec<HistoryMark> = self.list(keys::mark(shard, 0), keys::mark(shard, u64::MAX), 2)?;
        if marks.len() > 1 { Err(Fault::Hole) } else { Ok(()) }
    }

    fn list<Row: DeserializeOwned>(&self, first: Vec<u8>, last: Vec<u8>, limit: usize) -> Result<Vec<Row>, Fault> {
        self.rows.range(first..=last).take(limit).map(|row| Ok(postcard::from_bytes(&row.value()?)?)).collect()
    }
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Tables(#[from] fjall::Error),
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

fn remove(folder: &Path) -> Result<(), StoreError> {
    if files::exists(folder)? { fs::remove_dir_all(folder).map_err(files::cannot("remove", folder)) } else { Ok(()) }
}
