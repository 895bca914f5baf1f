//! The wall clock.

use std::time::{SystemTime, UNIX_EPOCH};

use outcry_types::Millis;

pub fn unix_ms() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}
