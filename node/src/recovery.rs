//! Rebuilds a shard from what is truly stored, and fences any earlier owner.

use std::sync::Arc;

use outcry_engine::{Engine, Fact};
use outcry_store::{
    AppendError, HistoryPart, StoreError,
    batch::{Batch, Reader, Tip},
};
use outcry_types::ShardId;

use crate::{
    context::{Context, READ_LEASE},
    measured::measured,
    snapshot,
};

pub async fn recover(context: Arc<Context>, shard: ShardId, epoch: u64) -> Result<(Engine, Tip), StoreError> {
    let (mut engine, start) = match snapshot::load(&context, shard).await {
        Ok(Some((engine, tip))) => {
            check_reaches(&context, shard, tip, "its snapshot").await?;
            (engine, tip)
        }
        other => {
            if let Err(error) = other {
                tracing::warn!(shard, %error, "the snapshot cannot be used; replaying the whole journal");
            }
            (Engine::new(shard, context.store.shards()), Tip::default())
        }
    };
    for part in HistoryPart::ALL {
        let history = measured("history_mark", context.store.history_mark(shard, part)).await?;
        check_reaches(&context, shard, history.tip, "its history").await?;
    }
    let mut journal = Reader::new(shard, start);
    let tip = loop {
        let at_end = !measured("read", journal.fetch(&*context.store)).await?;
        while let Some(Batch { position, format, facts }) = journal.take()? {
            engine.replay(format, &facts).map_err(|error| StoreError::damaged_batch(shard, position, error))?;
        }
        let mut tip = journal.tip();
        if at_end && (context.config.exclusive || fence(&context, shard, epoch, &engine, &mut tip).await?) {
            break tip;
        }
        tokio::task::yield_now().await;
    };
    if !context.config.exclusive {
        // The last owner may still be answering reads, so nothing may change until its lease is surely over.
        tokio::time::sleep(READ_LEASE + READ_LEASE / 10).await;
    }
    Ok((engine, tip))
}

/// Appends at the journal's end, so that an earlier owner's next append fails. False if the end has moved.
async fn fence(
    context: &Context,
    shard: ShardId,
    epoch: u64,
    engine: &Engine,
    tip: &mut Tip,
) -> Result<bool, StoreError> {
    let (mut facts, mut next) = (Vec::new(), *tip);
    Fact::Time(engine.now()).encode(&mut facts);
    Fact::TakenOver { node: &context.config.address, epoch }.encode(&mut facts);
    match measured("append", context.store.append(shard, tip.position, next.seal(shard, &facts))).await {
        Ok(()) => *tip = next,
        Err(AppendError::Taken) => return Ok(false),
        Err(AppendError::Unknown(cause)) => return Err(StoreError::Unavailable(cause)),
    }
    Ok(true)
}

/// Something derived from the journal proves that the journal once reached `tip`. If it no longer does, acknowledged
/// work has been lost.
async fn check_reaches(context: &Context, shard: ShardId, tip: Tip, witness: &str) -> Result<(), StoreError> {
    let Some(position) = tip.position.checked_sub(1) else { return Ok(()) };
    let batches = measured("read", context.store.read(shard, position)).await?;
    if batches.first().is_some_and(|batch| batch.starts_with(&tip.checksum.to_le_bytes())) {
        return Ok(());
    }
    Err(StoreError::damaged_batch(
        shard,
        position,
        format!("it is missing, or not the batch that {witness} was made from"),
    ))
}
