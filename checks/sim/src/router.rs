//! A real router's way to the shards, without its sockets: the queues, the gates and the sessions. This also checks the
//! feed that comes back.

use std::{collections::BTreeMap, sync::Arc};

use outcry_link::{Answer, Ask, Directory, ToRouter, Transport, query::Subscribed};
use outcry_model::OwnedBid;
use outcry_router::{
    Mailbox, Meters, Tasks,
    upstream::{Batcher, Listener, Upstream},
};
use outcry_types::{Accepted, AuctionEvent, AuctionId, Failure, Millis, Refusal, ShardId, UserNotice};
use parking_lot::Mutex;
use tokio::sync::{RwLock, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::world::World;

pub struct Router {
    pub machine: usize,
    upstream: Arc<Upstream>,
    subscriber: Arc<Subscriber>,
    /// Each request holds it for reading, until it is answered.
    requests: RwLock<()>,
    tasks: Mutex<Option<DropGuard>>,
    dead: CancellationToken,
}

/// What subscriptions have brought, to any router.
#[derive(Default)]
pub struct Feed {
    pub events: BTreeMap<(AuctionId, u64), AuctionEvent>,
    pub notices: Vec<UserNotice>,
}

struct Subscriber {
    world: Arc<World>,
    machine: usize,
    feed: Arc<Mutex<Feed>>,
    last_events: Mutex<BTreeMap<AuctionId, u64>>,
}

impl Router {
    pub fn start(
        world: Arc<World>,
        machine: usize,
        feed: Arc<Mutex<Feed>>,
        transport: Arc<dyn Transport>,
        directory: Arc<dyn Directory>,
    ) -> Arc<Self> {
        let (upstream, tasks) = (Upstream::new(Meters::register().into()), Tasks::default());
        let subscriber = Arc::new(Subscriber { world, machine, feed, last_events: Mutex::default() });
        upstream.start(transport, directory, subscriber.clone(), &tasks);
        let (tasks, dead) = (Some(tasks.guard()).into(), CancellationToken::new());
        Arc::new(Self { machine, upstream, subscriber, requests: RwLock::default(), tasks, dead })
    }

    pub async fn call<Q: Ask>(&self, shard: ShardId, query: Q) -> Result<Q::Answer, Failure> {
        let (_open, (reply, answer)) = (self.requests.read().await, oneshot::channel());
        let (subscriber, asked) = (self.subscriber.clone(), query.clone());
        self.upstream.call_shard(shard, query, move |result| {
            let result = result.map(|answer| asked.answer(answer));
            if let Ok(Answer::SubscribeAuction(Subscribed { auction, last_event, .. })) = &result {
                subscriber.expect_last_event(auction.id, *last_event, *last_event);
            }
            let _ = reply.send(result);
        });
        let answer = self.dead.run_until_cancelled(answer).await.and_then(Result::ok);
        answer.unwrap_or(Err(Refusal::OutcomeUnknown.into())).and_then(Q::read)
    }

    /// Each bid's outcome, and when it came.
    pub async fn bid(&self, bids: &[OwnedBid]) -> Vec<(Result<Accepted, Refusal>, Millis)> {
        let (_open, world) = (self.requests.read().await, &self.subscriber.world);
        let (verdicts, mut outcomes) = (Arc::new(Mailbox::default()), Vec::new());
        let mut batcher = Batcher::new(&self.upstream, &verdicts, bids.len());
        for (tag, bid) in (0..).zip(bids) {
            outcomes.push(batcher.push(bid.request(), tag).err().map(|refusal| (Err(refusal), world.now())));
        }
        batcher.finish();
        while outcomes.contains(&None)
            && let Some(deliveries) = self.dead.run_until_cancelled(verdicts.receive()).await
        {
            for (tag, _, outcome) in deliveries.iter().flat_map(|delivery| delivery.iter()) {
                let is_first = outcomes[tag as usize].replace((outcome, world.now())).is_none();
                world.expect(is_first, || "answers: a bid was answered twice".into());
            }
        }
        outcomes.into_iter().map(|outcome| outcome.unwrap_or((Err(Refusal::OutcomeUnknown), world.now()))).collect()
    }

    /// Answers what it has read, and tells the shards that no more will come.
    pub async fn drain(&self) {
        let _closed = self.requests.write().await;
        self.upstream.detach().await;
    }

    pub fn abort(&self) {
        self.dead.cancel();
        self.tasks.lock().take();
    }
}

impl Subscriber {
    fn expect_last_event(&self, auction: AuctionId, expected: u64, next: u64) {
        let last = self.last_events.lock().insert(auction, next);
        let follows = last.is_none_or(|last| last == expected);
        self.world
            .expect(follows, || format!("events: {auction} has sent {expected}, and the last to come was {last:?}"));
    }
}

impl Listener for Subscriber {
    fn attached(self: Arc<Self>, shard: ShardId) {
        tracing::debug!(machine = self.machine, shard, "attached");
        self.last_events.lock().retain(|auction, _| auction.slot().shard(self.world.plan.shards) != shard);
        self.world.timeline().attachments.push((self.world.now(), self.machine));
    }

    fn published(&self, message: ToRouter) {
        if let ToRouter::Users(notices) = message {
            self.feed.lock().notices.extend(notices);
        } else if let ToRouter::Events(events) = message {
            for event @ AuctionEvent { auction, number, .. } in events {
                self.expect_last_event(auction, number - 1, number);
                let same = *self.feed.lock().events.entry((auction, number)).or_insert_with(|| event.clone()) == event;
                self.world.expect(same, || format!("events: {auction} sent two events with number {number}"));
            }
        }
    }
}
