//! Gets each frame to its shard: into a local queue, or onto a connection to the shard's owner.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use crossbeam_queue::SegQueue;
use outcry_link::{Connection, Frame, Peer, Query, Receiver, ToRouter, ToShard, Transport, Verdict};
use outcry_types::{AuctionId, Refusal, ShardId, Stake};
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};

/// The least time between two attempts to reach one node.
const REDIAL: Duration = Duration::from_millis(100);
/// A full queue still takes this many frames for each shard, if they are part of a close. A marker comes back through
/// every router and shard at once, and a close would wait for ever if the last of them never found room.
const CLOSE_FRAMES: usize = 256;
/// This many bids are worth waking a shard that could not commit them yet.
const WORTH_WAKING_BIDS: usize = 256;

pub struct Mail {
    address: String,
    transport: Arc<dyn Transport>,
    /// For each shard, its queue while it is served here.
    local: Vec<RwLock<Option<Arc<Mailbox>>>>,
    remote: Mutex<Remote>,
    this: Weak<Self>,
}

struct Remote {
    /// The last owner that the coordinator named for each shard.
    owners: Vec<Option<String>>,
    connections: BTreeMap<String, (Connection, Instant)>,
}

pub struct Mailbox {
    pub queue: SegQueue<Input>,
    /// How many frames fill the queue, and how many it holds besides those that are part of a close. Markers come as
    /// regularly as a parcel is repeated, so they could otherwise keep out the very one that they wait for.
    frames: usize,
    queued_frames: AtomicUsize,
    pub wake: Notify,
    queued_bids: AtomicUsize,
    next_commit: Mutex<Option<Instant>>,
    /// The connections on which routers have said so. A long queue must not make a router look silent.
    markers_seen: Mutex<Vec<u64>>,
}

pub enum Input {
    Router(Connection, ToShard),
    Peer(ShardId, Peer),
    Stakes(StakesWanted),
    /// That shard has a new owner.
    Moved(ShardId),
}

/// From a reader of history. The reply is the user's stake in each auction, and the version of their wallet.
pub struct StakesWanted {
    pub user: String,
    pub auctions: Vec<AuctionId>,
    pub reply: oneshot::Sender<(Vec<Option<Stake>>, u64)>,
}

impl Input {
    /// A close waits for it, or a router is cut off for the lack of it. Load must not do either.
    fn is_part_of_a_close(&self) -> bool {
        match self {
            Self::Router(_, ToShard::Attach { .. } | ToShard::Marker { .. } | ToShard::MarkerSeen)
            | Self::Peer(_, Peer::Marker(_) | Peer::MarkerBack { .. } | Peer::Outage(_)) => true,
            Self::Router(_, ToShard::Call { query, .. }) => matches!(query, Query::Detach(_)),
            Self::Router(_, ToShard::Bids { .. } | ToShard::Abandon { .. } | ToShard::Unsubscribe { .. })
            | Self::Peer(_, Peer::Parcel { .. } | Peer::Ack { .. })
            | Self::Stakes(_)
            | Self::Moved(_) => false,
        }
    }

    fn bids(&self) -> usize {
        if let Self::Router(_, ToShard::Bids { bids, .. }) = self { bids.len() } else { 0 }
    }
}

impl Mailbox {
    pub fn pop(&self) -> Option<Input> {
        let input = self.queue.pop()?;
        self.queued_bids.fetch_sub(input.bids(), Relaxed);
        self.queued_frames.fetch_sub((!input.is_part_of_a_close()).into(), Relaxed);
        Some(input)
    }

    pub fn queued_bids(&self) -> usize {
        self.queued_bids.load(Relaxed)
    }

    /// Says that the shard can commit nothing new before then, and will wake by itself. The first bids after that time
    /// wake it, since its timer may be 2 ms late. It must look at its queue after saying `None`.
    pub fn set_next_commit(&self, time: Option<Instant>) {
        *self.next_commit.lock() = time;
    }

