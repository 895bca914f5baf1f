//! The wall clock.

use std::time::Duration;

use outcry_link::SteadyClock;
use outcry_types::Millis;

/// Well under the shortest step that an operator should hear of.
const WATCH_EVERY: Duration = Duration::from_millis(500);

pub fn unix_ms() -> Millis {
    SteadyClock::system().now()
}

/// The clock looks at the wall clock only when it is read. An idle router must notice a step too, and must not take its
/// first reading during one.
pub async fn watch() {
    loop {
        unix_ms();
        tokio::time::sleep(WATCH_EVERY).await;
    }
}
