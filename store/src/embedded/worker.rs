//! Threads that do blocking work for futures on any runtime.

use std::{
    sync::Arc,
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::StoreError;

/// Past this, callers wait for their turn.
const QUEUED_JOBS: usize = 64;

type Job<Subject> = Box<dyn FnOnce(&Subject) + Send>;

/// Runs jobs on a subject.
pub struct Workers<Subject> {
    subject: Arc<Subject>,
    // Dropped before the threads, which end when the queue does.
    jobs: mpsc::Sender<Job<Subject>>,
    _threads: Vec<JoinOnDrop>,
}

impl<Subject: Send + Sync + 'static> Workers<Subject> {
    pub fn start(name: &str, threads: usize, subject: Subject) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel::<Job<Subject>>(QUEUED_JOBS);
        let queue = Arc::new(Mutex::new(queue));
        let mut workers = Self { subject: Arc::new(subject), jobs, _threads: Vec::new() };
        for _ in 0..threads {
            let (queue, subject) = (queue.clone(), workers.subject.clone());
            let work = move || std::iter::from_fn(|| queue.lock().blocking_recv()).for_each(|job| job(&subject));
            let thread = (thread::Builder::new().name(name.to_owned()).spawn(work))
                .map_err(|error| StoreError::Unavailable(format!("cannot start the thread {name}: {error}")))?;
            workers._threads.push(JoinOnDrop(Some(thread)));
        }
        Ok(workers)
    }

    /// For calls that do not block.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// Once queued, the job runs to its end even if this future is dropped.
    pub async fn run<Output: Send + 'static>(&self, job: impl FnOnce(&Subject) -> Output + Send + 'static) -> Output {
        self.ask(|subject, answer| drop(answer.send(job(subject)))).await
    }

    /// If this future is dropped before the job's turn, the job is passed over.
    pub async fn run_if_wanted<Output: Send + 'static>(
        &self,
        job: impl FnOnce(&Subject) -> Output + Send + 'static,
    ) -> Output {
        let job = |subject: &Subject, answer: oneshot::Sender<Output>| {
            if !answer.is_closed() {
                drop(answer.send(job(subject)));
            }
        };
        self.ask(job).await
    }

    async fn ask<Output: Send + 'static>(
        &self,
        job: impl FnOnce(&Subject, oneshot::Sender<Output>) + Send + 'static,
    ) -> Output {
        let (answer, output) = oneshot::channel();
        // A refused job drops `answer`, which is reported below.
        let _ = self.jobs.send(Box::new(move |subject| job(subject, answer))).await;
        output.await.expect("a thread of the store panicked")
    }
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        // A panic there has already reached whoever gave the job.
        let _ = self.0.take().map(JoinHandle::join);
    }
}
