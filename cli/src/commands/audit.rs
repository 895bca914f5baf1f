//! `outcry audit`: checks a store from its journals alone.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use outcry_store::{EmbeddedStore, ScyllaStore, ShardChoice, Store};
use outcry_types::AuctionId;

use crate::flags::{DEFAULT_KEYSPACE, Scylla};

#[derive(clap::Args)]
pub struct Flags {
    /// The data directory of a stopped `outcry serve`. It is used, if given, rather than --scylla
    #[arg(long, env = "OUTCRY_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The cluster's keyspace
    #[arg(long, env = "OUTCRY_KEYSPACE", default_value = DEFAULT_KEYSPACE, value_name = "NAME")]
    keyspace: String,
    /// Also tell this auction's story
    #[arg(long, env = "OUTCRY_AUCTION", value_name = "ID")]
    auction: Option<AuctionId>,
    #[command(flatten)]
    scylla: Scylla,
}

pub async fn run(Flags { data_dir, keyspace, auction, scylla }: Flags) -> anyhow::Result<()> {
    let store: Box<dyn Store> = match data_dir {
        Some(dir) => Box::new(EmbeddedStore::open(&dir, ShardChoice::Existing)?),
        None if scylla.scylla.is_empty() => bail!("give --data-dir, or --scylla and --keyspace"),
        None => Box::new(ScyllaStore::connect(scylla.config(keyspace), ShardChoice::Existing).await?),
    };
    let report = outcry_audit::run(&*store, auction).await?;
    println!("{}", report.to_string().trim_end());
    ensure!(report.holds(), "the audit found faults");
    Ok(())
}
