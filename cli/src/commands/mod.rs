//! One file for each subcommand.

pub mod audit;
pub mod demo;
pub mod loadgen;
pub mod node;
pub mod router;
pub mod serve;
pub mod token;
