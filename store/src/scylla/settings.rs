//! The one row that all nodes share: the format, the number of shards and the sequence mark.

use scylla::statement::prepared::PreparedStatement;

use super::cql::Cql;
use crate::StoreError;

/// The version of the tables' layout. Format 1 differs in its history, which is rebuilt.
const FORMAT: u32 = 2;

pub struct Settings {
    cql: Cql,
    select: PreparedStatement,
    insert: PreparedStatement,
    advance: PreparedStatement,
}

impl Settings {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let select = "SELECT format, shards, sequence_mark FROM $.settings WHERE name = 'store'";
        let insert =
            "INSERT INTO $.settings (name, format, shards, sequence_mark) VALUES ('store', ?, ?, 0) IF NOT EXISTS";
        let advance = "UPDATE $.settings SET sequence_mark = ? WHERE name = 'store' IF sequence_mark = ?";
        let mut advance = cql.prepare(advance).await?;
        // A second try could lose to the first, and would then report as certain what is not.
        advance.set_is_idempotent(false);
        let (select, insert) = (cql.prepare_serial(select).await?, cql.prepare(insert).await?);
        Ok(Self { cql: cql.clone(), select, insert, advance })
    }

    /// `None` until the store is made.
    pub async fn shards(&self) -> Result<Option<u16>, StoreError> {
        let Some((format, shards, _)) = self.row().await? else { return Ok(None) };
        if !(1..=FORMAT).contains(&format.cast_unsigned()) {
            return Err(StoreError::newer_format(&self.cql.place(), format.cast_unsigned(), FORMAT));
        }
        let shards = u16::try_from(shards).ok().filter(|shards| *shards > 0);
        shards.map(Some).ok_or_else(|| self.cql.unreadable("its number of shards is out of range"))
    }

    /// Makes the row if there is none, and returns the number of shards that it holds.
    pub async fn initialise(&self, shards: u16) -> Result<Option<u16>, StoreError> {
        self.cql.write_if(&self.insert, (FORMAT.cast_signed(), i32::from(shards))).await?;
        self.shards().await
    }

    /// Brings the row to this format, after which an earlier build refuses the store.
    pub async fn upgrade(&self) -> Result<(), StoreError> {
        if let Some((from, ..)) = self.row().await?.filter(|(format, ..)| format.cast_unsigned() < FORMAT) {
            tracing::info!(from, to = FORMAT, "upgrading the store; its history will be rebuilt");
            let update =
                self.cql.prepare("UPDATE $.settings SET format = ? WHERE name = 'store' IF format = ?").await?;
            self.cql.write_if(&update, (FORMAT.cast_signed(), from)).await?;
        }
        Ok(())
    }

    pub async fn sequence_mark(&self) -> Result<u64, StoreError> {
        let (_, _, mark) = self.row().await?.ok_or_else(|| self.cql.unreadable("its settings are missing"))?;
        Ok(mark.cast_unsigned())
    }

    pub async fn advance_sequence_mark(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        Ok(self.cql.write_if(&self.advance, (to.cast_signed(), from.cast_signed())).await?.applied())
    }

    async fn row(&self) -> Result<Option<(i32, i32, i64)>, StoreError> {
        Ok(self.cql.rows(&self.select, ()).await?.pop())
    }
}
