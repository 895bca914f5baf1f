//! History, in plain tables whose rows never change. Partitions are cut at 80,000 rows: ScyllaDB warns at 100,000.

mod auctions;
mod awards;
mod batches;
mod ledgers;
mod marks;
mod payments;
mod received;
mod rows;
mod summaries;

use self::{
    auctions::Auctions, awards::Awards, ledgers::Ledgers, marks::Marks, payments::Payments, received::Received,
    summaries::Summaries,
};
use super::cql::Cql;
use crate::StoreError;
pub use ledgers::Tile;

pub struct History {
    pub ledgers: Ledgers,
    pub received: Received,
    pub summaries: Summaries,
    pub payments: Payments,
    pub auctions: Auctions,
    pub awards: Awards,
    pub marks: Marks,
}

impl History {
    /// `cql` is a session for history alone, so that no append waits on a connection behind its rows.
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let (ledgers, awards) = (Ledgers::prepare(cql).await?, Awards::prepare(cql).await?);
        Ok(Self {
            ledgers,
            received: Received::prepare(cql).await?,
            payments: Payments::prepare(cql).await?,
            summaries: Summaries::prepare(cql).await?,
            auctions: Auctions::prepare(cql).await?,
            awards,
            marks: Marks::prepare(cql).await?,
        })
    }
}
