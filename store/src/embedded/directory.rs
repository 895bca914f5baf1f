//! The data directory: its layout, its lock, and the making of a new store.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use outcry_types::ShardId;

use super::{files, journal::Journal, sequence::SequenceMark};
use crate::{Identity, ShardChoice, Stage, StoreError};

/// The version of the layout and of every file's framing. Format 1 differs in its history, which is rebuilt.
const FORMAT: u32 = 2;

const META: &str = "meta";
const IDENTITY: &str = "identity";
const LOCK: &str = "lock";
const JOURNALS: &str = "journal";
const SEQUENCE: &str = "sequence";
const SNAPSHOTS: &str = "snapshots";
const HISTORY: &str = "history";

pub struct DataDirectory {
    path: PathBuf,
    format: u32,
    shards: u16,
    _lock: Option<File>,
}

impl DataDirectory {
    pub fn open(path: &Path, choice: ShardChoice) -> Result<Self, StoreError> {
        // Asked before the lock too, so that a refusal leaves nothing behind in a folder that is not a store.
        choice.settle(stored_meta(path)?.map(|(_, shards)| shards), path.display())?;
        files::create_folder(path)?;
        let lock = (choice != ShardChoice::Running).then(|| lock(path)).transpose()?;
        let (format, stored) = stored_meta(path)?.unzip();
        let shards = choice.settle(stored, path.display())?;
        let directory = Self { path: path.to_owned(), format: format.unwrap_or(FORMAT), shards, _lock: lock };
        if stored.is_none() {
            directory.create_store(Identity::draw(choice))?;
        }
        directory.identity()?.admit(choice, path.display())?;
        // The process before may have died between a rename and its sync.
        files::sync(path)?;
        Ok(directory)
    }

    /// Brings the store to this format, after which an earlier build refuses it.
    pub fn upgrade(&self) -> Result<(), StoreError> {
        if self.format < FORMAT {
            tracing::info!(from = self.format, to = FORMAT, "upgrading the store; its history will be rebuilt");
            files::discard(&self.history())?;
            files::save(&self.path.join(META), &(FORMAT, self.shards))?;
        }
        Ok(())
    }

    pub fn shards(&self) -> u16 {
        self.shards
    }

    pub fn identity(&self) -> Result<Identity, StoreError> {
        Ok(files::load(&self.path.join(IDENTITY))?.unwrap_or_default())
    }

    pub fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        files::save(&self.path.join(IDENTITY), &Identity { stage, ..self.identity()? })
    }

    pub fn journal(&self, shard: ShardId) -> PathBuf {
        self.path.join(JOURNALS).join(shard.to_string())
    }

    pub fn sequence(&self) -> PathBuf {
        self.path.join(SEQUENCE)
    }

    pub fn snapshots(&self) -> PathBuf {
        self.path.join(SNAPSHOTS)
    }

    pub fn history(&self) -> PathBuf {
        self.path.join(HISTORY)
    }

    /// The staged meta file comes first and is published last, which tells a store half made from one half lost.
    fn create_store(&self, identity: Identity) -> Result<(), StoreError> {
        let meta = self.path.join(META);
        files::stage(&meta, &(FORMAT, self.shards))?;
        files::sync(&self.path)?;
        (0..self.shards).try_for_each(|shard| Journal::create(&self.journal(shard)))?;
        SequenceMark::create(&self.sequence())?;
        files::save(&self.path.join(IDENTITY), &identity)?;
        files::publish(&meta)
    }
}

/// The format and the number of shards, if a store has been made here.
fn stored_meta(path: &Path) -> Result<Option<(u32, u16)>, StoreError> {
    let meta = path.join(META);
    // The format is read alone, since another one may follow it with anything.
    match files::load::<u32>(&meta)? {
        Some(1..=FORMAT) => files::load(&meta),
        Some(format) => Err(StoreError::newer_format(&format!("store in {}", path.display()), format, FORMAT)),
        None if files::exists(&files::staged(&meta))? => Ok(None),
        None => {
            for part in [JOURNALS, SEQUENCE, SNAPSHOTS, HISTORY] {
                if files::exists(&path.join(part))? {
                    return Err(files::damaged(
                        path,
                        format_args!("it holds `{part}`, but the file `{META}` is missing"),
                    ));
                }
            }
            Ok(None)
        }
    }
}

/// The system releases the lock when the process ends, however it ends.
fn lock(directory: &Path) -> Result<File, StoreError> {
    let path = directory.join(LOCK);
    let file = files::create(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::Refused(format!(
            "the data directory {} is in use by another Outcry process: stop that one first",
            directory.display()
        ))),
        Err(TryLockError::Error(error)) => Err(files::cannot("lock", &path)(error)),
    }
}