    pub fn take_markers_seen(&self) -> Vec<u64> {
        std::mem::take(&mut self.markers_seen.lock())
    }
}

impl Mail {
    pub fn new(address: String, shards: u16, transport: Arc<dyn Transport>) -> Arc<Self> {
        let remote = Mutex::new(Remote { owners: vec![None; shards.into()], connections: BTreeMap::new() });
        let local = (0..shards).map(|_| RwLock::default()).collect();
        Arc::new_cyclic(|this| Self { address, transport, local, remote, this: this.clone() })
    }

    pub fn shards(&self) -> u16 {
        self.local.len() as u16
    }

    pub fn open(&self, shard: ShardId, frames: usize) -> Arc<Mailbox> {
        let mailbox = Arc::new(Mailbox {
            queue: SegQueue::new(),
            frames,
            queued_frames: 0.into(),
            wake: Notify::new(),
            queued_bids: 0.into(),
            next_commit: Mutex::default(),
            markers_seen: Mutex::default(),
        });
        *self.local[usize::from(shard)].write() = Some(mailbox.clone());
        mailbox
    }

    /// Stops taking the shard's frames, and returns the requests that still wait.
    pub fn shut(&self, shard: ShardId) {
        let mailbox = self.local[usize::from(shard)].write().take();
        while let Some(input) = mailbox.as_ref().and_then(|mailbox| mailbox.pop()) {
            if let Input::Router(connection, message) = input {
                turn_away(&connection, shard, &message);
            }
        }
    }

    pub fn close(&self) {
        self.local.iter().for_each(|mailbox| *mailbox.write() = None);
        let connections = std::mem::take(&mut self.remote.lock().connections);
        connections.into_values().for_each(|(connection, _)| connection.close());
    }

    pub fn wake(&self, shard: ShardId) {
        if let Some(mailbox) = &*self.local[usize::from(shard)].read() {
            mailbox.wake.notify_one();
        }
    }

    /// A shard without a lease keeps its last owner, who may well be carrying on.
    pub fn set_owners(&self, owners: &[Option<String>]) {
        let mut remote = self.remote.lock();
        let Remote { owners: known, connections } = &mut *remote;
        let mut moved = Vec::new();
        for (shard, (known, new)) in (0..).zip(known.iter_mut().zip(owners)) {
            if new.is_some() && known != new {
                known.clone_from(new);
                moved.push(shard);
            }
        }
        let unused: Vec<_> =
            connections.extract_if(.., |address, _| !known.iter().flatten().any(|it| it == address)).collect();
        drop(remote);
        unused.into_iter().for_each(|(_, (connection, _))| connection.close());
        for peer in moved {
            (0..self.shards()).for_each(|shard| _ = self.deliver(shard, Input::Moved(peer)));
        }
    }

    /// Best effort: the sender repeats what matters.
    pub fn send(&self, from: ShardId, to: ShardId, message: Peer) {
        if let Err((Input::Peer(_, message), false)) = self.deliver(to, Input::Peer(from, message))
            && let Some(connection) = self.connection_to(to)
        {
            connection.send(Frame::Peer { from, to, message });
        }
    }

    /// Asks a shard of this node: see [`StakesWanted`]. `None` if it is full, or has left.
    pub async fn stakes(
        &self,
        shard: ShardId,
        user: String,
        auctions: Vec<AuctionId>,
    ) -> Option<(Vec<Option<Stake>>, u64)> {
        let (reply, stakes) = oneshot::channel();
        self.deliver(shard, Input::Stakes(StakesWanted { user, auctions, reply })).ok()?;
        stakes.await.ok()
    }

