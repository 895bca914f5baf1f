//! History: written from the journal in two parts, each by a task of its own, and read up to its first gap.

mod awards;
mod bids;
mod follower;
mod gifts;
mod journal;
mod ledgers;
mod payments;
mod progress;
mod reader;
mod summaries;
#[cfg(test)]
mod tests;
mod turns;
mod windows;

pub use awards::write as write_awards;
pub use ledgers::{LONGEST_LAG, write as write_ledgers};
pub use progress::Progress;
pub use reader::{Ledger, Reader, Revoked};
pub use turns::Turns;
pub use windows::Windows;
