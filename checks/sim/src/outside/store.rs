//! The store as a process sees it: slow, failing, and unsure whether a write took effect.

use std::ops::Range;

use bytes::Bytes;
use outcry_store::{
    AppendError, AuctionKey, AwardStep, HistoryMark, HistoryPart, Identity, IndexRange, LedgerStep, Owner, PaymentRow,
    SnapshotInfo, Stage, Store, StoreError, SummaryRow,
};
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};
use tokio::time::{Instant, sleep};

use super::{Disk, Handle, Service, archive_in};

const FAILURE: &str = "a simulated failure";

/// Says of each row in turn whether it is written.
type Lands<'a> = &'a dyn Fn() -> bool;

impl Handle {
    fn disk(&self) -> &Disk {
        &self.0.outside.disk
    }

    async fn ask_store<T>(&self, effect: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        self.call(Service::Store, effect).await.ok_or_else(|| StoreError::Unavailable(FAILURE.into()))?
    }

    /// Lets a batch land when its sender has long given up, or died. A store of one process cannot do that.
    fn land_late(&self, shard: ShardId, position: u64, batch: Bytes) {
        let (outside, machine) = (self.0.outside.clone(), self.0.machine.clone());
        let delay = self.world().millis(1..2000);
        self.note_trouble(Instant::now(), Instant::now() + delay);
        tokio::spawn(async move {
            sleep(delay).await;
            let landed = outside.land(&machine, shard, position, batch).await.is_ok();
            outside.world.count(if landed { "path: append lands late" } else { "path: late append is fenced" });
        });
    }

    async fn write_history(
        &self,
        write_rows: impl Fn(Lands),
        write_with_mark: impl Future<Output = Result<(), StoreError>>,
    ) -> Result<(), StoreError> {
        let world = self.world();
        if world.one_in(4) && !self.0.is_dead() {
            // Rows land in any order, so readers see gaps meanwhile, and a failure leaves them.
            write_rows(&|| world.one_in(2));
            if world.strikes(200, "fault: history stays half written") {
                sleep(world.millis(..2000)).await;
            }
        }
        let effect = async {
            // In CQL the stored mark trails the rows.
            if !world.plan.exclusive && world.one_in(3) {
                write_rows(&|| true);
                return Ok(());
            }
            write_with_mark.await
        };
        self.ask_store(effect).await
    }

    async fn crash_perhaps(&self, name: &'static str) {
        if self.world().strikes(self.world().plan.crashes_in_commit, name) {
            self.0.crash();
            std::future::pending::<()>().await;
        }
    }
}

#[async_trait::async_trait]
impl Store for Handle {
    fn shards(&self) -> u16 {
        self.world().plan.shards
    }

    async fn identity(&self) -> Result<Identity, StoreError> {
        self.ask_store(self.disk().identity()).await
    }

