//! Makes a store from an archive: first an audit finds where to cut it, and only then is anything written.

use futures_util::future::try_join_all;
use outcry_audit::{Report, Scope};
use outcry_engine::Engine;
use outcry_store::{
    SnapshotInfo, Stage, Store, StoreError,
    archive::{Archive, Header, Volumes},
    batch::{Batch, Journals, Tip},
};
use outcry_types::{Actor, Millis, ShardId};

/// The lost store may have given any numbers after its archive's last. Sequence numbers therefore resume at the time in
/// microseconds, which no store catches up with, however often one archive is restored. Should the clock be wrong, they
/// still skip this many.
const LEAST_SKIPPED_NUMBERS: u64 = 1_000_000_000;

/// An archive that has been verified.
pub struct Plan<'a> {
    archive: &'a Archive,
    volumes: Volumes,
    last: Header,
    /// Whether all of a sealed store is taken.
    may_move: bool,
    pub audit: Report,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Restored {
    /// The sealed store goes on here, as if it had only been restarted.
    Moved,
    /// A different store, whose awards from now on carry this id.
    Anew(u32),
}

impl<'a> Plan<'a> {
    /// Reads and audits the archive, up to the latest cut at which its journals agree, and no further than `until`.
    pub async fn make(
        archive: &'a Archive,
        until: Option<Millis>,
        show: impl FnMut(&Report, u64),
    ) -> Result<Self, StoreError> {
        let (mut volumes, mut show) = (archive.volumes().await?, show);
        if let Some(until) = until {
            volumes.end_at(until).await?;
        }
        let last = volumes.last().await?;
        let last = last.ok_or_else(|| StoreError::Refused(format!("the archive in {archive} holds nothing yet")))?;
        let batches = last.ends.iter().map(|end| end.position).sum();
        let scope = Scope { is_copy: true, until, story: None };
        let audit = outcry_audit::run_on(&volumes, scope, |report| show(report, batches)).await?;
        if let Some(fault) = audit.stopped_by() {
            return Err(StoreError::Damaged(fault.into()));
        }
        if audit.batches == 0 && until.is_some() {
            return Err(StoreError::Refused(format!("the archive in {archive} holds nothing from before --until")));
        }
        let may_move = until.is_none() && last.is_final && audit.cut == last.ends;
        Ok(Self { archive, volumes, last, may_move, audit })
    }

    pub fn shards(&self) -> u16 {
        self.volumes.count()
    }

    /// Fills an empty store, and makes it live as the last step. `show` is told of each run of batches stored.
    pub async fn restore(&self, store: &dyn Store, now: Millis, show: impl Fn(u64)) -> Result<Restored, StoreError> {
        let copies = (0..self.shards()).map(|shard| self.copy(store, shard, &show));
        let engines = try_join_all(copies).await?;
        let id = store.identity().await?.id;
        let mut mark = self.last.sequence_mark;
        let restored = if self.may_move && self.archive.claim_move(id).await? {
            Restored::Moved
        } else {
            // Never 0, which stands for no restore.
            let id = (id as u32).max(1);
            for (shard, engine) in (0..).zip(engines) {
                self.make_safe(store, shard, engine, id).await?;
            }
            mark = (mark + LEAST_SKIPPED_NUMBERS).max(now * 1000);
            Restored::Anew(id)
        };
        if !store.advance_sequence_mark(0, mark).await? {
            return Err(StoreError::Refused("another process is using the new store".into()));
        }
        store.set_stage(Stage::Live).await?;
        Ok(restored)
    }

    /// Journals the restore, and pauses the auctions as of the cut, so that none loses the time since.
    async fn make_safe(
        &self,
        store: &dyn Store,
        shard: ShardId,
        mut engine: Engine,
        id: u32,
    ) -> Result<(), StoreError> {
        let actor = Actor { id: "outcry restore".into(), reason: Some(format!("restore {id:08x}")) };
        let (mut tip, mut is_done) = (self.audit.cut[usize::from(shard)], false);
        engine.set_time(self.audit.time);
        engine.restore(id);
        while !is_done {
            is_done = engine.pause_all(&actor);
            let (position, batch) = (tip.position, engine.seal(|facts| tip.seal(shard, facts)));
            store.append(shard, position, batch).await.map_err(StoreError::not_appended)?;
        }
        Ok(())
    }

    /// Copies one journal up to the cut, and returns the state there.
    async fn copy(&self, store: &dyn Store, shard: ShardId, show: impl Fn(u64)) -> Result<Engine, StoreError> {
        let cut = self.audit.cut[usize::from(shard)];
        let (mut tip, mut engine) = (Tip::default(), Engine::new(shard, self.shards()));
        while tip.position < cut.position {
            let (from, mut batches) = (tip.position, self.volumes.batches(shard, tip.position).await?);
            batches.truncate((cut.position - from).try_into().unwrap_or(usize::MAX));
            if batches.is_empty() {
                break;
            }
            for batch in &batches {
                let Batch { position, format, facts } = tip.open(shard, batch.clone())?;
                engine.replay(format, &facts).map_err(|error| StoreError::damaged_batch(shard, position, error))?;
            }
            store.fill(shard, from, batches).await.map_err(StoreError::not_appended)?;
            show(tip.position - from);
        }
        if tip != cut {
            return Err(StoreError::damaged_batch(shard, tip.position, "the archive changed during the restore"));
        }
        if let Err(error) = self.copy_snapshot(store, shard, cut.position).await {
            tracing::warn!(shard, %error, "doing without a snapshot, so the first start replays the whole journal");
        }
        Ok(engine)
    }

    async fn copy_snapshot(&self, store: &dyn Store, shard: ShardId, cut: u64) -> Result<(), StoreError> {
        let snapshots = self.archive.snapshots(shard).await?;
        let Some(snapshot) = snapshots.into_iter().find(|it| it.position <= cut) else { return Ok(()) };
        let SnapshotInfo { position, parts } = snapshot;
        for index in 0..parts {
            let part = self.archive.snapshot_part(shard, position, index).await?;
            store.write_snapshot_part(shard, position, index, part).await?;
        }
        store.finish_snapshot(shard, snapshot).await
    }
}
