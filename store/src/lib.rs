//! Where Outcry keeps things: the stores and the coordinators.

pub mod batch;
mod coordinator;
mod store;

pub use coordinator::*;
pub use store::*;
