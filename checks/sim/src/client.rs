//! A small stand-in for a router: it finds a shard's owner, sends it link frames, and checks the feed that comes back.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use outcry_link::{Answer, Ask, Bids, Connection, Frame, Receiver, ToRouter, ToShard, Transport, query::Subscribed};
use outcry_types::{Accepted, AuctionEvent, AuctionId, Failure, Refusal, ShardId, UserNotice};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout_at},
};

use crate::{
    outside::{Handle, Outside},
    world::World,
};

const PATIENCE: Duration = Duration::from_millis(2500);
const ATTACH_PATIENCE: Duration = Duration::from_millis(500);
const REATTACH: Duration = Duration::from_millis(100);
/// Stands for the attachment among the numbers of requests.
const ATTACH: u64 = 0;

/// Says `Unavailable` if a request surely had no effect, and `OutcomeUnknown` if it may have had one.
pub struct Client {
    outside: Arc<Outside>,
    transport: Handle,
    /// Whether it moves as soon as the coordinator names another owner. If not, it talks to a deposed one.
    follows_leases: bool,
    links: Vec<tokio::sync::Mutex<Option<Arc<Link>>>>,
    feed: Arc<Mutex<Feed>>,
}

/// What subscriptions have brought, to any client.
#[derive(Default)]
pub struct Feed {
    pub events: BTreeMap<(AuctionId, u64), AuctionEvent>,
    pub notices: Vec<UserNotice>,
}

/// One connection, to one shard under one epoch.
struct Link {
    address: String,
    connection: Connection,
    inbox: Arc<Inbox>,
}

struct Inbox {
    world: Arc<World>,
    feed: Arc<Mutex<Feed>>,
    epoch: OnceLock<u64>,
    state: Mutex<InboxState>,
}

#[derive(Default)]
struct InboxState {
    requests: u64,
    waiting: BTreeMap<u64, mpsc::UnboundedSender<ToRouter>>,
    last_events: BTreeMap<AuctionId, u64>,
    is_over: bool,
}

impl Client {
    pub fn new(outside: &Arc<Outside>, transport: Handle, follows_leases: bool, feed: Arc<Mutex<Feed>>) -> Self {
        let links = (0..outside.world.plan.shards).map(|_| Default::default()).collect();
        Self { outside: outside.clone(), transport, follows_leases, links, feed }
    }

    pub async fn call<Q: Ask>(&self, shard: ShardId, query: Q) -> Result<Q::Answer, Failure> {
        let query = query.into();
        let deadline = Instant::now() + PATIENCE;
        let mut replies = self.send(shard, deadline, |epoch, request| ToShard::Call { epoch, request, query }).await?;
        match timeout_at(deadline, replies.recv()).await {
            Ok(Some(ToRouter::Answer { result, .. })) => {
                result.inspect_err(|failure| self.count(failure)).and_then(Q::read)
            }
            other => Err(self.failure(other.ok().flatten()).into()),
        }
    }

    pub async fn bid(&self, shard: ShardId, bids: Bids) -> Vec<Result<Accepted, Refusal>> {
        let (deadline, mut outcomes, bids) = (Instant::now() + PATIENCE, vec![None; bids.len()], Arc::new(bids));
        let mut replies = self
            .send(shard, deadline, |epoch, request| ToShard::Bids {
                epoch,
                request,
                bids,
                admission: Default::default(),
            })
            .await;
        while let (Ok(receiver), true) = (&mut replies, outcomes.contains(&None)) {
            match timeout_at(deadline, receiver.recv()).await {
                Ok(Some(ToRouter::Verdicts(verdicts))) => {
                    for verdict in verdicts {
                        let is_first = outcomes[verdict.index as usize].replace(verdict.outcome).is_none();
                        self.outside.world.expect(is_first, || "answers: a bid was answered twice".into());
                        verdict.outcome.inspect_err(|&refusal| self.count(&refusal.into())).ok();
                    }
                }
                other => replies = Err(self.failure(other.ok().flatten())),
            }
        }
        outcomes.into_iter().map(|outcome| outcome.unwrap_or_else(|| Err(*replies.as_ref().unwrap_err()))).collect()
    }

    async fn send(
        &self,
        shard: ShardId,
        deadline: Instant,
        message: impl FnOnce(u64, u64) -> ToShard,
    ) -> Result<mpsc::UnboundedReceiver<ToRouter>, Refusal> {
        let link = timeout_at(deadline, self.link(shard)).await.map_err(|_| Refusal::Unavailable)?;
        let (request, replies) = link.inbox.open_request();
        let message = message(*link.inbox.epoch.get().expect("an attached link"), request);
        link.connection.send(Frame::ToShard { shard, message });
        Ok(replies)
    }

