//! Tests of the real binary, through clients that we did not write.
//!
//! `scripts/test-all` also runs those marked `ignore`.

mod api;
mod commands;
mod edge;
mod faults;
mod manual;
mod support;
