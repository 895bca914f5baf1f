//! Where an archive's objects lie: a folder, or a prefix in an S3 bucket.

use std::{ops::Range, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use object_store::{
    Error, GetOptions, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, aws::AmazonS3Builder, local::LocalFileSystem,
    path::Path, prefix::PrefixStore,
};

use crate::{StoreError, embedded::files, spawner::Spawner};

/// Enough to ride out a dropped connection. A longer outage is the caller's to report.
const RETRIES: usize = 4;
const RETRY_FOR: Duration = Duration::from_secs(30);

/// Named objects, each written whole and durably, or not at all. After an error a write may still take effect.
#[async_trait::async_trait]
pub trait Bucket: Send + Sync + 'static {
    /// `None` if there is no such object. A range must start within the object, and may end past it.
    async fn get(&self, name: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>, StoreError>;

    async fn put(&self, name: &str, contents: Bytes) -> Result<(), StoreError>;

    /// False if the name is taken, perhaps by an earlier try of this very call.
    async fn create(&self, name: &str, contents: Bytes) -> Result<bool, StoreError>;

    /// The object need not exist.
    async fn delete(&self, name: &str) -> Result<(), StoreError>;
}

pub struct Objects {
    url: String,
    place: Place,
    spawner: Spawner,
}

#[derive(Clone)]
enum Place {
    /// It is looked up for each request, since it may be made, or mounted, later.
    Folder(PathBuf),
    S3(Arc<dyn ObjectStore>),
}

impl Objects {
    pub fn at(url: &str) -> Result<Self, StoreError> {
        let refuse = |why: &dyn std::fmt::Display| StoreError::Refused(format!("the archive cannot be used: {why}"));
        let place = match url.split_once("://") {
            None if !url.is_empty() => Place::Folder(url.into()),
            Some(("s3", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                // The URL goes into logs, so it must hold no password.
                if bucket.is_empty() || bucket.contains([':', '@']) {
                    return Err(refuse(&"s3:// takes a bucket's name; its server and keys go in AWS_* variables"));
                }
                let retry = RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_FOR, ..RetryConfig::default() };
                let s3 = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry).build();
                let prefix = Path::parse(prefix).map_err(|error| refuse(&error))?;
                Place::S3(Arc::new(PrefixStore::new(s3.map_err(|error| refuse(&error))?, prefix)))
            }
            _ => return Err(refuse(&"it must be a path, or s3://bucket/prefix")),
        };
        Ok(Self { url: url.into(), place, spawner: Spawner::current() })
    }

    /// `None` if what the request names does not exist.
    async fn ask<T: Send + 'static, Asked: Future<Output = Result<T, Error>> + Send>(
        &self,
        name: &str,
        writes: bool,
        request: impl FnOnce(Arc<dyn ObjectStore>, Path) -> Asked + Send + 'static,
    ) -> Result<Option<T>, StoreError> {
        let (place, path) = (self.place.clone(), Path::from(name));
        let asked = self.spawner.run(async move {
            let objects = match place {
                Place::S3(objects) => Some(objects),
                Place::Folder(folder) => tokio::task::spawn_blocking(move || open_folder(&folder, writes)).await??,
            };
            let Some(objects) = objects else { return Ok(None) };
            match request(objects, path).await {
                Err(Error::NotFound { .. }) if !writes => Ok(None),
                answer => Ok::<_, Failure>(Some(answer?)),
            }
        });
        let answer = asked.await.unwrap_or_else(|| Err("its client has stopped".into()));
        answer
            .map_err(|error| StoreError::Unavailable(format!("the archive in {} failed at {name}: {error}", self.url)))
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn open_folder(folder: &std::path::Path, make: bool) -> Result<Option<Arc<dyn ObjectStore>>, Failure> {
    if make {
        files::create_folder(folder)?;
    } else if !files::exists(folder)? {
        return Ok(None);
    }
    Ok(Some(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true).with_automatic_cleanup(true))))
}

#[async_trait::async_trait]
impl Bucket for Objects {
    async fn get(&self, name: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>, StoreError> {
        let options = GetOptions::new().with_range(range);
        self.ask(name, false, async |objects, path| objects.get_opts(&path, options).await?.bytes().await).await
    }

    async fn put(&self, name: &str, contents: Bytes) -> Result<(), StoreError> {
        self.ask(name, true, async |objects, path| objects.put(&path, contents.into()).await).await.map(drop)
    }

    async fn create(&self, name: &str, contents: Bytes) -> Result<bool, StoreError> {
        let created = self.ask(name, true, async |objects, path| {
            match objects.put_opts(&path, contents.into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => Ok(false),
                put => put.map(|_| true),
            }
        });
        Ok(created.await? == Some(true))
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.ask(name, false, async |objects, path| objects.delete(&path).await).await.map(drop)
    }
}
