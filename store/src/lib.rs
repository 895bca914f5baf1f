//! Where Outcry keeps things: the stores and the coordinators.

pub mod archive;
pub mod batch;
mod coordinator;
mod embedded;
mod entries;
mod history;
mod identity;
mod local;
mod priority;
mod redis;
mod scylla;
mod shards;
mod spawner;
mod store;
mod tls;

pub use coordinator::*;
pub use embedded::EmbeddedStore;
pub use entries::Entries;
pub use history::*;
pub use identity::{Identity, Stage};
pub use local::LocalCoordinator;
pub use priority::give_way;
pub use shards::ShardChoice;
pub use store::*;

pub use self::{
    redis::{RedisConfig, RedisCoordinator},
    scylla::{ScyllaConfig, ScyllaStore},
};
