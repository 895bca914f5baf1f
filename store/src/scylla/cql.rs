//! The few shapes of request that the tables need, with the driver's errors put into the store's words.

use std::{fmt::Display, ops::ControlFlow, sync::Arc, time::Duration};

use scylla::{
    client::session::Session,
    cluster::Node,
    deserialize::row::DeserializeRow,
    errors::ExecutionError,
    response::PagingState,
    serialize::row::SerializeRow,
    statement::{
        Consistency,
        batch::{Batch, BatchType},
        prepared::PreparedStatement,
    },
    value::{CqlValue, Row},
};

use super::ScyllaConfig;
use crate::StoreError;

/// For reads and conditional writes, whose failure would halt a shard. The driver repeats no serial read, and no
/// conditional write that timed out. This many outlast the time in which a silent server is given up.
const TRIES: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// A session, bound to one keyspace. Requests run at `QUORUM` unless prepared otherwise.
#[derive(Clone)]
pub struct Cql {
    pub session: Arc<Session>,
    pub keyspace: String,
    datacenter: Option<String>,
    /// Names the servers in messages.
    pub servers: String,
}

/// A row that owns its values.
pub trait OwnedRow: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata> {}
impl<T: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata>> OwnedRow for T {}

/// The answer to a conditional write. ScyllaDB and Cassandra send different columns, so they are found by name.
pub struct Verdict(Vec<(String, Option<CqlValue>)>);

impl Cql {
    pub fn new(session: Session, config: &ScyllaConfig, servers: String) -> Self {
        let (keyspace, datacenter) = (config.keyspace.clone(), config.datacenter.clone());
        Self { session: Arc::new(session), keyspace, datacenter, servers }
    }

    /// The nodes that requests may go to.
    pub fn nodes(&self) -> Vec<Arc<Node>> {
        let mut nodes = self.session.get_cluster_state().get_nodes_info().to_vec();
        nodes.retain(|node| self.datacenter.is_none() || node.datacenter == self.datacenter);
        nodes
    }

    /// Puts the keyspace in place of `$`. Quotes keep its case, as Redis does, and allow a name that is a keyword.
    pub fn qualify(&self, text: &str) -> String {
        text.replace('$', &format!("\"{}\"", self.keyspace))
    }

    /// For a statement that the driver may send twice.
    pub async fn prepare(&self, text: &str) -> Result<PreparedStatement, StoreError> {
        let mut statement = self.session.prepare(self.qualify(text)).await.map_err(|error| self.failed(error))?;
        statement.set_is_idempotent(true);
        Ok(statement)
    }

    /// For a read that first settles any conditional write that is under way in its partition.
    pub async fn prepare_serial(&self, text: &str) -> Result<PreparedStatement, StoreError> {
        let mut statement = self.prepare(text).await?;
        statement.set_consistency(Consistency::Serial);
        Ok(statement)
    }

    /// Follows pages, since ScyllaDB ends one at a megabyte.
    pub async fn rows<R: OwnedRow>(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<Vec<R>, StoreError> {
        let (mut rows, mut paging) = (Vec::new(), PagingState::start());
        loop {
            let send = || self.session.execute_single_page(statement, &values, paging.clone());
            let (page, next) = self.with_retries(statement, send).await?;
            let page = page.into_rows_result().map_err(|error| self.unreadable(error))?;
            for row in page.rows().map_err(|error| self.unreadable(error))? {
                rows.push(row.map_err(|error| self.unreadable(error))?);
            }
            match next.into_paging_control_flow() {
                ControlFlow::Continue(next) => paging = next,
                ControlFlow::Break(()) => return Ok(rows),
            }
        }
    }

    pub async fn write(&self, statement: &PreparedStatement, values: impl SerializeRow) -> Result<(), StoreError> {
        self.session.execute_unpaged(statement, values).await.map(drop).map_err(|error| self.failed(error))
    }

    /// Writes rows of one partition, which the server applies as a single mutation.
    pub async fn write_all(&self, statement: &PreparedStatement, rows: &[impl SerializeRow]) -> Result<(), StoreError> {
        let mut batch = Batch::new_with_statements(BatchType::Unlogged, vec![statement.clone().into(); rows.len()]);
        batch.set_is_idempotent(true);
        self.session.batch(&batch, rows).await.map(drop).map_err(|error| self.failed(error))
    }

    pub async fn write_if(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<Verdict, StoreError> {
        let result = self.with_retries(statement, || self.session.execute_unpaged(statement, &values)).await?;
        let result = result.into_rows_result().map_err(|error| self.unreadable(error))?;
        let row: Row = result.first_row().map_err(|error| self.unreadable(error))?;
        Ok(Verdict(result.column_specs().iter().map(|column| column.name().to_owned()).zip(row.columns).collect()))
    }

    async fn with_retries<T, Sent: Future<Output = Result<T, ExecutionError>>>(
        &self,
        statement: &PreparedStatement,
        send: impl Fn() -> Sent,
    ) -> Result<T, StoreError> {
        let mut tries = 1;
        loop {
            match send().await {
                Err(_) if tries < TRIES && statement.get_is_idempotent() => tokio::time::sleep(RETRY_PAUSE).await,
                result => return result.map_err(|error| self.failed(error)),
            }
            tries += 1;
        }
    }

    /// Names the store in messages.
    pub fn place(&self) -> String {
        format!("keyspace {} of {}", self.keyspace, self.servers)
    }

    pub fn failed(&self, cause: impl Display) -> StoreError {
        StoreError::Unavailable(format!("{}: {cause}", self.place()))
    }

    pub fn foreign_row(&self, table: &str) -> StoreError {
        self.unreadable(format!("the table {table} has a row that Outcry did not write"))
    }

    pub fn unreadable(&self, cause: impl Display) -> StoreError {
        StoreError::Damaged(format!("{} is damaged: {cause}", self.place()))
    }
}

impl Verdict {
    pub fn applied(&self) -> bool {
        self.column("[applied]") == Some(&CqlValue::Boolean(true))
    }

    /// A column of the row that stood in the way of a write that was not applied.
    pub fn column(&self, name: &str) -> Option<&CqlValue> {
        self.0.iter().find(|(column, _)| column == name)?.1.as_ref()
    }
}

/// CQL has only signed numbers. This is for a bound in a query, which may come from a client's cursor.
pub fn bound(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
