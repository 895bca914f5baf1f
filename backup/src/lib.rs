//! Backs a store up to an archive, and restores one. It knows neither which kind of store it has, nor any clock.

mod backup;
mod restore;

pub use backup::{back_up, seal};
pub use restore::{Plan, Restored};
