//! Caps the connections, and the memory that they hold while they wait for their peers.
//!
//! At either cap a connection that is already there is evicted, so that those who came first cannot keep others out.

use std::{
    cmp::Reverse,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use crate::meters::{Counted, Meters};

/// What half-sent and unread messages may hold in all. Only a peer that has stalled holds any, and mostly a few KiB.
const HELD_BYTES: usize = 64 << 20;
/// An eviction frees this fraction more than it must, so that a flood does not cost a search for each connection.
const SPARE_FRACTION: usize = 8;

pub struct Slots {
    free: Arc<Semaphore>,
    /// The connections that may be evicted. A WebSocket that keeps up is not among them.
    listed: Mutex<HashMap<u64, Arc<Mutex<State>>>>,
    held_bytes: AtomicUsize,
    next_id: AtomicU64,
    meters: Arc<Meters>,
}

/// One connection's place under the caps.
pub struct Slot {
    slots: Arc<Slots>,
    id: u64,
    /// While it is listed.
    state: Option<Arc<Mutex<State>>>,
    _permit: OwnedSemaphorePermit,
    _counted: Counted,
}

/// What a connection takes up while it waits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    pub held_bytes: usize,
    /// Set if no work is being done for it, so that a newcomer may have its place.
    pub idle_since: Option<Instant>,
}

struct State {
    usage: Usage,
    task: Waker,
    is_evicted: bool,
}

impl Slots {
    pub fn new(most: usize, meters: Arc<Meters>) -> Arc<Self> {
        let free = Arc::new(Semaphore::new(most.min(Semaphore::MAX_PERMITS)));
        Arc::new(Self { free, listed: Mutex::default(), held_bytes: 0.into(), next_id: 0.into(), meters })
    }

    /// `None` if every place is taken by an open WebSocket or a request that is being answered.
    pub async fn take(self: &Arc<Self>) -> Option<Slot> {
        if self.free.available_permits() == 0 && !self.evict_longest_idle() {
            return None;
        }
        let _permit = self.free.clone().acquire_owned().await.ok()?;
        let (id, _counted) = (self.next_id.fetch_add(1, Relaxed), Counted::new(&self.meters.connections));
        Some(Slot { slots: self.clone(), id, state: None, _permit, _counted })
    }

    /// Whether a place is about to be free.
    fn evict_longest_idle(&self) -> bool {
        let listed = self.listed.lock();
        let mut idle: Vec<_> =
            listed.values().filter_map(|state| Some((state.lock().usage.idle_since?, state))).collect();
        idle.sort_unstable_by_key(|(since, _)| *since);
        for (_, state) in &idle[..idle.len().div_ceil(SPARE_FRACTION)] {
            self.evict(&mut state.lock(), &self.meters.evicted_for_room);
        }
        !idle.is_empty()
    }

    /// Evicts those that hold most, and among equals the oldest.
    fn evict_largest(&self, newcomer: u64) {
        let listed = self.listed.lock();
        let mut holders: Vec<_> =
            listed.iter().map(|(&id, state)| (state.lock().usage.held_bytes, id, state)).collect();
        holders.sort_unstable_by_key(|&(bytes, id, _)| (Reverse(bytes), id));
        let mut left: usize = holders.iter().map(|(bytes, ..)| bytes).sum();
        for (bytes, id, state) in holders {
            if left <= HELD_BYTES - HELD_BYTES / SPARE_FRACTION {
                break;
            }
            // A large newcomer is spared this once, but smaller ones do not go in its stead.
            left -= bytes;
            if id != newcomer {
                self.evict(&mut state.lock(), &self.meters.evicted_for_memory);
            }
        }
    }

    fn evict(&self, state: &mut State, evictions: &metrics::Counter) {
        evictions.increment(u64::from(!state.is_evicted));
        state.is_evicted = true;
        self.record(state, Usage::default());
        state.task.wake_by_ref();
    }

    /// Returns whether this has added to a total that is over the cap.
    fn record(&self, state: &mut State, usage: Usage) -> bool {
        let (before, after) = (std::mem::replace(&mut state.usage, usage).held_bytes, usage.held_bytes);
        if before == after {
            return false;
        }
        let change = after.wrapping_sub(before);
        let total = self.held_bytes.fetch_add(change, Relaxed).wrapping_add(change);
        self.meters.held_bytes.increment(after as f64 - before as f64);
        after > before && total > HELD_BYTES
    }
}