    async fn link(&self, shard: ShardId) -> Arc<Link> {
        let mut slot = self.links[usize::from(shard)].lock().await;
        loop {
            let owner = self.outside.registry.owners().await.into_iter().nth(shard.into()).flatten();
            let is_deposed = |link: &Link| owner.as_ref().is_some_and(|owner| *owner != link.address);
            match slot.clone().filter(|link| !link.inbox.state.lock().is_over) {
                Some(link) if !is_deposed(&link) => return link,
                Some(link) if !self.follows_leases => {
                    self.outside.world.count("path: request to a deposed owner");
                    return link;
                }
                _ => *slot = None,
            }
            if let Some(address) = owner {
                *slot = self.attach(shard, address).await;
            }
            if slot.is_none() {
                sleep(REATTACH).await;
            }
        }
    }

    async fn attach(&self, shard: ShardId, address: String) -> Option<Arc<Link>> {
        let (world, feed) = (self.outside.world.clone(), self.feed.clone());
        let inbox = Arc::new(Inbox { world, feed, epoch: OnceLock::new(), state: Mutex::default() });
        let (_, mut replies) = inbox.open_request();
        let link = Link { connection: self.transport.connect(&address, inbox.clone()), address, inbox };
        link.connection.send(Frame::ToShard { shard, message: ToShard::Attach { router: 0 } });
        if let Ok(Some(ToRouter::Attached { epoch })) =
            timeout_at(Instant::now() + ATTACH_PATIENCE, replies.recv()).await
        {
            link.inbox.epoch.get_or_init(|| epoch);
            return Some(Arc::new(link));
        }
        link.connection.close();
        None
    }

    fn failure(&self, reply: Option<ToRouter>) -> Refusal {
        let returned = matches!(reply, Some(ToRouter::Returned { .. }));
        self.outside.world.count(if returned { "path: request returned" } else { "path: outcome unknown" });
        if returned { Refusal::Unavailable } else { Refusal::OutcomeUnknown }
    }

    fn count(&self, failure: &Failure) {
        if *failure == Refusal::Unavailable.into() {
            self.outside.world.count("path: shard says unavailable, as for a full queue");
        }
    }
}

impl Inbox {
    fn open_request(&self) -> (u64, mpsc::UnboundedReceiver<ToRouter>) {
        let (mut state, (sender, receiver)) = (self.state.lock(), mpsc::unbounded_channel());
        let request = state.requests;
        state.requests += 1;
        state.waiting.insert(request, sender);
        (request, receiver)
    }

    fn take_event(&self, last_events: &mut BTreeMap<AuctionId, u64>, event: AuctionEvent) {
        let AuctionEvent { auction, number, .. } = event;
        let last = last_events.insert(auction, number);
        self.world.expect(last == Some(number - 1), || format!("events: {auction} sent {number} after {last:?}"));
        let same = *self.feed.lock().events.entry((auction, number)).or_insert_with(|| event.clone()) == event;
        self.world.expect(same, || format!("events: {auction} sent two events with number {number}"));
    }
}

impl Receiver for Inbox {
    fn frame(&self, _: &Connection, frame: Frame) {
        let Frame::ToRouter { message, .. } = frame else { panic!("a node sent a router {frame:?}") };
        let state = &mut *self.state.lock();
        let request = match message {
            ToRouter::Attached { .. } | ToRouter::NotHere => ATTACH,
            ToRouter::Returned { request } => {
                state.is_over = true;
                request
            }
            ToRouter::Answer { request, ref result } => {
                if let Ok(Answer::SubscribeAuction(Subscribed { auction, last_event, .. })) = result {
                    let same = *state.last_events.entry(auction.id).or_insert(*last_event) == *last_event;
                    self.world.expect(same, || format!("events: some of {} were never sent", auction.id));
                }
                request
            }
            ToRouter::Verdicts(verdicts) => {
                for verdict in verdicts {
                    state.waiting.get(&verdict.request).map(|to| to.send(ToRouter::Verdicts(vec![verdict])).ok());
                }
                return;
            }
            ToRouter::Detached { .. } => return state.end(),
            ToRouter::Events(events) => {
                return events.into_iter().for_each(|event| self.take_event(&mut state.last_events, event));
            }
            ToRouter::Users(notices) => return self.feed.lock().notices.extend(notices),
            ToRouter::Declined(_)
            | ToRouter::Marker { .. }
            | ToRouter::Released(_)
            | ToRouter::Ticks(_)
            | ToRouter::Changed(_) => return,
        };
        state.waiting.remove(&request).map(|to| to.send(message).ok());
    }

    fn closed(&self, _connection_id: u64) {
        self.state.lock().end();
    }
}

impl InboxState {
    fn end(&mut self) {
        self.is_over = true;
        self.waiting.clear();
    }
}