    /// On failure gives the input back, and whether the shard is here, but full.
    #[expect(clippy::result_large_err, reason = "the input is moved back, not copied")]
    fn deliver(&self, shard: ShardId, input: Input) -> Result<(), (Input, bool)> {
        let slot = self.local.get(usize::from(shard)).map(RwLock::read);
        let Some(mailbox) = slot.as_deref().and_then(Option::as_ref) else { return Err((input, false)) };
        let is_full = match input.is_part_of_a_close() {
            true => mailbox.queue.len() >= mailbox.frames + CLOSE_FRAMES * self.local.len(),
            false => mailbox.queued_frames.load(Relaxed) >= mailbox.frames,
        };
        if is_full {
            return Err((input, true));
        }
        mailbox.queued_frames.fetch_add((!input.is_part_of_a_close()).into(), Relaxed);
        let bids = input.bids();
        let can_wait = mailbox.queued_bids.fetch_add(bids, Relaxed) + bids < WORTH_WAKING_BIDS && bids > 0;
        mailbox.queue.push(input);
        if !(can_wait && mailbox.next_commit.lock().is_some_and(|time| Instant::now() < time)) {
            mailbox.wake.notify_one();
        }
        Ok(())
    }

    fn connection_to(&self, shard: ShardId) -> Option<Connection> {
        let mut remote = self.remote.lock();
        let Remote { owners, connections } = &mut *remote;
        let owner = owners[usize::from(shard)].as_ref().filter(|owner| **owner != self.address)?;
        if connections.get(owner).is_none_or(|(connection, since)| connection.is_closed() && since.elapsed() >= REDIAL)
        {
            connections.insert(owner.clone(), (self.transport.connect(owner, self.this.upgrade()?), Instant::now()));
        }
        Some(connections[owner].0.clone())
    }
}

impl Receiver for Mail {
    fn frame(&self, connection: &Connection, frame: Frame) {
        match frame {
            Frame::ToShard { shard, message: ToShard::MarkerSeen } => {
                if let Some(mailbox) = self.local.get(usize::from(shard)).and_then(|slot| slot.read().clone()) {
                    mailbox.markers_seen.lock().push(connection.id());
                }
            }
            Frame::ToShard { shard, message } => {
                match self.deliver(shard, Input::Router(connection.clone(), message)) {
                    Err((Input::Router(_, message), true)) => refuse(connection, shard, &message),
                    Err((Input::Router(_, message), false)) => turn_away(connection, shard, &message),
                    _ => {}
                }
            }
            Frame::Peer { from, to, message } if usize::from(from) < self.local.len() && from != to => {
                let _ = self.deliver(to, Input::Peer(from, message));
            }
            Frame::Peer { .. } | Frame::ToRouter { .. } => connection.close(),
        }
    }

    /// Shards notice by themselves, when they next use the connection.
    fn closed(&self, _connection_id: u64) {}
}

/// Tells the router that nothing was done, and that it should look for the shard afresh.
pub fn turn_away(connection: &Connection, shard: ShardId, message: &ToShard) {
    let message = match *message {
        ToShard::Attach { .. } => ToRouter::NotHere,
        ToShard::Bids { request, .. } | ToShard::Call { request, .. } => ToRouter::Returned { request },
        ToShard::Abandon { .. } | ToShard::Unsubscribe { .. } | ToShard::Marker { .. } | ToShard::MarkerSeen => return,
    };
    connection.send(Frame::ToRouter { shard, message });
}

/// Tells the client that the shard is overloaded, and that nothing was done.
pub fn refuse(connection: &Connection, shard: ShardId, message: &ToShard) {
    let message = match *message {
        ToShard::Bids { request, ref bids, .. } => {
            let verdict = |index| Verdict { request, index, outcome: Err(Refusal::Unavailable), is_stored: false };
            ToRouter::Verdicts((0..bids.len() as u32).map(verdict).collect())
        }
        ToShard::Call { request, .. } => ToRouter::Answer { request, result: Err(Refusal::Unavailable.into()) },
        ToShard::Attach { .. }
        | ToShard::Abandon { .. }
        | ToShard::Unsubscribe { .. }
        | ToShard::Marker { .. }
        | ToShard::MarkerSeen => {
            return turn_away(connection, shard, message);
        }
    };
    connection.send(Frame::ToRouter { shard, message });
}
