//! The flags that say where a store and its archive are.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::bail;
use clap::Args;
use outcry_node::Archiving;
use outcry_store::{
    EmbeddedStore, ScyllaStore, ShardChoice, Store,
    archive::{Archive, Layered},
};

use crate::flags::{self, DEFAULT_KEYSPACE, Scylla};

/// A store of either kind, for the commands that work on one from outside.
#[derive(Args, Clone)]
pub struct Location {
    /// The data directory of `outcry serve`. It is used, if given, rather than --scylla
    #[arg(long, env = "OUTCRY_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The cluster's keyspace
    #[arg(long, env = "OUTCRY_KEYSPACE", default_value = DEFAULT_KEYSPACE, value_name = "NAME")]
    keyspace: String,
    #[command(flatten)]
    scylla: Scylla,
}

#[derive(Args)]
#[command(next_help_heading = "Archive")]
pub struct ArchiveFlags {
    /// Copy the journals there as they grow: a path, or s3://bucket/prefix with the usual AWS_* variables
    #[arg(long, env = "OUTCRY_ARCHIVE", value_name = "URL")]
    archive: Option<String>,
    /// Drop batches from the store this long after they are archived, such as 7d [default: never]
    #[arg(long, env = "OUTCRY_KEEP_JOURNAL", value_name = "DURATION", value_parser = flags::duration)]
    #[arg(requires = "archive")]
    keep_journal: Option<Duration>,
}

impl Location {
    pub fn is_given(&self) -> bool {
        self.data_dir.is_some() || !self.scylla.scylla.is_empty()
    }

    pub fn require(&self) -> anyhow::Result<()> {
        if !self.is_given() {
            bail!("give --data-dir, or --scylla and --keyspace");
        }
        Ok(())
    }

    /// Trimmed batches come from `archive`.
    pub async fn open(&self, choice: ShardChoice, archive: Option<Archive>) -> anyhow::Result<Arc<dyn Store>> {
        self.require()?;
        let store: Arc<dyn Store> = match &self.data_dir {
            Some(dir) => Arc::new(EmbeddedStore::open(dir, choice)?),
            None => Arc::new(ScyllaStore::connect(self.scylla.clone().config(self.keyspace.clone()), choice).await?),
        };
        Ok(Layered::over(store, archive))
    }
}

impl ArchiveFlags {
    pub async fn open(&self, store: &dyn Store) -> anyhow::Result<Option<Archiving>> {
        let Some(url) = &self.archive else { return Ok(None) };
        let archiving = Archiving { archive: Archive::at(url)?, keep_journal: self.keep_journal };
        archiving.check(store).await?;
        Ok(Some(archiving))
    }
}
