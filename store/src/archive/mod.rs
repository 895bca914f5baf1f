//! A copy of a store's journals and snapshots, in a folder or an S3 bucket. `docs/storage.md` describes its objects.
//!
//! The journals lie in one numbered run of *volumes*, each with the next batches of every shard. A volume is made only
//! if its number is free, and only by a store whose journals hold all the volumes before. So any number of processes of
//! one store may write at once, and two stores, even copies of one, can never both add to it.

mod bucket;
mod layered;
mod reader;
mod snapshots;
mod volume;
mod writer;

use std::sync::Arc;

pub use bucket::Bucket;
use bytes::Bytes;
pub use layered::Layered;
pub use reader::Volumes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use volume::Header;
pub use writer::{Copied, Writer};
use xxhash_rust::xxh3::xxh3_64;

use crate::StoreError;

/// The version of the objects' names and framing.
const FORMAT: u32 = 1;
const HEAD: &str = "head";
const MOVED: &str = "moved";

#[derive(Clone)]
pub struct Archive {
    bucket: Arc<dyn Bucket>,
    /// Names it in messages.
    url: Arc<str>,
}

/// Whose archive it is, and how long. It is written after each volume, so that the loss of the last ones shows.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Head {
    format: u32,
    store: u64,
    shards: u16,
    volumes: u64,
}

impl Archive {
    /// `url` is a path or `s3://bucket/prefix`. Nothing is read yet. All its work runs on the caller's runtime.
    pub fn at(url: &str) -> Result<Self, StoreError> {
        Ok(Self::new(Arc::new(bucket::Objects::at(url)?), url))
    }

    pub fn new(bucket: Arc<dyn Bucket>, url: &str) -> Self {
        Self { bucket, url: url.into() }
    }

    /// All that it holds now.
    pub async fn volumes(&self) -> Result<Volumes, StoreError> {
        let head = self.head().await?.ok_or_else(|| StoreError::Refused(format!("there is no archive in {self}")))?;
        Ok(Volumes::new(self.clone(), head))
    }

    /// Notes that the store of a final archive has moved. True only for the first who says so.
    pub async fn claim_move(&self, to_store: u64) -> Result<bool, StoreError> {
        // What stands in the way may be an earlier try of this very request.
        self.bucket.create(MOVED, encode(&to_store)).await?;
        Ok(self.load(MOVED).await? == Some(to_store))
    }

    /// With any volumes that were made since it was written. `None` if no archive has been begun here.
    async fn head(&self) -> Result<Option<Head>, StoreError> {
        // In this order, since another process may be beginning the archive.
        let has_volumes = self.has_volume(0).await?;
        let Some(stored) = self.load_bytes(HEAD).await? else {
            return if has_volumes { Err(self.damaged(HEAD, "it is missing")) } else { Ok(None) };
        };
        // The format is read alone, since another one may follow it with anything.
        let mut head: Head = match self.decode(HEAD, &stored)? {
            FORMAT => self.decode(HEAD, &stored)?,
            format => return Err(StoreError::newer_format(&format!("archive in {self}"), format, FORMAT)),
        };
        if head.volumes > 0 && !has_volumes && !self.has_volume(0).await? {
            return Err(self.damaged(&volume::name(0), "it is missing"));
        }
        while self.has_volume(head.volumes).await? {
            head.volumes += 1;
        }
        Ok(Some(head))
    }

    async fn has_volume(&self, number: u64) -> Result<bool, StoreError> {
        Ok(self.bucket.get(&volume::name(number), Some(0..1)).await?.is_some())
    }

    async fn load<Value: DeserializeOwned>(&self, name: &str) -> Result<Option<Value>, StoreError> {
        self.load_bytes(name).await?.map(|bytes| self.decode(name, &bytes)).transpose()
    }

    /// Reads what [`with_checksum`] made.
    async fn load_bytes(&self, name: &str) -> Result<Option<Bytes>, StoreError> {
        self.bucket.get(name, None).await?.map(|object| self.checked(name, object)).transpose()
    }

    fn checked(&self, name: &str, mut object: Bytes) -> Result<Bytes, StoreError> {
        let checksum = object.split_off(object.len().saturating_sub(size_of::<u64>()));
        if *checksum == xxh3_64(&object).to_le_bytes() {
            Ok(object)
        } else {
            Err(self.damaged(name, "its checksum is wrong"))
        }
    }

    fn decode<Value: DeserializeOwned>(&self, name: &str, bytes: &[u8]) -> Result<Value, StoreError> {
        postcard::from_bytes(bytes).map_err(|error| self.damaged(name, error))
    }

    fn damaged(&self, name: &str, what: impl std::fmt::Display) -> StoreError {
        StoreError::Damaged(format!("the archive in {self} is damaged at {name}: {what}"))
    }
}

impl std::fmt::Display for Archive {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.url)
    }
}

fn encode(value: &impl Serialize) -> Bytes {
    with_checksum(postcard::to_stdvec(value).expect("plain data"))
}

fn with_checksum(mut bytes: Vec<u8>) -> Bytes {
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes.into()
}
