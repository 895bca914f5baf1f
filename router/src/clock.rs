//! The wall clock.

use outcry_link::SteadyClock;
use outcry_types::Millis;

pub fn unix_ms() -> Millis {
    SteadyClock::system().now()
}
