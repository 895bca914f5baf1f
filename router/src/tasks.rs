//! Tasks that run for as long as the router does.

use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Clone, Default)]
pub struct Tasks(CancellationToken);

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.child_token().run_until_cancelled_owned(task));
    }

    /// Dropping it ends every task.
    pub fn guard(&self) -> DropGuard {
        self.0.clone().drop_guard()
    }
}
