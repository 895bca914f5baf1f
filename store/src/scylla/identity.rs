//! The row that holds the store's identity. A keyspace of format 1 lacks its table.

use scylla::statement::prepared::PreparedStatement;

use super::cql::Cql;
use crate::{Identity, Stage, StoreError};

const STAGES: [(Stage, &str); 3] = [(Stage::Live, "live"), (Stage::Restoring, "restoring"), (Stage::Sealed, "sealed")];

pub struct IdentityRow {
    cql: Cql,
    /// `None` without the table.
    select: Option<PreparedStatement>,
}

impl IdentityRow {
    pub async fn prepare(cql: &Cql) -> Result<Self, StoreError> {
        let cluster = cql.session.get_cluster_state();
        let mut select = None;
        if cluster.get_keyspace(&cql.keyspace).is_none_or(|keyspace| keyspace.tables.contains_key("identity")) {
            // A plain read sees every write that has been answered, and shards that start together do not contend.
            select = Some(cql.prepare("SELECT id, stage FROM $.identity WHERE name = 'store'").await?);
        }
        Ok(Self { cql: cql.clone(), select })
    }

    /// Makes the row if there is none.
    pub async fn initialise(&self, Identity { id, stage }: Identity) -> Result<(), StoreError> {
        let insert = self.cql.prepare("INSERT INTO $.identity (name, id, stage) VALUES ('store', ?, ?) IF NOT EXISTS");
        self.cql.write_if(&insert.await?, (id.cast_signed(), name(stage))).await.map(drop)
    }

    pub async fn get(&self) -> Result<Identity, StoreError> {
        let Self { cql, select: Some(select) } = self else { return Ok(Identity::default()) };
        let Some((id, stage)) = cql.rows::<(i64, String)>(select, ()).await?.pop() else {
            return Ok(Identity::default());
        };
        let (stage, _) =
            STAGES.into_iter().find(|(_, name)| *name == stage).ok_or_else(|| cql.foreign_row("identity"))?;
        Ok(Identity { id: id.cast_unsigned(), stage })
    }

    pub async fn set_stage(&self, stage: Stage) -> Result<(), StoreError> {
        // A store made in format 1 has no row until now.
        self.initialise(Identity::default()).await?;
        let update = self.cql.prepare("UPDATE $.identity SET stage = ? WHERE name = 'store' IF EXISTS").await?;
        let is_set = self.cql.write_if(&update, (name(stage),)).await?.applied();
        is_set.then_some(()).ok_or_else(|| self.cql.unreadable("its identity is missing"))
    }
}

fn name(stage: Stage) -> &'static str {
    STAGES.into_iter().find(|(other, _)| *other == stage).expect("every stage has a name").1
}
