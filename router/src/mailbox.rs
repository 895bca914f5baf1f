//! Hands items to one task in bulk.

use std::{
    future::poll_fn,
    mem,
    task::{Context, Poll},
};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

/// Unlike a channel, it holds no buffer while empty, and can be filled without waking its owner.
/// It has no bound of its own: the owner empties it whenever it runs, and asks only for a bounded number of answers.
pub struct Mailbox<T> {
    items: Mutex<Vec<T>>,
    owner: AtomicWaker,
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
        Self { items: Mutex::default(), owner: AtomicWaker::new() }
    }
}
