//! Writes an engine's snapshot to the store, and reads it back.
//!
//! The snapshot is one stream: a header, then each of the engine's byte strings, every one after its length. The
//! stream is cut into parts, and each part ends with a checksum that also covers its place.

use std::{error::Error, sync::Arc, time::Duration};

use bytes::{Buf, BufMut, Bytes};
use outcry_engine::{Engine, Restoring, SNAPSHOT_FORMAT, Snapshot};
use outcry_store::{
    SnapshotInfo, StoreError,
    archive::Archive,
    batch::{MAX_BYTES, Tip},
};
use outcry_types::ShardId;
use tokio::time::{Instant, sleep};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{archive::Archiving, context::Context, measured::measured};

const CHECKSUM_BYTES: usize = 8;
const PART_BYTES: usize = MAX_BYTES - CHECKSUM_BYTES;

const READ_RETRY: Duration = Duration::from_millis(100);
/// A part that stays unreadable for longer, as on a bad sector, is as good as damaged.
const READ_PATIENCE: Duration = Duration::from_secs(30);

type Unusable = Box<dyn Error + Send + Sync>;

/// The batches before `tip` must be durable. A failure costs only recovery time, so it is just logged.
pub async fn save(context: Arc<Context>, shard: ShardId, tip: Tip, snapshot: Snapshot) {
    let mut writer =
        Writer { context: &context, shard, info: SnapshotInfo { position: tip.position, parts: 0 }, part: Vec::new() };
    let written = async {
        writer.write(&postcard::to_stdvec(&(SNAPSHOT_FORMAT, tip)).expect("plain numbers")).await?;
        for page in snapshot {
            writer.write((*page).as_ref()).await?;
        }
        writer.flush().await?;
        measured("write_snapshot", context.store.finish_snapshot(shard, writer.info)).await
    };
    match written.await {
        Ok(()) => tracing::info!(shard, position = tip.position, "took a snapshot"),
        Err(error) => tracing::warn!(shard, %error, "could not store a snapshot"),
    }
}

/// The store's snapshot. Failing that, a trimmed journal takes one of the archive's, and so needs few of its batches.
pub async fn load(context: &Context, shard: ShardId) -> Result<Option<(Engine, Tip)>, Unusable> {
    let own = match insist(|| context.store.latest_snapshot(shard)).await? {
        Some(info) => read(context, None, shard, info).await.map(Some),
        None => Ok(None),
    };
    if let (Ok(None) | Err(_), Some(Archiving { archive, .. })) = (&own, &context.archiving)
        && context.is_trimmed(shard, 0).await?
    {
        for info in archive.snapshots(shard).await? {
            match read(context, Some(archive), shard, info).await {
                Ok(loaded) => {
                    tracing::warn!(shard, position = info.position, "using a snapshot from the archive");
                    return Ok(Some(loaded));
                }
                Err(error) => tracing::warn!(shard, %error, "a snapshot in the archive cannot be used"),
            }
        }
    }
    own
}

async fn read(
    context: &Context,
    archive: Option<&Archive>,
    shard: ShardId,
    info: SnapshotInfo,
) -> Result<(Engine, Tip), Unusable> {
    let mut reader = Reader { context, archive, shard, position: info.position, next_part: 0, part: Bytes::new() };
    let (format, tip): (u32, Tip) = postcard::from_bytes(&reader.next().await?)?;
    let mut restoring = Restoring::new(format, &reader.next().await?)?
        .ok_or_else(|| format!("it has format {format}, and this Outcry writes format {SNAPSHOT_FORMAT}"))?;
    for table in restoring.tables() {
        while table.lacks_pages() {
            table.restore_page(&reader.next().await?)?;
        }
    }
    Ok((restoring.finish(), tip))
}

/// Repeats a read while the store is unavailable, which is no reason to replay a whole journal.
async fn insist<T, Read: Future<Output = Result<T, StoreError>>>(read: impl Fn() -> Read) -> Result<T, StoreError> {
    let give_up_at = Instant::now() + READ_PATIENCE;
    loop {
        match measured("read_snapshot", read()).await {
            Err(StoreError::Unavailable(_)) if Instant::now() < give_up_at => sleep(READ_RETRY).await,
            result => return result,
        }
    }
}

fn checksum(shard: ShardId, position: u64, index: u32, part: &[u8]) -> u64 {
    xxh3_64_with_seed(part, position << 32 ^ u64::from(index) << 8 ^ u64::from(shard))
}

struct Writer<'a> {
    context: &'a Context,
    shard: ShardId,
    info: SnapshotInfo,
    part: Vec<u8>,
}

impl Writer<'_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<(), StoreError> {
        for mut rest in [&(bytes.len() as u64).to_le_bytes(), bytes] {
            while !rest.is_empty() {
                if self.part.len() == PART_BYTES {
                    self.flush().await?;
                }
                let (some, more) = rest.split_at(rest.len().min(PART_BYTES - self.part.len()));
                self.part.extend_from_slice(some);
                rest = more;
            }
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<(), StoreError> {
        let (mut part, SnapshotInfo { position, parts }) = (std::mem::take(&mut self.part), self.info);
        part.put_u64_le(checksum(self.shard, position, parts, &part));
        self.info.parts += 1;
        measured("write_snapshot", self.context.store.write_snapshot_part(self.shard, position, parts, part.into()))
            .await
    }
}

struct Reader<'a> {
    context: &'a Context,
    /// Where the snapshot is, if not in the store.
    archive: Option<&'a Archive>,
    shard: ShardId,
    position: u64,
    next_part: u32,
    part: Bytes,
}

impl Reader<'_> {
    async fn next(&mut self) -> Result<Vec<u8>, Unusable> {
        let length = (&self.read(8).await?[..]).get_u64_le();
        self.read(length as usize).await
    }

    async fn read(&mut self, length: usize) -> Result<Vec<u8>, Unusable> {
        let mut bytes = Vec::with_capacity(length.min(MAX_BYTES));
        while bytes.len() < length {
            if self.part.is_empty() {
                self.fetch().await?;
            }
            bytes.put(self.part.split_to(self.part.len().min(length - bytes.len())));
        }
        Ok(bytes)
    }

    async fn fetch(&mut self) -> Result<(), Unusable> {
        let Self { shard, position, next_part: index, .. } = *self;
        self.part = match self.archive {
            Some(archive) => insist(|| archive.snapshot_part(shard, position, index)).await?,
            None => insist(|| self.context.store.read_snapshot_part(shard, position, index)).await?,
        };
        let stored = self.part.split_off(self.part.len().saturating_sub(CHECKSUM_BYTES));
        if *stored != checksum(shard, position, index, &self.part).to_le_bytes() {
            return Err(format!("part {index} of the snapshot at batch {position} is damaged").into());
        }
        self.next_part += 1;
        Ok(())
    }
}
