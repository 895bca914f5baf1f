//! What the checks of all shards share: the place being read, the messages between shards, and the findings.

use std::{collections::VecDeque, fmt};

use foldhash::HashSet;
use outcry_types::{Acceptance, AuctionId, Gift, Millis, ShardId, Slot};

use crate::Report;

pub struct Desk {
    pub shards: u16,
    pub shard: ShardId,
    pub position: u64,
    pub now: Millis,
    pub story: Option<AuctionId>,
    pub report: Report,
    /// By sender, then receiver.
    channels: Vec<Channel>,
    numbers: HashSet<u64>,
}

/// A fault after which the rest of a journal has no meaning.
pub struct Broken(pub String);

/// Returns [`Broken`] unless the condition holds.
macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::desk::Broken(format!($($fault)*)));
        }
    };
}
pub(crate) use require;

#[derive(Default)]
pub struct Channel {
    pub sent: u64,
    pub waiting: VecDeque<Message>,
}

/// What one journal's facts oblige another's to show.
pub enum Message {
    Bid(SentBid),
    Accepted(Acceptance),
    Refused,
    Settlement(Settlement),
    Ended(AuctionId),
}

/// A bid whose money is locked.
#[derive(Clone, Copy)]
pub struct SentBid {
    pub auction: AuctionId,
    pub user: Digest,
    pub stake: u32,
    pub amount: u64,
    pub round: Option<u32>,
    /// Whether only the difference from an earlier bid was locked.
    pub is_raise: bool,
}

pub struct Settlement {
    pub auction: AuctionId,
    pub stake: u32,
    pub amount: u64,
    pub paddle: u64,
    pub round: u32,
    /// The gift, and the winner whom the auction named.
    pub award: Option<(Gift, Digest)>,
}

/// Stands for an id, so that tens of millions fit in memory.
pub type Digest = [u8; 16];

pub fn digest(scope: u32, id: &[u8]) -> Digest {
    siphasher::sip128::SipHasher13::new_with_keys(scope.into(), 0).hash(id).as_bytes()
}

impl Desk {
    pub fn new(shards: u16, story: Option<AuctionId>) -> Self {
        let channels = (0..usize::from(shards).pow(2)).map(|_| Channel::default()).collect();
        let report = Report::default();
        Self { shards, shard: 0, position: 0, now: 0, story, report, channels, numbers: HashSet::default() }
    }

    /// Notes a fault unless the condition holds. The audit goes on.
    #[inline]
    pub fn expect(&mut self, holds: bool, fault: fmt::Arguments<'_>) {
        if !holds {
            self.report.add_fault(format!("shard {}, batch {}: {fault}", self.shard, self.position));
        }
    }

    pub fn stop(&mut self, Broken(fault): Broken) {
        self.report.stop(format!("shard {}, batch {}: {fault}", self.shard, self.position));
    }

    pub fn is_home_of(&self, slot: Slot) -> bool {
        slot.shard(self.shards) == self.shard
    }

    /// Sequence numbers and the display numbers of auctions come from one counter.
    pub fn use_number(&mut self, number: u64) {
        let is_new = self.numbers.insert(number) && number > 0;
        self.expect(is_new, format_args!("sequence number {number} is zero, or is given twice"));
    }

    /// Returns how many messages that shard has now been sent from this one.
    pub fn send(&mut self, to: ShardId, message: Message) -> u64 {
        let channel = self.channel(self.shard, to);
        channel.waiting.push_back(message);
        channel.sent += 1;
        channel.sent
    }

    pub fn channel(&mut self, from: ShardId, to: ShardId) -> &mut Channel {
        &mut self.channels[usize::from(from) * usize::from(self.shards) + usize::from(to)]
    }

    pub fn messages_on_their_way(&self) -> u64 {
        self.channels.iter().map(|channel| channel.waiting.len() as u64).sum()
    }
}

impl Channel {
    pub fn applied(&self) -> u64 {
        self.sent - self.waiting.len() as u64
    }
}
