//! Checks a store from its journals alone.

mod report;

use outcry_model::AuctionId;
use outcry_store::{Store, StoreError};

pub use report::Report;

/// Audits every journal, and tells the story of one auction if asked.
pub async fn run(_store: &dyn Store, _story: Option<AuctionId>) -> Result<Report, StoreError> {
    Err(StoreError::Refused("this build cannot audit a store".into()))
}
