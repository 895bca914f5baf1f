//! History: a database for each of its parts, with threads of its own, so that neither waits for the other's writes.

mod chunks;
mod database;
mod keys;

use std::{ops::Range, path::Path, thread};

use fjall::Slice;
use outcry_types::{AuctionId, Award, AwardPlace, LedgerEntry, ShardId};
use serde::Serialize;

use self::{chunks::Chunks, database::Database, keys::Tile};
use super::worker::Workers;
use crate::{
    AuctionKey, AwardStep, Entries, HistoryMark, HistoryPart, IndexRange, LedgerStep, Owner, PaymentRow, StoreError,
    SummaryRow,
};

/// With two threads, one slow read does not hold up all the others.
const READING_THREADS: usize = 2;

pub struct History {
    ledgers: Part,
    awards: Part,
    /// Reads the ledgers' database at the usual priority, since deposits wait for it.
    payments: Workers<Database>,
}

struct Part {
    writer: Workers<Database>,
    readers: Workers<Database>,
}

impl History {
    /// Checks the marks of `checked_shards` shards, and starts afresh where it finds damage. With none, it touches
    /// no file until it is used.
    pub fn open(folder: &Path, checked_shards: u16) -> Result<Self, StoreError> {
        let start = |part: HistoryPart| {
            let (name, database) = (part.name(), Database::open(folder.join(part.name()), checked_shards)?);
            let readers = Workers::start(&format!("{name}-read"), READING_THREADS, database.clone())?;
            Ok((Part { writer: Workers::start(&format!("{name}-write"), 1, database.clone())?, readers }, database))
        };
        // A thread starts at the priority of its maker, so this reaches the one that fjall compacts on too.
        let start_low = || {
            crate::give_way();
            start(HistoryPart::Ledgers)
        };
        let (ledgers, database) =
            thread::scope(|scope| scope.spawn(start_low).join()).expect("opening does not panic")?;
        let payments = Workers::start("payments-read", READING_THREADS, database)?;
        Ok(Self { ledgers, awards: start(HistoryPart::Awards)?.0, payments })
    }

    /// Packs on the caller's thread, so that shards do that side by side.
    pub async fn write_ledgers(&self, shard: ShardId, step: LedgerStep) -> Result<(), StoreError> {
        let LedgerStep { mut entries, indexed, received, summaries, payments, auctions, mark } = step;
        Tile::sort(&mut entries);
        let (mut rows, mut chunks) = (Vec::new(), Chunks::default());
        for (tile, places) in Tile::split(&entries) {
            chunks.add(keys::chunk(shard, tile, mark.tip.position), |bytes| entries.pack(places, bytes));
        }
        drop(entries);
        for (index, entry) in indexed {
            rows.push((keys::indexed(shard, entry.wallet, index, entry.number), value(&entry)));
        }
        rows.extend(received.iter().map(|(user, award)| (keys::received(user, award.place()), value(award))));
        rows.extend(payments.iter().map(|(digest, terms)| (keys::payment(shard, *digest), value(terms))));
        rows.extend(auctions.iter().map(|(key, contents)| (keys::auction(shard, *key), value(contents))));
        rows.extend(summaries.iter().map(|row| (keys::summary(shard, row.level, row.number), value(row))));
        self.ledgers.writer.run(move |database| database.write(shard, rows, chunks, &mark)).await
    }

    pub async fn write_awards(&self, shard: ShardId, step: AwardStep) -> Result<(), StoreError> {
        let write = move |database: &Database| {
            let winners = step.winners.iter().map(|won| (keys::winner(won.auction, won.gift.serial), value(won)));
            let awards = step.awards.iter().map(|award| (keys::award(shard, award.0), value(award)));
            database.write(shard, winners.chain(awards).collect(), Chunks::default(), &step.mark)
        };
        self.awards.writer.run(write).await
    }

