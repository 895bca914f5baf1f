//! Holds engines against the rules: a naive model under random requests, and small tables of hard cases.

mod cases;
mod crossings;
mod delivery;
mod encoding;
mod model;
mod shards;
mod snapshots;
