//! Snapshots: a folder for each, a file for each part, and a small file that names a shard's latest.

use std::{fs, io::ErrorKind, path::PathBuf};

use bytes::Bytes;
use outcry_types::ShardId;

use super::files;
use crate::{SnapshotInfo, StoreError};

const LATEST: &str = "latest";

pub struct Snapshots {
    path: PathBuf,
}

impl Snapshots {
    pub fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// Each part is synced at once: gigabytes flushed together would hold up the journals' syncs.
    pub fn write_part(&self, shard: ShardId, position: u64, index: u32, part: &[u8]) -> Result<(), StoreError> {
        if index == 0 {
            files::create_folder(&self.folder(shard, position))?;
            // Attempts that never finish must not fill the disk.
            self.keep_only(shard, &[position, self.latest(shard)?.map_or(position, |latest| latest.position)])?;
        }
        let written = files::write(&self.part(shard, position, index), part);
        if written.is_err() {
            // The disk may be full, and the journals need the room more.
            self.keep_only(shard, self.latest(shard)?.map(|latest| latest.position).as_slice())?;
        }
        written
    }

    pub fn finish(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        let folder = self.folder(shard, snapshot.position);
        files::create_folder(&folder)?;
        files::sync(&folder)?;
        files::save(&self.shard(shard).join(LATEST), &snapshot)?;
        self.keep_only(shard, &[snapshot.position])
    }

    pub fn latest(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        match files::load(&self.shard(shard).join(LATEST)) {
            Err(StoreError::Damaged(damage)) => {
                tracing::warn!(shard, "{damage}; doing without the snapshot");
                Ok(None)
            }
            latest => latest,
        }
    }

    pub fn read_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        let path = self.part(shard, position, index);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Err(files::damaged(&path, "it is missing")),
            part => part.map(Bytes::from).map_err(files::cannot("read", &path)),
        }
    }

    fn keep_only(&self, shard: ShardId, positions: &[u64]) -> Result<(), StoreError> {
        let folder = self.shard(shard);
        for entry in fs::read_dir(&folder).map_err(files::cannot("list", &folder))? {
            let entry = entry.map_err(files::cannot("list", &folder))?;
            if entry.file_name().to_string_lossy().parse().is_ok_and(|position| !positions.contains(&position)) {
                fs::remove_dir_all(entry.path()).map_err(files::cannot("remove", &entry.path()))?;
            }
        }
        Ok(())
    }

    fn shard(&self, shard: ShardId) -> PathBuf {
        self.path.join(shard.to_string())
    }

    fn folder(&self, shard: ShardId, position: u64) -> PathBuf {
        self.shard(shard).join(position.to_string())
    }

    fn part(&self, shard: ShardId, position: u64, index: u32) -> PathBuf {
        self.folder(shard, position).join(format!("{index}.part"))
    }
}
