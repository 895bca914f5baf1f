//! `outcry audit`: checks a store, or an archive, from its journals alone.

use anyhow::{bail, ensure};
use outcry_audit::Scope;
use outcry_store::{ShardChoice, archive::Archive};
use outcry_types::AuctionId;

use crate::{progress::moment, stores::Location};

#[derive(clap::Args)]
pub struct Flags {
    /// Audit this archive, as far as a restore would take it. With a store, it only supplies the trimmed batches
    #[arg(long, env = "OUTCRY_ARCHIVE", value_name = "URL")]
    archive: Option<String>,
    /// Also tell this auction's story
    #[arg(long, env = "OUTCRY_AUCTION", value_name = "ID")]
    auction: Option<AuctionId>,
    #[command(flatten)]
    store: Location,
}

pub async fn run(Flags { archive, auction, store }: Flags) -> anyhow::Result<()> {
    let report = match archive.as_deref().map(Archive::at).transpose()? {
        archive if store.is_given() => {
            outcry_audit::run(&*store.open(ShardChoice::Existing, archive).await?, auction).await?
        }
        Some(archive) => {
            let scope = Scope { story: auction, is_copy: true, until: None };
            let report = outcry_audit::run_on(&archive.volumes().await?, scope, |_| {}).await?;
            println!("archive   reaches {}", moment(report.time));
            report
        }
        None => bail!("give --data-dir, or --scylla and --keyspace, or --archive"),
    };
    println!("{}", report.to_string().trim_end());
    ensure!(report.holds(), "the audit found faults");
    Ok(())
}
