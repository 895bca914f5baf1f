//! Where a node gets the time.

use std::sync::Arc;

use outcry_link::SteadyClock;
use outcry_types::Millis;

/// Tells Unix time. Lengths of time come from tokio's clock instead.
#[derive(Clone)]
pub struct Clock(pub Arc<dyn Fn() -> Millis + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Self(Arc::new(|| SteadyClock::system().now()))
    }

    pub fn now(&self) -> Millis {
        (self.0)()
    }
}
