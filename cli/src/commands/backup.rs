//! `outcry backup`: makes an archive of a store, or brings one up to date.

use std::time::Duration;

use anyhow::{bail, ensure};
use outcry_backup::{back_up, seal};
use outcry_node::Clock;
use outcry_store::{
    ShardChoice, StoreError,
    archive::{Archive, Header},
};
use tracing::level_filters::LevelFilter;

use crate::{
    logs,
    progress::{Progress, moment},
    stores::Location,
};

/// A server that writes the same archive may get there first, every two seconds.
const TRIES: usize = 10;
/// A cluster is taken to have stopped once its journals have stood still for this long.
const STILL_FOR: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Flags {
    /// The archive to make or update: a path, or s3://bucket/prefix with the usual AWS_* variables
    #[arg(long, env = "OUTCRY_TO", value_name = "URL")]
    to: String,
    /// To move a stopped store: seal it, so that it never starts again, and let one restore carry it on
    #[arg(long = "final", env = "OUTCRY_FINAL")]
    is_final: bool,
    /// The store's own archive, if it has been trimmed and that is not --to
    #[arg(long, env = "OUTCRY_ARCHIVE", value_name = "URL")]
    archive: Option<String>,
    #[command(flatten)]
    store: Location,
}

pub async fn run(Flags { to, is_final, archive, store: location }: Flags) -> anyhow::Result<()> {
    logs::start(LevelFilter::WARN);
    let (to, own) = (Archive::at(&to)?, archive.as_deref().map(Archive::at).transpose()?);
    let (clock, progress) = (Clock::system(), Progress::default());
    let batches = |header: &Header| header.ends.iter().map(|end| end.position).sum::<u64>();
    let show = |header: &Header| progress.say(format_args!("archived {} batches", batches(header)));
    let update = async |choice| {
        for _ in 0..TRIES {
            let before = archived(&to).await;
            match back_up(&*location.open(choice, own.clone()).await?, &to, || clock.now(), show).await {
                Ok(Some(last)) => return Ok(last),
                Ok(None) => {}
                // The archive has got ahead of a data directory as it was when opened.
                Err(StoreError::Refused(_)) if archived(&to).await != before => {}
                Err(error) => return Err(error.into()),
            }
        }
        bail!("another process keeps writing to the archive in {to}, probably the store's own --archive")
    };

    let started_at = clock.now();
    if !is_final {
        let last = update(ShardChoice::Running).await?;
        println!("The archive in {to} has all up to {}: {} batches.", moment(started_at), batches(&last));
        return Ok(());
    }
    // Nothing is sealed until the archive is known to work.
    let last = update(ShardChoice::Existing).await?;
    if location.data_dir.is_none() {
        tokio::time::sleep(STILL_FOR).await;
        ensure!(update(ShardChoice::Existing).await?.ends == last.ends, "the cluster is running: stop its nodes first");
    }
    let last = seal(&*location.open(ShardChoice::ToSeal, own.clone()).await?, &to, || clock.now()).await?;
    println!("The store is sealed, and the archive in {to} has all of it: {} batches.", batches(&last));
    Ok(())
}

/// Tells apart the states of an archive as it grows.
async fn archived(archive: &Archive) -> Option<Vec<outcry_store::batch::Tip>> {
    Some(archive.volumes().await.ok()?.last().await.ok()??.ends)
}
