//! What the checks of all shards share: the place being read, the messages between shards, and the findings.

use std::{collections::BTreeSet, fmt};

use foldhash::HashSet;
use outcry_engine::Fact;
use outcry_types::{AuctionId, Gift, LogKind, Millis, ShardId, Slot};

use crate::{
    Report,
    messages::{Channel, Message},
};

pub struct Context {
    pub shards: u16,
    pub shard: ShardId,
    pub position: u64,
    pub format: u16,
    pub now: Millis,
    /// What the rules demand because of the last fact. It must come before any other fact.
    pub due: Vec<Due>,
    pub story: Option<AuctionId>,
    pub report: Report,
    pub revoked: BTreeSet<Gift>,
    /// By sender, then receiver.
    channels: Vec<Channel>,
    numbers: HashSet<u64>,
}

#[derive(Debug)]
pub enum Due {
    Fact(Fact<'static>),
    NextRound {
        auction: u32,
    },
    Displaced {
        auction: AuctionId,
        amount: u64,
        price_to_win: Option<u64>,
    },
    DifferenceRefunded {
        wallet: u32,
        amount: u64,
    },
    DebtRecovered {
        wallet: u32,
        amount: u64,
    },
    Logged(LogKind),
    /// An operator's action is logged with its actor.
    Actor,
}

/// A fault after which the rest of a journal has no meaning.
pub struct Broken(pub String);

/// Returns [`Broken`] unless the condition holds.
macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::context::Broken(format!($($fault)*)));
        }
    };
}
pub(crate) use require;

impl Context {
    pub fn new(shards: u16, story: Option<AuctionId>) -> Self {
        let channels = (0..usize::from(shards).pow(2)).map(|_| Channel::default()).collect();
        let (report, numbers) = (Report::default(), HashSet::default());
        Self {
            shards,
            shard: 0,
            position: 0,
            format: 0,
            now: 0,
            due: Vec::new(),
            story,
            report,
            revoked: BTreeSet::new(),
            channels,
            numbers,
        }
    }

    /// Format 1 closed a round by the clock alone, and had neither outages nor bids sent together.
    pub fn is_format_1(&self) -> bool {
        self.format == 1
    }

    /// Calls for a fact of a kind that format 1 lacks.
    pub fn call_for(&mut self, due: Due) {
        if !self.is_format_1() {
            self.due.push(due);
        }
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

    pub fn send_to_all(&mut self, message: Message) {
        (0..self.shards).for_each(|shard| _ = self.send(shard, message.clone()));
    }

    pub fn channel(&mut self, from: ShardId, to: ShardId) -> &mut Channel {
        &mut self.channels[usize::from(from) * usize::from(self.shards) + usize::from(to)]
    }

    pub fn messages_on_their_way(&self) -> u64 {
        self.channels.iter().map(|channel| channel.waiting.len() as u64).sum()
    }
}

impl Due {
    pub fn is_met_by(&self, fact: &Fact<'_>) -> bool {
        match (self, fact) {
            (Self::Fact(due), _) => due == fact,
            (Self::NextRound { auction: due }, Fact::RoundStarted { auction, .. }) => auction == due,
            (
                &Self::Displaced { auction: id, amount: bid, price_to_win: price },
                &Fact::Displaced { auction, amount, price_to_win, .. },
            ) => (id, bid, price) == (auction, amount, price_to_win),
            (&Self::DifferenceRefunded { wallet, amount }, Fact::DifferenceRefunded { entry, .. })
            | (&Self::DebtRecovered { wallet, amount }, Fact::DebtRecovered { entry }) => {
                (wallet, amount) == (entry.wallet, entry.amount)
            }
            (Self::Logged(kind), Fact::Logged(event)) => event.kind == *kind,
            (Self::Actor, Fact::Logged(event)) => event.actor.is_some(),
            _ => false,
        }
    }
}
