//! Shares a shard's room for reads of history among those who ask, and stops the reads that nobody waits for.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

const MOST_READS: usize = 4096;
/// One of a user's reads runs at a time, and the others wait. This is more than a page or a browser has open.
const MOST_READS_OF_A_USER: usize = 64;
/// By then the router is about to give the call up.
const LONGEST_READ: Duration = Duration::from_secs(8);

/// A connection, and the number of a request on it.
type CallId = (u64, u64);

#[derive(Default)]
pub struct Turns(Arc<Mutex<Reads>>);

#[derive(Default)]
struct Reads {
    calls: HashMap<CallId, CancellationToken>,
    /// Each user's turn, and how many of their reads have or want it.
    users: HashMap<String, (Arc<Semaphore>, usize)>,
}

/// The room for one read.
pub struct Ticket {
    reads: Arc<Mutex<Reads>>,
    call: CallId,
    user: Option<(String, Arc<Semaphore>)>,
    abandoned: CancellationToken,
}

impl Turns {
    pub fn is_empty(&self) -> bool {
        self.0.lock().calls.is_empty()
    }

    /// `None` if there is no room. A read for no user is a service's, and waits for no turn.
    pub fn admit(&self, call: CallId, user: Option<&str>) -> Option<Ticket> {
        let reads = &mut *self.0.lock();
        let own = user.and_then(|user| reads.users.get(user)).map_or(0, |&(_, count)| count);
        if reads.calls.len() >= MOST_READS || own >= MOST_READS_OF_A_USER {
            return None;
        }
        let user = user.map(|user| {
            let (turn, count) = reads.users.entry(user.to_owned()).or_insert_with(|| (Semaphore::new(1).into(), 0));
            *count += 1;
            (user.to_owned(), turn.clone())
        });
        let abandoned = reads.calls.entry(call).or_default().clone();
        Some(Ticket { reads: self.0.clone(), call, user, abandoned })
    }

    pub fn abandon(&self, call: CallId) {
        self.0.lock().calls.get(&call).inspect(|abandoned| abandoned.cancel());
    }
}

impl Ticket {
    /// `None` if the read was abandoned, or took too long.
    pub async fn run<Answer>(self, read: impl Future<Output = Answer>) -> Option<Answer> {
        let in_turn = async {
            let _turn = match &self.user {
                Some((_, turn)) => turn.acquire().await.ok(),
                None => None,
            };
            read.await
        };
        self.abandoned.run_until_cancelled(tokio::time::timeout(LONGEST_READ, in_turn)).await?.ok()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let reads = &mut *self.reads.lock();
        reads.calls.remove(&self.call);
        if let Some((user, _)) = &self.user
            && let Some((_, count)) = reads.users.get_mut(user)
        {
            *count -= 1;
            if *count == 0 {
                reads.users.remove(user);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_users_reads_wait_for_each_other_and_leave_room_for_the_rest() {
        let turns = Turns::default();
        let mut tickets: Vec<_> = (0..1000).filter_map(|request| turns.admit((1, request), Some("greedy"))).collect();
        assert_eq!(tickets.len(), MOST_READS_OF_A_USER);
        let mut stuck = Box::pin(tickets.remove(0).run(pending::<()>()));
        let mut behind = Box::pin(tickets.remove(0).run(ready(1)));
        assert_eq!(((&mut stuck).now_or_never(), (&mut behind).now_or_never()), (None, None));
        assert_eq!(turns.admit((2, 0), Some("honest")).unwrap().run(ready(2)).now_or_never(), Some(Some(2)));

        turns.abandon((1, 0));
        assert_eq!((stuck.now_or_never(), behind.now_or_never()), (Some(None), Some(Some(1))));
        assert_eq!(tickets.remove(0).run(pending::<()>()).await, None, "a read times out");
        drop(tickets);
        assert!(turns.is_empty() && turns.0.lock().users.is_empty());
    }
}
