//! Brings an archive up to date with a store, and seals a store that is to move.

use outcry_engine::Fact;
use outcry_store::{
    AppendError, Stage, Store, StoreError,
    archive::{Archive, Copied, Header, Writer},
    batch::{Batch, Reader, Tip},
};
use outcry_types::{Millis, ShardId};

/// Copies all that was durable at `now`, showing each volume as it goes, and returns the last. `None` if another
/// process wrote to the archive meanwhile: open the store anew, and call again.
pub async fn back_up(
    store: &dyn Store,
    archive: &Archive,
    now: impl Fn() -> Millis,
    mut show: impl FnMut(&Header),
) -> Result<Option<Header>, StoreError> {
    let mut writer = Writer::open(archive, store, time_of).await?;
    loop {
        match writer.copy(now()).await? {
            Copied::All => break,
            Copied::Some => show(writer.last()),
            Copied::Overtaken => return Ok(None),
        }
    }
    for (shard, end) in (0..).zip(&writer.last().ends) {
        // A running store may replace it meanwhile, and a restore can do without.
        if let Err(error) = archive.copy_snapshot(store, shard, async { end.position }).await {
            tracing::warn!(shard, %error, "could not archive a snapshot");
        }
    }
    Ok(Some(writer.last().clone()))
}

/// Ends the store's life, and completes its archive, which should be nearly up to date. It may be called again.
pub async fn seal(store: &dyn Store, archive: &Archive, now: impl Fn() -> Millis) -> Result<Header, StoreError> {
    let last = Writer::open(archive, store, time_of).await?.last().clone();
    // A node looks at the stage after it has fenced a journal. So it either sees this, or is fenced below.
    store.set_stage(Stage::Sealed).await?;
    if !last.is_final {
        for (shard, end) in (0..).zip(last.ends) {
            fence(store, shard, end).await?;
        }
    }
    loop {
        let mut writer = Writer::open(archive, store, time_of).await?;
        if writer.finish(now()).await? == Copied::All {
            return Ok(writer.last().clone());
        }
    }
}

/// Appends at the journal's end, which lies at or past `archived`, so that an owner's next append fails.
async fn fence(store: &dyn Store, shard: ShardId, archived: Tip) -> Result<(), StoreError> {
    let mut time = 0;
    if let Some(position) = archived.position.checked_sub(1) {
        let last = store.read(shard, position).await?.swap_remove(0);
        let (Batch { format, facts, .. }, _) = Tip::open_alone(shard, position, last)?;
        time = Fact::time_after(format, &facts);
    }
    let mut journal = Reader::new(shard, archived);
    loop {
        while journal.fetch(store).await? {
            while let Some(Batch { format, facts, .. }) = journal.take()? {
                time = Fact::time_after(format, &facts);
            }
        }
        let (mut facts, mut tip) = (Vec::new(), journal.tip());
        Fact::Time(time).encode(&mut facts);
        Fact::TakenOver { node: "backup --final", epoch: 0 }.encode(&mut facts);
        match store.append(shard, tip.position, tip.seal(shard, &facts)).await {
            Ok(()) => return Ok(()),
            Err(AppendError::Taken) => {}
            Err(error) => return Err(StoreError::not_appended(error)),
        }
    }
}

fn time_of(batch: &Batch) -> Millis {
    Fact::time_before(batch.format, &batch.facts)
}
