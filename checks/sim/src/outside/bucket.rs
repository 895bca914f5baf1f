//! The archive's bucket, and how a process sees it. Its faults excuse nothing: no bidder may notice them.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use bytes::Bytes;
use outcry_store::{
    StoreError,
    archive::{Archive, Bucket},
};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::{Handle, Service};

/// What is truly archived.
#[derive(Default)]
pub struct Objects(Mutex<BTreeMap<String, Bytes>>);

impl Objects {
    /// The archive as it is now, which nothing that happens later changes.
    pub fn copy(&self) -> Arc<Self> {
        Arc::new(Self(Mutex::new(self.0.lock().clone())))
    }

    pub fn volumes(&self) -> Vec<String> {
        self.0.lock().keys().filter(|name| name.starts_with("journal/")).cloned().collect()
    }
}

pub fn archive_in(bucket: Arc<dyn Bucket>) -> Archive {
    Archive::new(bucket, "the bucket")
}

#[async_trait::async_trait]
impl Bucket for Objects {
    async fn get(&self, name: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>, StoreError> {
        let Range { start, end } = range.unwrap_or(0..u64::MAX);
        Ok(self.0.lock().get(name).map(|object| object.slice(start as usize..object.len().min(end as usize))))
    }

    async fn put(&self, name: &str, contents: Bytes) -> Result<(), StoreError> {
        self.0.lock().insert(name.into(), contents);
        Ok(())
    }

    async fn create(&self, name: &str, contents: Bytes) -> Result<bool, StoreError> {
        let objects = &mut self.0.lock();
        Ok(!objects.contains_key(name) && objects.insert(name.into(), contents).is_none())
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.0.lock().remove(name);
        Ok(())
    }
}

impl Handle {
    fn objects(&self) -> &Objects {
        &self.0.outside.objects
    }

    async fn ask_bucket<T>(&self, effect: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        let world = self.world();
        let fails = || {
            self.0.machine.cut_until(Service::Archive).is_some()
                || world.strikes(world.plan.failed_archive_calls, "fault: call to the archive fails")
        };
        self.travel().await;
        if !fails() {
            let result = effect.await;
            self.travel().await;
            if !fails() {
                return result;
            }
        }
        sleep(world.millis(1..300)).await;
        Err(StoreError::Unavailable("a simulated failure of the archive".into()))
    }
}

#[async_trait::async_trait]
impl Bucket for Handle {
    async fn get(&self, name: &str, range: Option<Range<u64>>) -> Result<Option<Bytes>, StoreError> {
        if name.ends_with(".part") {
            self.world().count("path: recovery reads a snapshot from the archive");
        }
        self.ask_bucket(self.objects().get(name, range)).await
    }

    async fn put(&self, name: &str, contents: Bytes) -> Result<(), StoreError> {
        self.ask_bucket(self.objects().put(name, contents)).await
    }

    async fn create(&self, name: &str, contents: Bytes) -> Result<bool, StoreError> {
        let is_made = self.ask_bucket(self.objects().create(name, contents)).await?;
        if !is_made {
            self.world().count("path: two writers race for the archive");
        }
        Ok(is_made)
    }

    async fn delete(&self, name: &str) -> Result<(), StoreError> {
        self.ask_bucket(self.objects().delete(name)).await
    }
}
