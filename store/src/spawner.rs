//! Runs the work of a network client on the runtime that the client was made on.

use std::panic::resume_unwind;

use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

/// Keeps encoding, decoding and sockets off the shards' pinned threads, which only wait for the result.
#[derive(Clone)]
pub struct Spawner(Handle);

impl Spawner {
    pub fn current() -> Self {
        Self(Handle::current())
    }

    /// Dropping the future stops the work, so that abandoned calls never pile up. `None` if the runtime is ending.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Option<T> {
        match AbortOnDropHandle::new(self.0.spawn(work)).await {
            Ok(result) => Some(result),
            Err(error) if error.is_panic() => resume_unwind(error.into_panic()),
            Err(_) => None,
        }
    }
}
