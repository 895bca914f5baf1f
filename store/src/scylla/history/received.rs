//! The gifts that each user has been given by others.

use outcry_types::{Award, AwardPlace};
use scylla::{statement::prepared::PreparedStatement, value::CqlTimestamp};
use tokio::sync::Semaphore;

use super::batches::Insert;
use crate::{StoreError, scylla::cql::Cql};

/// Any bidder may read their gifts, so only this many do at once, and the others wait in turn.
const READS_IN_FLIGHT: usize = 4;

pub struct Received {
    cql: Cql,
    insert: Insert,
    select: PreparedStatement,
    reads: Semaphore,
}

impl Received {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let select = "SELECT award FROM $.received_gifts
                      WHERE recipient = ? AND (time, collection_id, serial) > (?, ?, ?) LIMIT ?";
        Ok(Self {
            cql: cql.clone(),
            insert: Insert::prepare(cql, "received_gifts", "recipient, time, collection_id, serial, award").await?,
            select: cql.prepare(select).await?,
            reads: Semaphore::new(READS_IN_FLIGHT),
        })
    }

    pub async fn write(&self, gifts: &[(String, Award)]) -> Result<(), StoreError> {
        let mut gifts: Vec<_> = gifts.iter().collect();
        gifts.sort_by_key(|(recipient, _)| recipient);
        let partitions = gifts.chunk_by(|one, next| one.0 == next.0).map(|own| (own[0].0.as_str(), own)).collect();
        (self.insert)
            .by_partition(partitions, |recipient, (_, award)| {
                let (time, collection, serial) = columns(award.place());
                (recipient, time, collection, serial, postcard::to_stdvec(award).expect("plain data"))
            })
            .await
    }

    pub async fn read(&self, user: &str, after: Option<AwardPlace>, limit: usize) -> Result<Vec<Award>, StoreError> {
        let _turn = self.reads.acquire().await;
        // No gift has the serial 0.
        let (time, collection, serial) = columns(after.unwrap_or_default());
        let range = (user, time, collection, serial, i32::try_from(limit).unwrap_or(i32::MAX));
        let rows = self.cql.rows::<(Vec<u8>,)>(&self.select, range).await?;
        let awards = rows.iter().map(|(packed,)| postcard::from_bytes(packed));
        awards.collect::<Result<_, _>>().map_err(|_| self.cql.foreign_row("received_gifts"))
    }
}

fn columns((time, collection, serial): AwardPlace) -> (CqlTimestamp, String, i32) {
    (CqlTimestamp(time.cast_signed()), collection.to_string(), serial.cast_signed())
}
