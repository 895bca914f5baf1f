//! Hands items to one task in bulk.

use std::{
    future::poll_fn,
    mem,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    task::{Context, Poll},
};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

/// Unlike a channel, it holds no buffer while empty, and can be filled without waking its owner.
/// It has no bound of its own: the owner empties it whenever it runs, and asks only for a bounded number of answers.
pub struct Mailbox<T> {
    items: Mutex<Vec<T>>,
    owner: AtomicWaker,
    /// Whether the owner is about to run for another reason.
    runs_soon: AtomicBool,
}

impl<T> Mailbox<T> {
    pub fn post(&self, item: T) {
        self.leave(item);
        self.wake();
    }

    /// Adds an item for whenever the owner next runs.
    pub fn leave(&self, item: T) {
        self.items.lock().push(item);
    }

    pub fn wake(&self) {
        self.owner.wake();
    }

    /// If so, items that can wait a moment need not wake the owner, and share its next write.
    pub fn runs_soon(&self) -> bool {
        self.runs_soon.load(SeqCst)
    }

    /// The owner says this before it takes the items.
    pub fn set_runs_soon(&self, soon: bool) {
        self.runs_soon.store(soon, SeqCst);
    }

    pub fn is_empty(&self) -> bool {
        self.items.lock().is_empty()
    }

    /// All that is there, which may be nothing.
    pub fn take(&self) -> Vec<T> {
        mem::take(&mut self.items.lock())
    }

    /// Like [`Self::take`], and the calling task is woken by the next item.
    pub fn take_and_watch(&self, context: &Context<'_>) -> Vec<T> {
        self.owner.register(context.waker());
        self.take()
    }

    /// Waits for at least one item.
    pub async fn receive(&self) -> Vec<T> {
        poll_fn(|context| {
            let items = self.take_and_watch(context);
            if items.is_empty() { Poll::Pending } else { Poll::Ready(items) }
        })
        .await
    }
}

impl<T> Default for Mailbox<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), owner: AtomicWaker::new(), runs_soon: AtomicBool::new(false) }
    }
}
