//! One file for each subcommand.

pub mod audit;
pub mod backup;
pub mod demo;
pub mod loadgen;
pub mod node;
pub mod restore;
pub mod router;
pub mod serve;
pub mod telegram;
pub mod token;
