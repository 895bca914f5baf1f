//! Numbered messages between shards: what is still to be delivered, and what has been applied.

use std::collections::VecDeque;

use outcry_model::ShardId;
use serde::{Deserialize, Serialize};

use crate::{Engine, Fact, Garbled, WARM_ITEMS, codec, message::Message};

/// A parcel is applied in one go, so its facts must fit half a journal batch.
const PARCEL_MESSAGES: u32 = 512;

/// The messages to one shard that it has not acknowledged. They are numbered from 0.
#[derive(Default, Serialize, Deserialize)]
pub struct Outbox {
    parcels: VecDeque<Parcel>,
    count: u64,
    acknowledged: u64,
    /// Whether the last parcel may grow. A parcel never spans two batches, so each is durable or not as a whole.
    #[serde(skip)]
    open: bool,
    /// The next parcel is likely to be as big.
    #[serde(skip)]
    last_parcel_bytes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parcel {
    pub first: u64,
    pub count: u32,
    pub messages: Vec<u8>,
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

    #[inline]
    pub(crate) fn push(&mut self, message: &Message<'_>) {
        if !self.open {
            let messages = Vec::with_capacity(self.last_parcel_bytes.max(128) * 9 / 8);
            self.parcels.push_back(Parcel { first: self.count, count: 0, messages });
        }
        let parcel = self.parcels.back_mut().expect("an open parcel");
        codec::encode(message, &mut parcel.messages);
        self.last_parcel_bytes = parcel.messages.len();
        parcel.count += 1;
        self.count += 1;
        self.open = parcel.count < PARCEL_MESSAGES;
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
}

impl Parcel {
    /// The number after its last message's.
    pub fn end(&self) -> u64 {
        self.first.saturating_add(self.count.into())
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
        let mut messages = Vec::with_capacity(parcel.count.min(PARCEL_MESSAGES) as usize);
        for message in codec::decode_all(&parcel.messages) {
            messages.push(message?);
        }
        if messages.len() != parcel.count as usize {
            return Err(Garbled::SHAPE);
        }
        for some in messages[(received - parcel.first) as usize..].chunks(WARM_ITEMS) {
            self.wallets.warm_messages(peer, some);
            self.catalog.warm_messages(some);
            some.iter().for_each(|message| self.take_message(peer, message));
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
        self.receive(self.shard, &parcel).expect("the shard's own encoding");
        true
    }

    #[inline(always)]
    fn take_message(&mut self, peer: ShardId, message: &Message<'_>) {
        match *message {
            Message::Bid { claim, stake, user } => self.take_bid(peer, claim, stake, user),
            Message::Accepted(acceptance) => self.take_acceptance(peer, acceptance),
            Message::Refused(ruling) => self.take_refusal(peer, ruling),
            Message::Settle { auction, stake, amount, round, version, gift } => {
                self.take_settlement(auction, stake, amount, (round, version, gift));
            }
            Message::Ended { auction } => self.take_ending(auction),
        }
    }
}