    async fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        self.ask_store(self.disk().set_stage(stage)).await
    }

    async fn trim(&self, shard: ShardId, positions: Range<u64>) -> Result<(), StoreError> {
        let archive = archive_in(self.0.outside.objects.copy());
        let archived = archive.volumes().await?.last().await?.map_or(0, |last| last.ends[usize::from(shard)].position);
        let mut needs = vec![archived, archive.snapshots(shard).await?.get(1).map_or(0, |older| older.position)];
        for part in HistoryPart::ALL {
            needs.push(self.disk().history_mark(shard, part).await?.tip.position);
        }
        self.world().expect(needs.iter().all(|&needed| positions.end < needed), || {
            format!("trimming: shard {shard} drops {positions:?}; its archive, snapshots and history reach {needs:?}")
        });
        self.world().count("path: journal trimmed");
        self.ask_store(self.disk().trim(shard, positions)).await
    }

    async fn append(&self, shard: ShardId, position: u64, batch: Bytes) -> Result<(), AppendError> {
        let world = self.world();
        if !world.plan.exclusive
            && !self.0.is_dead()
            && world.strikes(world.plan.failed_calls, "fault: append times out")
        {
            self.land_late(shard, position, batch);
            sleep(world.millis(1..500)).await;
            return Err(AppendError::Unknown(FAILURE.into()));
        }
        let effect = async {
            // A store drops a torn tail, so to a node it is an append that never happened.
            self.crash_perhaps("fault: crash that tears an append").await;
            world.trace(u64::from_le_bytes(*batch.first_chunk().expect("a checksum")));
            let result = self.0.outside.land(&self.0.machine, shard, position, batch).await;
            tracing::debug!(node = self.0.machine.address, shard, position, ?result, "append");
            result.as_ref().inspect_err(|_| world.count("path: append is fenced")).ok();
            self.crash_perhaps("fault: crash between an append and its answer").await;
            result
        };
        self.commit(shard, effect).await.ok_or_else(|| AppendError::Unknown(FAILURE.into()))?
    }

    async fn read(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        if from < self.disk().trimmed(shard) {
            self.world().count("path: read of a trimmed batch");
        }
        let mut batches = self.ask_store(self.disk().read(shard, from)).await?;
        batches.truncate(self.world().random().usize(1..100));
        Ok(batches)
    }

    async fn read_behind(&self, shard: ShardId, from: u64) -> Result<Vec<Bytes>, StoreError> {
        let mut batches = self.read(shard, from).await?;
        if self.world().one_in(4) && batches.pop().is_some() {
            self.world().count("fault: standby misses the latest batch");
        }
        Ok(batches)
    }

    async fn write_snapshot_part(
        &self,
        shard: ShardId,
        position: u64,
        index: u32,
        part: Bytes,
    ) -> Result<(), StoreError> {
        let (world, mut part) = (self.world(), Vec::from(part));
        if world.strikes(world.plan.damaged_snapshots, "fault: flipped bit in a snapshot") {
            let place = world.number(..) as usize % part.len();
            part[place] ^= 1;
        }
        self.ask_store(self.disk().write_snapshot_part(shard, position, index, part.into())).await
    }

    async fn finish_snapshot(&self, shard: ShardId, snapshot: SnapshotInfo) -> Result<(), StoreError> {
        self.ask_store(self.disk().finish_snapshot(shard, snapshot)).await
    }

    async fn latest_snapshot(&self, shard: ShardId) -> Result<Option<SnapshotInfo>, StoreError> {
        self.ask_store(self.disk().latest_snapshot(shard)).await
    }

    async fn read_snapshot_part(&self, shard: ShardId, position: u64, index: u32) -> Result<Bytes, StoreError> {
        self.world().count("path: recovery reads a snapshot");
        self.ask_store(self.disk().read_snapshot_part(shard, position, index)).await
    }

    async fn write_ledgers(&self, shard: ShardId, step: LedgerStep) -> Result<(), StoreError> {
        let rows = |lands: Lands| self.disk().write_some_entries(shard, &step, lands);
        self.write_history(rows, self.disk().write_ledgers(shard, step.clone())).await
    }

    async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError> {
        let rows = |lands: Lands| self.disk().write_some_awards(shard, &step, lands);
        self.write_history(rows, self.disk().write_awards(shard, step.clone())).await
    }

    async fn history_mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        self.ask_store(self.disk().history_mark(shard, part)).await
    }

    async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        self.ask_store(self.disk().ledger(owner, numbers)).await
    }

    async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        self.ask_store(self.disk().indexed(owner, range)).await
    }

    async fn received(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError> {
        self.ask_store(self.disk().received(user, after, limit)).await
    }

    async fn summaries(&self, shard: ShardId, level: u8, numbers: Range<u64>) -> Result<Vec<SummaryRow>, StoreError> {
        self.ask_store(self.disk().summaries(shard, level, numbers)).await
    }

    async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        self.world().count("path: history is asked for a payment's id");
        let found = self.ask_store(self.disk().payments(shard, digests)).await;
        if self.world().strikes(200, "fault: look-up of payments is slow") {
            sleep(self.world().millis(..3000)).await;
        }
        match self.world().strikes(200, "fault: look-up of payments fails") {
            true => Err(StoreError::Unavailable(FAILURE.into())),
            false => found,
        }
    }

    async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        self.world().count("path: history is asked for an old auction");
        self.ask_store(self.disk().auctions(shard, keys)).await
    }

    async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        self.ask_store(self.disk().winners(auction, serials)).await
    }

    async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        self.ask_store(self.disk().awards(shard, numbers)).await
    }

    async fn sequence_mark(&self) -> Result<u64, StoreError> {
        self.ask_store(self.disk().sequence_mark()).await
    }

    async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        let moved = self.ask_store(self.disk().advance_sequence_mark(from, to)).await?;
        if !moved {
            self.world().count("path: block of numbers lost to another node");
        }
        Ok(moved)
    }
}
