//! Numbered messages between shards: what is still to be delivered, and what has been applied.

use std::collections::VecDeque;

use outcry_types::{Attachment, AuctionId, Ending, Extras, ForwardedBid, Message, Parcel, ShardId};
use serde::{Deserialize, Serialize};

use crate::{Engine, Fact, Garbled, stored, wallet::WARM_ITEMS};

/// A parcel is applied in one go, so its facts must fit what is left of a journal batch.
const PARCEL_MESSAGES: usize = 512;
const PARCEL_ATTACHMENTS: usize = 128;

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
    #[serde(skip)]
    is_full: bool,
    /// The messages and the bytes of user ids in the last parcel. The next is likely to be as big.
    #[serde(skip)]
    last_size: (usize, usize),
    /// While `count` is this, no bid may join the last message.
    #[serde(skip)]
    unjoinable: u64,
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
        self.make_room();
        self.append(message);
    }

    pub(crate) fn push_with(&mut self, message: Message, attachment: Attachment) {
        self.push(message);
        self.attach(attachment);
    }

    /// Whether the last message is a bid of this stake, and another can still join it in its parcel.
    pub(crate) fn ends_with_bid_of(&self, auction: AuctionId, stake: u32) -> bool {
        let last = self
            .parcels
            .back()
            .filter(|_| self.open && self.count != self.unjoinable)
            .and_then(|parcel| parcel.messages.last());
        matches!(last, Some(Message::Bid { bid, stake: other, .. }) if (bid.auction, *other) == (auction, stake))
    }

    pub(crate) fn let_no_bid_join(&mut self) {
        self.unjoinable = self.count;
    }

    #[inline(always)]
    fn append(&mut self, message: Message) {
        let parcel = self.parcels.back_mut().expect("an open parcel");
        parcel.messages.push(message);
        self.last_size = (parcel.messages.len(), parcel.users.len());
        self.is_full |= parcel.messages.len() >= PARCEL_MESSAGES;
        self.count += 1;
    }

    #[inline(always)]
    pub(crate) fn push_bid(&mut self, bid: ForwardedBid, stake: u32, user: &str, extras: Option<Box<Extras>>) {
        // One bidder's bids are judged in one go, so no parcel ends between them.
        if !self.is_full || !self.ends_with_bid_of(bid.auction, stake) {
            self.make_room();
        }
        let users = &mut self.parcels.back_mut().expect("an open parcel").users;
        let user_start = users.len() as u32;
        users.push_str(user);
        self.append(Message::Bid { bid, stake, user_start, user_bytes: user.len().try_into().expect("a short id") });
        if let Some(extras) = extras {
            self.attach(Attachment::Extras(*extras));
        }
    }

    /// To the last message.
    #[cold]
    fn attach(&mut self, attachment: Attachment) {
        let attachments = &mut self.parcels.back_mut().expect("an open parcel").attachments;
        attachments.push((self.count - 1, attachment));
        self.is_full |= attachments.len() >= PARCEL_ATTACHMENTS;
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
    fn make_room(&mut self) {
        if !self.open || self.is_full {
            self.start_parcel();
        }
    }

    #[cold]
    fn start_parcel(&mut self) {
        let (messages, users) = (Vec::with_capacity(self.last_size.0), String::with_capacity(self.last_size.1));
        self.parcels.push_back(Parcel { first: self.count, messages, users, attachments: Vec::new() });
        (self.open, self.is_full) = (true, false);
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
        let is_whole = |(message, number): (&Message, u64)| match *message {
            Message::Bid { user_start, user_bytes, .. } => parcel.user(user_start, user_bytes).is_some(),
            Message::Void { .. } => matches!(parcel.attachment(number), Some(Attachment::Actor(_))),
            Message::Reverse { .. } => matches!(parcel.attachment(number), Some(Attachment::User(_))),
            _ => true,
        };
        if !parcel.messages.iter().zip(parcel.first..).all(is_whole) {
            return Err(Garbled::SHAPE);
        }
        let (mut last_bidder, mut numbers) = (None, received..);
        for some in parcel.messages[(received - parcel.first) as usize..].chunks(WARM_ITEMS) {
            self.wallets.warm_messages(peer, some);
            self.catalog.warm_messages(some);
            for (message, number) in some.iter().zip(&mut numbers) {
                self.take_message(peer, parcel, (message, parcel.attachment(number)), &mut last_bidder);
            }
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

    /// `last_bidder` is the stake of the message before, if that was a bid, and what the auction then knew of it.
    #[inline(always)]
    fn take_message(
        &mut self,
        peer: ShardId,
        parcel: &Parcel,
        (message, attachment): (&Message, Option<&Attachment>),
        last_bidder: &mut Option<(u32, ForwardedBid)>,
    ) {
        let last = last_bidder.take();
        match *message {
            Message::Bid { bid, stake, user_start, user_bytes } => {
                // The wallet could not know what became of the bids that it sent along with this one.
                let earlier = last.filter(|(other, earlier)| (earlier.auction, *other) == (bid.auction, stake));
                let mut bid = earlier.map_or(bid, |(_, earlier)| ForwardedBid { offer: bid.offer, ..earlier });
                let user = parcel.user(user_start, user_bytes).expect("a checked parcel");
                let extras = if let Some(Attachment::Extras(extras)) = attachment { Some(extras) } else { None };
                self.take_bid(peer, &mut bid, (stake, user), extras);
                *last_bidder = Some((stake, bid));
            }
            Message::Accepted(acceptance) => self.take_acceptance(peer, acceptance),
            Message::Refused(refusal) => self.take_refusal(peer, refusal),
            Message::Settle { auction, stake, amount, round, version, gift, reason } => {
                let sale = if let Some(Attachment::Sale(sale)) = attachment { Some(sale) } else { None };
                self.take_settlement(auction, stake, amount, Ending { paddle: 0, round, version, gift, reason }, sale);
            }
            Message::Ended { auction } => self.take_ending(auction),
            Message::IdsAhead { by_ms } => self.take_ids_ahead(by_ms),
            Message::Void { auction, row } => {
                let Some(Attachment::Actor(actor)) = attachment else { unreachable!("a void names its actor") };
                self.void(auction, row, actor).expect("an auction that took the bid");
            }
            Message::Revoked(gift) => self.take_revocation(gift),
            Message::Reverse { auction, amount } => {
                let Some(Attachment::User(user)) = attachment else { unreachable!("a reversal names its user") };
                self.take_reversal(user, auction, amount);
            }
        }
    }
}
