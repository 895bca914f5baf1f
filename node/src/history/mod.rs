//! History: written from the journal by a trailing projector, and read up to its first gap.

mod bids;
mod pace;
mod projector;
mod reader;

use std::sync::atomic::{AtomicBool, AtomicU64};

use outcry_store::HistoryMark;
use parking_lot::Mutex;
pub use projector::run as project;
pub use reader::Reader;
use tokio::sync::{Notify, watch};

/// What one shard, its projector and its readers tell each other.
#[derive(Default)]
pub struct Progress {
    /// The journal's end, as far as it is durable.
    pub durable: watch::Sender<u64>,
    projected: Mutex<HistoryMark>,
    /// Wakes readers in order. A watch channel would wake them at random, and a simulation could not be replayed.
    advanced: Notify,
    /// A reader is waiting, so the projector should not gather more first.
    hurry: Notify,
    /// Whether the projector is giving way, so that waiting for it is pointless.
    giving_way: AtomicBool,
    /// How many calls the shard has answered from memory.
    pub calls: AtomicU64,
}
