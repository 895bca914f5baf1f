//! The way to the shards: one session for each, which carries requests through moves and failures.

mod bids;
mod directory;
mod gates;
mod queue;
mod request;
mod session;
#[cfg(test)]
mod tests;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

pub use bids::{Batcher, Delivery};
use futures_util::future::{join_all, try_join_all};
use outcry_link::{Ask, Directory, Routed, RouterId, ToRouter, Topic, Transport, query::Detach};
use outcry_types::{Failure, Refusal, ShardId, Slot};
use tokio::sync::{Notify, oneshot};

use self::{
    request::{Request, Work},
    session::Input,
};
use crate::{Tasks, mailbox::Mailbox, meters::Meters};

/// How long a request may wait for its shard. The API promises an answer within 10 s.
pub const PATIENCE: Duration = Duration::from_secs(9);
/// A shard that takes longer is down, and its next owner will not know this router.
const DETACH_PATIENCE: Duration = Duration::from_secs(1);
/// With this many bids in flight, more would only lengthen queues, so connections slow down.
const CROWD_BIDS: usize = 65_536;

pub struct Upstream {
    id: RouterId,
    /// Set once the directory has told their number.
    shards: OnceLock<Box<[Shard]>>,
    bids_in_flight: AtomicUsize,
    /// Tells the directory's poller that a shard needs an owner.
    shard_lost: Notify,
    meters: Arc<Meters>,
}

/// Takes what shards send unasked. It runs on a session's task, in order with the replies to that shard's calls.
pub trait Listener: Send + Sync + 'static {
    /// A new epoch began, with no subscriptions.
    fn attached(self: Arc<Self>, shard: ShardId);

    fn published(&self, message: ToRouter);
}

/// What other tasks see of a session.
#[derive(Default)]
struct Shard {
    inputs: Arc<Mailbox<Input>>,
    is_attached: AtomicBool,
    /// Unattached for so long that requests are refused at once rather than held.
    is_down: AtomicBool,
}

impl Upstream {
    pub fn new(meters: Arc<Meters>) -> Arc<Self> {
        let id = fastrand::u64(..);
        Arc::new(Self { id, shards: OnceLock::new(), bids_in_flight: 0.into(), shard_lost: Notify::new(), meters })
    }

    pub fn start(
        self: &Arc<Self>,
        transport: Arc<dyn Transport>,
        directory: Arc<dyn Directory>,
        listener: Arc<dyn Listener>,
        tasks: &Tasks,
    ) {
        tasks.spawn(directory::follow(self.clone(), transport, directory, listener, tasks.clone()));
    }

    /// Whether every shard is attached.
    pub fn is_attached(&self) -> bool {
        !self.shards().is_empty() && self.every_shard().all(|shard| self.is_attached_to(shard))
    }

    pub fn is_attached_to(&self, shard: ShardId) -> bool {
        self.shards().get(usize::from(shard)).is_some_and(|shard| shard.is_attached.load(Relaxed))
    }

    pub fn is_crowded(&self) -> bool {
        self.bids_in_flight.load(Relaxed) > CROWD_BIDS
    }

    /// While the number of shards is unknown, there seems to be one, which refuses everything as unavailable.
    pub fn every_shard(&self) -> std::ops::Range<ShardId> {
        0..self.shards().len().max(1) as ShardId
    }

    #[inline]
    pub fn shard_of(&self, slot: Slot) -> ShardId {
        slot.shard(self.every_shard().end)
    }

    /// The query is on its way when this returns, behind those asked before. Dropping the future gives a read up.
    pub fn ask<Q: Routed>(&self, query: Q) -> impl Future<Output = Result<Q::Answer, Failure>> + use<Q> {
        self.ask_shard(self.shard_of(query.slot()), query)
    }

    pub fn ask_shard<Q: Ask>(
        &self,
        shard: ShardId,
        query: Q,
    ) -> impl Future<Output = Result<Q::Answer, Failure>> + use<Q> {
        let (reply, answer) = oneshot::channel();
        let mut request = Request::call(query, |result| drop(reply.send(result)));
        let waiting = request.while_awaited();
        self.submit(shard, request);
        async move {
            let _waiting = waiting;
            answer.await.unwrap_or(Err(Refusal::OutcomeUnknown.into()))
        }
    }

    /// The answers of all shards, in their order.
    pub async fn ask_all<Q: Ask>(&self, query: impl Fn(ShardId) -> Q) -> Result<Vec<Q::Answer>, Failure> {
        try_join_all(self.every_shard().map(|shard| self.ask_shard(shard, query(shard)))).await
    }

    /// `reply` runs in order with what the shard publishes, so it must be quick. It may run before this returns.
    pub fn call<Q: Routed>(&self, query: Q, reply: impl FnOnce(Result<Q::Answer, Failure>) + Send + 'static) {
        self.call_shard(self.shard_of(query.slot()), query, reply);
    }

    pub fn call_shard<Q: Ask>(
        &self,
        shard: ShardId,
        query: Q,
        reply: impl FnOnce(Result<Q::Answer, Failure>) + Send + 'static,
    ) {
        self.submit(shard, Request::call(query, reply));
    }

    /// Tells the shards that no more bids will come from here, so that no close waits for this router.
    pub async fn detach(&self) {
        let _ = tokio::time::timeout(
            DETACH_PATIENCE,
            join_all(self.every_shard().map(|shard| self.ask_shard(shard, Detach {}))),
        )
        .await;
    }

    pub fn unsubscribe(&self, shard: ShardId, topic: Topic) {
        self.submit(shard, Request::new(Work::Unsubscribe(topic)));
    }

    /// Tells every session what one has heard from its shard.
    fn tell_sessions(&self, input: impl Fn() -> Input) {
        self.shards().iter().for_each(|shard| shard.inputs.post(input()));
    }

    fn submit(&self, shard: ShardId, request: Request) {
        match self.shards().get(usize::from(shard)) {
            Some(shard) => shard.inputs.post(Input::Request(request)),
            None => request.give_up(self),
        }
    }

    #[inline]
    fn shards(&self) -> &[Shard] {
        self.shards.get().map_or(&[], |shards| shards)
    }
}
