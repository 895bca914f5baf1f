//! A thread that checks public-key signatures, in the order asked.
//!
//! A check takes up to a millisecond, and anybody can ask for one. Here forged tokens can use one core at most, and
//! never hold up a request whose token is already known.

use std::{io, thread};

use tokio::sync::{mpsc, oneshot};

/// Enough to keep the thread busy while the callers' own threads are. Further callers wait their turn.
const QUEUED_JOBS: usize = 256;

type Job = Box<dyn FnOnce() + Send>;

/// The thread ends when this is dropped.
pub struct Worker(mpsc::Sender<Job>);

impl Worker {
    pub fn start() -> io::Result<Self> {
        let (jobs, mut queue) = mpsc::channel::<Job>(QUEUED_JOBS);
        let work = move || std::iter::from_fn(|| queue.blocking_recv()).for_each(|job| job());
        thread::Builder::new().name("signatures".to_owned()).spawn(work)?;
        Ok(Self(jobs))
    }

    /// The job is skipped if its caller has gone by then.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let (reply, result) = oneshot::channel();
        let job = move || {
            if !reply.is_closed() {
                let _ = reply.send(job());
            }
        };
        let _ = self.0.send(Box::new(job)).await;
        result.await.expect("the thread runs as long as the worker lives")
    }
}
