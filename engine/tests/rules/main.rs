//! Holds engines against the rules: a naive model under random requests, and small tables of hard cases.

mod cases;
mod crossings;
mod encoding;
mod model;
#[path = "../../../sim/src/naive.rs"]
mod naive;
mod shards;
#[path = "../../../sim/src/terms.rs"]
mod terms;
