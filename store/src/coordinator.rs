//! The contract of a coordinator.

use std::{ops::Range, time::Duration};

use outcry_link::{Directory, Unreachable};
use outcry_types::{AuctionId, Millis, ShardId};

/// Helps nodes to agree on who should do what. It may lose any write, or everything: money never depends on it.
///
/// Nodes are known by their link address. Every call ends within about a second.
#[async_trait::async_trait]
pub trait Coordinator: Directory {
    /// In one step: records the number of shards and the node's presence and roles, takes or renews the lease on each
    /// of `claims` that no other node holds, gives up the node's other leases and roles, and reports the result.
    async fn heartbeat(&self, beat: Heartbeat<'_>) -> Result<Placement, Unreachable>;

    /// Sets each auction's deadline, or removes it.
    async fn set_deadlines(&self, deadlines: &[(AuctionId, Option<Millis>)]) -> Result<(), Unreachable>;

    /// Up to `limit` deadlines before `time`, oldest first.
    async fn overdue(&self, time: Millis, limit: usize) -> Result<Vec<(AuctionId, Millis)>, Unreachable>;

    /// Raises the counter to `floor` if it is lower, and draws the `count` numbers that follow it.
    async fn draw(&self, floor: u64, count: u64) -> Result<Range<u64>, Unreachable>;
}

#[derive(Debug, Clone, Copy)]
pub struct Heartbeat<'a> {
    pub address: &'a str,
    pub shards: u16,
    /// Whether the node wants its share of shards. One that is leaving does not.
    pub willing: bool,
    pub claims: &'a [ShardId],
    pub roles: &'a [(ShardId, Role)],
    /// How long the presence, the roles and the leases last, by the coordinator's clock.
    pub ttl: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placement {
    /// The coordinator's clock.
    pub time: Millis,
    /// The willing nodes whose presence has not run out, sorted.
    pub nodes: Vec<String>,
    /// For each shard, who holds its lease.
    pub owners: Vec<Option<String>>,
    /// Every node's roles, sorted.
    pub roles: Vec<(ShardId, Role, String)>,
}

/// What a node tells the others about a shard, besides holding its lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It holds the shard's state, and keeps up with the journal.
    Standby,
    /// It is on its way to that.
    Loading,
    /// It runs the shard, and would hand it over.
    Offering,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Standby, Self::Loading, Self::Offering];

    pub fn name(self) -> &'static str {
        match self {
            Self::Standby => "standby",
            Self::Loading => "loading",
            Self::Offering => "offering",
        }
    }
}
