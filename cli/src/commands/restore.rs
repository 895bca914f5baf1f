//! `outcry restore`: makes a store from an archive.

use std::{cell::Cell, time::SystemTime};

use anyhow::{anyhow, ensure};
use outcry_backup::{Plan, Restored};
use outcry_node::Clock;
use outcry_store::{ShardChoice, StoreError, archive::Archive};
use outcry_types::Millis;
use tracing::level_filters::LevelFilter;

use crate::{
    logs,
    progress::{Progress, moment},
    stores::Location,
};

/// In 1973. A smaller number is a time in seconds.
const LEAST_MILLIS: Millis = 100_000_000_000;

#[derive(clap::Args)]
pub struct Flags {
    /// The archive: a path, or s3://bucket/prefix with the usual AWS_* variables
    #[arg(long, env = "OUTCRY_FROM", value_name = "URL")]
    from: String,
    /// Leave out all that came after this: Unix milliseconds, or a time such as 2027-01-08T12:00:00Z
    #[arg(long, env = "OUTCRY_UNTIL", value_name = "TIME", value_parser = time)]
    until: Option<Millis>,
    #[command(flatten)]
    store: Location,
}

pub async fn run(Flags { from, until, store: location }: Flags) -> anyhow::Result<()> {
    logs::start(LevelFilter::WARN);
    let (archive, progress) = (Archive::at(&from)?, Progress::default());
    location.require()?;
    // Asked first too, since verifying may take long.
    let is_empty = location.open(ShardChoice::Running, None).await.is_err();
    ensure!(is_empty, "there is a store there already: restore into an empty data directory or keyspace");

    let plan = Plan::make(&archive, until, |report, all| {
        progress.say(format_args!("verified {} of {all} batches", report.batches));
    });
    let plan = plan.await.map_err(|error| match error {
        StoreError::Damaged(_) => anyhow!("{error}. Nothing was restored; an earlier --until may stop short of this"),
        _ => error.into(),
    })?;
    if !plan.audit.holds() {
        eprintln!("The archive is whole, but the store that it came from had faults:\n{}", plan.audit);
    }

    let store = location.open(ShardChoice::ToRestore(plan.shards()), None).await?;
    let (stored, all, progress) = (Cell::new(0), plan.audit.batches, Progress::default());
    let show = |more| {
        stored.update(|stored| stored + more);
        progress.say(format_args!("stored {} of {all} batches", stored.get()));
    };
    let restored = plan.restore(&*store, Clock::system().now(), show).await?;
    println!("Restored {all} batches of {} shards, up to {}.", plan.shards(), moment(plan.audit.time));
    match restored {
        Restored::Moved => println!("The store has moved here, with every cursor and id. Give it a new archive."),
        Restored::Anew(id) => println!(
            "This is a different store, with the restore id {id:08x}, and its auctions are paused. Give it a new \
             archive, and repeat the later payments before you resume them."
        ),
    }
    Ok(())
}

fn time(text: &str) -> Result<Millis, &'static str> {
    let written = || {
        let time = humantime::parse_rfc3339(text.trim()).ok()?;
        time.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
    };
    let time = text.trim().parse().ok().or_else(written).filter(|time| *time >= LEAST_MILLIS);
    time.ok_or("must be Unix milliseconds, or a time in UTC such as 2027-01-08T12:00:00Z")
}
