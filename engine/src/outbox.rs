//! Numbered messages between shards: what is still to be delivered, and what has been applied.

use std::collections::VecDeque;

use outcry_types::{ForwardedBid, Message, Parcel, ShardId};
use serde::{Deserialize, Serialize};

use crate::{Engine, Fact, Garbled, WARM_ITEMS, stored};

/// A parcel is applied in one go, so its facts must fit what is left of a journal batch.
const PARCEL_MESSAGES: usize = 512;

/// The messages to one shard that it has not acknowledged. They are numbered from 0.
#[derive(Default, Serialize, Deserialize)]
pub struct Outbox {
    #[serde(with = "stored")]
    parcels: VecDeque<Parcel>,
    count: u64,
    acknowledged: u64,
    /// Whether the last parcel may grow. A parcel never spans two batches, so each is durable or not as a whole.
    #[serde(skip)]
    open: bool,
    /// The messages and the bytes of user ids in the last parcel. The next is likely to be as big.
    #[serde(skip)]
    last_size: (usize, usize),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Arrival {
    Applied,
    Repeat,
    /// Earlier messages are missing.
    Early,
}

/// What this shard knows of one other, or of itself.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub outbox: Outbox,
    pub received: u64,
    /// The journal's last word on `outbox.acknowledged`. It trails, since it is not worth a commit of its own.
    pub journaled_acknowledged: u64,
}

impl Outbox {
    /// How many messages there have ever been.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    pub fn backlog(&self) -> u64 {
        self.count - self.acknowledged
    }

    /// The parcels that hold message `number` and those after it.
    pub fn parcels_from(&self, number: u64) -> impl Iterator<Item = &Parcel> {
        self.parcels.range(self.parcels.partition_point(|parcel| parcel.end() <= number)..)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, message: Message) {
        let parcel = self.open_parcel();
        parcel.messages.push(message);
        self.last_size = (parcel.messages.len(), parcel.users.len());
        self.count += 1;
        self.open = self.last_size.0 < PARCEL_MESSAGES;
    }

    #[inline(always)]
    pub(crate) fn push_bid(&mut self, bid: ForwardedBid, stake: u32, user: &str) {
        let users = &mut self.open_parcel().users;
        let user_start = users.len() as u32;
        users.push_str(user);
        self.push(Message::Bid { bid, stake, user_start, user_bytes: user.len().try_into().expect("a short id") });
    }

    pub(crate) fn close_parcel(&mut self) {
        self.open = false;
    }

    pub(crate) fn acknowledge(&mut self, count: u64) {
        assert!(count <= self.count, "a message was acknowledged before it was sent");
        self.acknowledged = self.acknowledged.max(count);
        while self.parcels.front().is_some_and(|parcel| parcel.end() <= count) {
            self.parcels.pop_front();
        }
        self.open &= !self.parcels.is_empty();
    }

    #[inline(always)]
    fn open_parcel(&mut self) -> &mut Parcel {
        if !self.open {
            self.start_parcel();
        }
        self.parcels.back_mut().expect("an open parcel")
    }

    #[cold]
    fn start_parcel(&mut self) {
        let (messages, users) = (Vec::with_capacity(self.last_size.0), String::with_capacity(self.last_size.1));
        self.parcels.push_back(Parcel { first: self.count, messages, users });
        self.open = true;
    }
}

impl Engine {
    pub fn outbox(&self, peer: ShardId) -> &Outbox {
        &self.peers[usize::from(peer)].outbox
    }

    /// How many messages from `peer` have been applied.
    pub fn received(&self, peer: ShardId) -> u64 {
        self.peers[usize::from(peer)].received
    }

    /// Notes that `peer` has durably applied `count` messages, which is no more than were sent.
    pub fn acknowledge(&mut self, peer: ShardId, count: u64) {
        self.peers[usize::from(peer)].outbox.acknowledge(count);
    }

    /// Applies those of the parcel's messages that are next in order.
    pub fn receive(&mut self, peer: ShardId, parcel: &Parcel) -> Result<Arrival, Garbled> {
        let received = self.received(peer);
        if parcel.first > received {
            return Ok(Arrival::Early);
        } else if parcel.end() <= received {
            return Ok(Arrival::Repeat);
        }
        let lacks_user = |message: &Message| match *message {
            Message::Bid { user_start, user_bytes, .. } => parcel.user(user_start, user_bytes).is_none(),
            _ => false,
        };
        if parcel.messages.iter().any(lacks_user) {
            return Err(Garbled::SHAPE);
        }
        for some in parcel.messages[(received - parcel.first) as usize..].chunks(WARM_ITEMS) {
            self.wallets.warm_messages(peer, some);
            self.catalog.warm_messages(some);
            some.iter().for_each(|message| self.take_message(peer, parcel, message));
        }
        self.record(Fact::Received { peer, count: parcel.end() });
        Ok(Arrival::Applied)
    }

    /// Applies the oldest parcel of the shard's messages to itself; false if there is none. These need not wait to be
    /// durable: one journal holds both cause and effect, in order.
    pub fn receive_own(&mut self) -> bool {
        let outbox = &mut self.peers[usize::from(self.shard)].outbox;
        let Some(parcel) = outbox.parcels.pop_front() else { return false };
        outbox.open &= !outbox.parcels.is_empty();
        self.receive(self.shard, &parcel).expect("the shard's own parcel");
        true
    }

    #[inline(always)]
    fn take_message(&mut self, peer: ShardId, parcel: &Parcel, message: &Message) {
        match *message {
            Message::Bid { bid, stake, user_start, user_bytes } => {
                self.take_bid(peer, bid, stake, parcel.user(user_start, user_bytes).expect("a checked parcel"));
            }
            Message::Accepted(acceptance) => self.take_acceptance(peer, acceptance),
            Message::Refused(refusal) => self.take_refusal(peer, refusal),
            Message::Settle { auction, stake, amount, round, version, gift } => {
                self.take_settlement(auction, stake, amount, (round, version, gift));
            }
            Message::Ended { auction } => self.take_ending(auction),
            Message::IdsAhead { by_ms } => self.take_ids_ahead(by_ms),
        }
    }
}