    pub async fn mark(&self, shard: ShardId, part: HistoryPart) -> Result<HistoryMark, StoreError> {
        let part = match part {
            HistoryPart::Ledgers => &self.ledgers,
            HistoryPart::Awards => &self.awards,
        };
        part.readers.run(move |database| database.mark(shard)).await
    }

    pub async fn ledger(&self, owner: &Owner, numbers: Range<u64>) -> Result<Vec<LedgerEntry>, StoreError> {
        let mut entries: Vec<LedgerEntry> = Vec::new();
        // A job for each tile, so that other reads get their turn, and one that is given up stops.
        for tile in Tile::holding(owner.wallet, &numbers) {
            let (owner, mut wanted) = (owner.clone(), numbers.clone());
            let read = move |database: &Database| {
                let mut found = Vec::new();
                let chunks = keys::chunk(owner.shard, tile, 0)..keys::chunk(owner.shard, tile, u64::MAX);
                database.visit_chunks(chunks, |chunk| {
                    // Steps may overlap, so an entry may come again.
                    Entries::unpack(chunk, &owner, |entry| {
                        if wanted.contains(&entry.number) {
                            wanted.start = entry.number + 1;
                            found.push(entry.into_owned());
                        }
                    })?;
                    Ok(!wanted.is_empty() && Tile::of(owner.wallet, wanted.start) == tile)
                })?;
                Ok(found)
            };
            entries.append(&mut self.ledgers.readers.run_if_wanted(read).await?);
        }
        Ok(entries)
    }

    pub async fn indexed(&self, owner: &Owner, range: IndexRange) -> Result<Vec<LedgerEntry>, StoreError> {
        let key = |number| keys::indexed(owner.shard, owner.wallet, range.index, number);
        let keys = key(range.numbers.start)..key(range.numbers.end);
        self.ledgers.readers.run_if_wanted(move |database| database.list(keys, range.newest_first, range.limit)).await
    }

    pub async fn received(
        &self,
        user: &str,
        after: Option<AwardPlace>,
        limit: usize,
    ) -> Result<Vec<Award>, StoreError> {
        let (time, collection, serial) = after.unwrap_or_default();
        let key = |time, serial| keys::received(user, (time, collection, serial));
        let keys = key(time, serial.saturating_add(1))..key(u64::MAX, 0);
        self.ledgers.readers.run_if_wanted(move |database| database.list(keys, false, limit)).await
    }

    pub async fn summaries(
        &self,
        shard: ShardId,
        level: u8,
        numbers: Range<u64>,
    ) -> Result<Vec<SummaryRow>, StoreError> {
        let keys = keys::summary(shard, level, numbers.start)..keys::summary(shard, level, numbers.end);
        self.ledgers.readers.run_if_wanted(|database| database.list(keys, false, usize::MAX)).await
    }

    pub async fn auctions(&self, shard: ShardId, keys: Vec<AuctionKey>) -> Result<Vec<Vec<u8>>, StoreError> {
        let read = move |database: &Database| {
            keys.into_iter().filter_map(|key| database.get(keys::auction(shard, key)).transpose()).collect()
        };
        self.ledgers.readers.run_if_wanted(read).await
    }

    pub async fn payments(&self, shard: ShardId, digests: Vec<[u8; 16]>) -> Result<Vec<PaymentRow>, StoreError> {
        let read = move |database: &Database| {
            let row = |digest| Ok(database.get(keys::payment(shard, digest))?.map(|terms| (digest, terms)));
            digests.into_iter().map(row).filter_map(Result::transpose).collect()
        };
        self.payments.run_if_wanted(read).await
    }

    pub async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        let keys = keys::winner(auction, serials.start)..keys::winner(auction, serials.end);
        self.awards.readers.run_if_wanted(|database| database.list(keys, false, usize::MAX)).await
    }

    pub async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        let keys = keys::award(shard, numbers.start)..keys::award(shard, numbers.end);
        self.awards.readers.run_if_wanted(|database| database.list(keys, false, usize::MAX)).await
    }
}

fn value(row: &impl Serialize) -> Slice {
    postcard::to_stdvec(row).expect("plain data").into()
}
