//! Holds engines against the rules: the model under random requests, and small tables of hard cases.

mod cases;
mod controls;
mod crossings;
mod delivery;
mod encoding;
mod limits;
mod model;
mod restores;
mod snapshots;
mod time;
mod together;
mod upgrades;
