//! Tests of the real binary, through clients that we did not write.
//!
//! Those marked `ignore` need `export $(scripts/services up)`.

mod support;