impl Slot {
    /// Records what the connection takes up until its task next runs. Once this is ready, the task must end at once.
    pub fn poll_evicted(&mut self, context: &Context<'_>, usage: Usage) -> Poll<()> {
        if self.state.is_none() && usage == Usage::default() {
            return Poll::Pending;
        }
        let mut state = (self.state.get_or_insert_with(|| {
            let state = State { usage: Usage::default(), task: context.waker().clone(), is_evicted: false };
            self.slots.listed.lock().entry(self.id).or_insert(Arc::new(Mutex::new(state))).clone()
        }))
        .lock();
        if state.is_evicted {
            return Poll::Ready(());
        }
        state.task.clone_from(context.waker());
        let is_over = self.slots.record(&mut state, usage);
        drop(state);
        if is_over {
            self.slots.evict_largest(self.id);
        }
        Poll::Pending
    }

    /// Takes the connection off the list until it next takes something up, unless it has been evicted already.
    #[inline]
    pub fn unlist(&mut self) {
        if let Some(state) = &self.state {
            let mut listed = self.slots.listed.lock();
            if !state.lock().is_evicted {
                self.slots.record(&mut state.lock(), Usage::default());
                listed.remove(&self.id);
                self.state = None;
            }
        }
    }

    /// Runs `work` as a connection that is idle and holds `held_bytes`. `None` if it is evicted first.
    pub async fn while_idle<T>(&mut self, held_bytes: usize, work: impl Future<Output = T>) -> Option<T> {
        let usage = Usage { held_bytes, idle_since: Some(Instant::now()) };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = std::future::poll_fn(|context| self.poll_evicted(context, usage)) => None,
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(state) = &self.state {
            self.slots.listed.lock().remove(&self.id);
            self.slots.record(&mut state.lock(), Usage::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn is_evicted(slot: &mut Slot, usage: Usage) -> bool {
        slot.poll_evicted(&Context::from_waker(Waker::noop()), usage).is_ready()
    }

    /// Which connections are evicted, when each in turn comes to hold so many MiB.
    async fn evicted(sizes: &[usize]) -> Vec<usize> {
        let (slots, mut taken) = (Slots::new(100, Arc::new(Meters::register())), Vec::new());
        for size in sizes {
            let usage = Usage { held_bytes: size * MIB, idle_since: None };
            assert!(!is_evicted(taken.push_mut(slots.take().await.unwrap()), usage));
        }
        let evicted = (0..sizes.len()).filter(|&index| is_evicted(&mut taken[index], Usage::default())).collect();
        drop(taken);
        assert_eq!((slots.held_bytes.load(Relaxed), slots.listed.lock().len()), (0, 0));
        evicted
    }

    #[tokio::test]
    async fn those_that_hold_most_are_evicted_and_never_the_newcomer() {
        assert!(evicted(&[32, 32]).await.is_empty());
        assert_eq!(evicted(&[1, 40, 20, 5]).await, [1]);
        assert_eq!(evicted(&[16, 16, 16, 16, 16]).await, [0, 1]);
        assert!(evicted(&[1, 2, 70]).await.is_empty());
        assert_eq!(evicted(&[1, 2, 70, 1]).await, [2]);
    }

    #[tokio::test]
    async fn a_newcomer_takes_the_place_of_the_longest_idle_and_of_no_busy_one() {
        let (slots, now) = (Slots::new(3, Arc::new(Meters::register())), Instant::now());
        let idle = |seconds| Usage { held_bytes: 0, idle_since: Some(now + Duration::from_secs(seconds)) };
        let [mut busy, mut later, mut earlier] = [(); 3].map(|()| slots.take().now_or_never().unwrap().unwrap());
        assert!(slots.take().await.is_none());
        assert!(!is_evicted(&mut later, idle(2)) && !is_evicted(&mut earlier, idle(1)));

        let mut newcomer = Box::pin(slots.take());
        assert!((&mut newcomer).now_or_never().is_none());
        earlier.unlist();
        assert!(is_evicted(&mut earlier, Usage::default()));
        assert!(!is_evicted(&mut later, idle(2)) && !is_evicted(&mut busy, Usage::default()));
        drop(earlier);
        assert!(newcomer.await.is_some());
    }
}
