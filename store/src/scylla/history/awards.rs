//! The winners of each auction, and the awards that each shard's wallets have paid for.

use std::ops::Range;

use outcry_types::{AuctionId, Award, ShardId};
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::Semaphore;

use super::{
    batches::Insert,
    rows::{AWARD_COLUMNS, AwardColumns, AwardRow, NewAward, NewWinner},
};
use crate::{
    AwardStep, StoreError,
    scylla::cql::{Cql, bound},
};

/// Winners or awards in one partition. Stored data depends on it.
const BUCKET_ROWS: u32 = 50_000;
/// Any bidder may read winners, so only this many do at once, and the others wait in turn.
const WINNER_READS_IN_FLIGHT: usize = 4;

pub struct Awards {
    cql: Cql,
    insert_winner: Insert,
    insert_award: Insert,
    select_winners: PreparedStatement,
    select_awards: PreparedStatement,
    winner_reads: Semaphore,
}

impl Awards {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let winners = format!(
            "SELECT paddle AS number, {AWARD_COLUMNS} FROM $.auction_winners
             WHERE auction_id = ? AND bucket = ? AND serial >= ? AND serial < ?"
        );
        let awards = format!(
            "SELECT number, {AWARD_COLUMNS} FROM $.paid_awards
             WHERE shard = ? AND bucket = ? AND number >= ? AND number < ?"
        );
        Ok(Self {
            cql: cql.clone(),
            insert_winner: Insert::prepare(cql, "auction_winners", &format!("bucket, {AWARD_COLUMNS}")).await?,
            insert_award: Insert::prepare(cql, "paid_awards", &format!("shard, bucket, number, {AWARD_COLUMNS}"))
                .await?,
            select_winners: cql.prepare(&winners).await?,
            select_awards: cql.prepare(&awards).await?,
            winner_reads: Semaphore::new(WINNER_READS_IN_FLIGHT),
        })
    }

    pub async fn write(&self, shard: ShardId, step: &AwardStep) -> Result<(), StoreError> {
        let winners = self.insert_winner.all(
            &step.winners,
            |award| (award.auction, award.gift.serial / BUCKET_ROWS),
            |(_, bucket), award| NewWinner { bucket: bucket.cast_signed(), award: AwardColumns::of(award) },
        );
        let awards = self.insert_award.all(
            &step.awards,
            |(number, _)| number / u64::from(BUCKET_ROWS),
            |bucket, (number, award)| NewAward {
                shard: shard.into(),
                bucket: bound(bucket),
                number: bound(*number),
                award: AwardColumns::of(award),
            },
        );
        tokio::try_join!(winners, awards).map(drop)
    }

    pub async fn winners(&self, auction: AuctionId, serials: Range<u32>) -> Result<Vec<Award>, StoreError> {
        let (auction, mut winners) = (auction.to_string(), Vec::new());
        for bucket in serials.start / BUCKET_ROWS..serials.end.div_ceil(BUCKET_ROWS) {
            let _turn = self.winner_reads.acquire().await;
            let range = (&auction, bucket.cast_signed(), serials.start.cast_signed(), serials.end.cast_signed());
            for row in self.cql.rows::<AwardRow>(&self.select_winners, range).await? {
                winners.push(row.award().ok_or_else(|| self.cql.foreign_row("auction_winners"))?);
            }
        }
        Ok(winners)
    }

    pub async fn awards(&self, shard: ShardId, numbers: Range<u64>) -> Result<Vec<(u64, Award)>, StoreError> {
        let mut awards = Vec::new();
        for bucket in numbers.start / u64::from(BUCKET_ROWS)..numbers.end.div_ceil(BUCKET_ROWS.into()) {
            let range = (i32::from(shard), bound(bucket), bound(numbers.start), bound(numbers.end));
            for row in self.cql.rows::<AwardRow>(&self.select_awards, range).await? {
                let number = row.number.cast_unsigned();
                awards.push((number, row.award().ok_or_else(|| self.cql.foreign_row("paid_awards"))?));
            }
        }
        Ok(awards)
    }
}
