//! One shard's journal: its clock, the messages that it applies, and which check each fact goes to.

use foldhash::HashSet;
use outcry_engine::Fact;
use outcry_store::batch::Batch;
use outcry_types::{AuctionId, Direction, Millis, SequenceKey, ShardId};

use crate::{
    catalog::Catalog,
    desk::{Broken, Desk, Digest, Message, SentBid, digest, require},
    wallets::Wallets,
};

#[derive(Default)]
pub struct Shard {
    now: Millis,
    wallets: Wallets,
    pub catalog: Catalog,
    keys: HashSet<Digest>,
    /// For each shard, how many of its messages this journal says that it has applied, and how many that shard has.
    received: Vec<u64>,
    acknowledged: Vec<u64>,
    /// What the rules demand because of the last bid or close. It must come before any other fact.
    due: Vec<Fact<'static>>,
    /// The last condition that the next batch waited for.
    need: Option<Need>,
}

pub enum Step {
    Done,
    /// Nothing was checked, since the batch depends on more of that shard's journal.
    WaitsFor(ShardId),
}

#[derive(Clone, Copy)]
enum Need {
    Sent(ShardId, u64),
    Applied(ShardId, u64),
}

impl Shard {
    pub fn check_batch(&mut self, desk: &mut Desk, batch: &Batch) -> Result<Step, Broken> {
        if let Some(peer) = self.need.and_then(|need| need.unmet_by(desk)) {
            return Ok(Step::WaitsFor(peer));
        }
        let facts: Vec<_> = Fact::decode_all(batch.format, &batch.facts)
            .collect::<Result<_, _>>()
            .map_err(|it| Broken(it.to_string()))?;
        require!(matches!(facts.first(), Some(Fact::Time(_))), "it does not start with the time");
        self.received.resize(desk.shards.into(), 0);
        self.acknowledged.resize(desk.shards.into(), 0);
        for fact in &facts {
            let need = match *fact {
                Fact::Received { peer, count } if known(desk, peer)? != desk.shard => Need::Sent(peer, count),
                Fact::Acknowledged { peer, count } if known(desk, peer)? != desk.shard => {
                    // It is written at the end of the batch, but was known to the facts before it.
                    self.acknowledged[usize::from(peer)] = count;
                    Need::Applied(peer, count)
                }
                _ => continue,
            };
            if let Some(peer) = need.unmet_by(desk) {
                self.need = Some(need);
                return Ok(Step::WaitsFor(peer));
            }
        }

        desk.report.batches += 1;
        desk.report.facts += facts.len() as u64;
        facts.into_iter().try_for_each(|fact| self.check_fact(desk, fact))?;
        require!(self.due.is_empty(), "the rules call for {:?}, which is missing", self.due);
        for (peer, &received) in (0..).zip(&self.received) {
            let applied = desk.channel(peer, desk.shard).applied();
            require!(applied == received, "it applies {applied} messages from shard {peer}, but counts {received}");
        }
        Ok(Step::Done)
    }

    fn check_fact(&mut self, desk: &mut Desk, fact: Fact<'_>) -> Result<(), Broken> {
        let was_due = self.due.iter().position(|due| *due == fact).map(|place| self.due.remove(place)).is_some();
        require!(was_due || self.due.is_empty(), "the rules call for {:?}, but the journal has {fact:?}", self.due);
        match fact {
            Fact::Time(time) => {
                desk.expect(time >= self.now, format_args!("the clock runs back from {} to {time}", self.now));
                (self.now, desk.now) = (time, time);
            }
            Fact::TakenOver { .. } => desk.report.takeovers += 1,
            Fact::Acknowledged { .. } => {}
            Fact::Received { peer, count } => {
                while desk.channel(peer, desk.shard).applied() < count {
                    self.take_ending(desk, peer)?;
                }
                self.received[usize::from(peer)] = count;
                self.acknowledged[usize::from(desk.shard)] = self.received[usize::from(desk.shard)];
            }

            Fact::Deposited { entry, request_id } => self.wallets.pay(desk, Direction::Deposit, entry, request_id)?,
            Fact::Withdrawn { entry, request_id } => {
                self.wallets.pay(desk, Direction::Withdrawal, entry, request_id)?;
            }
            Fact::BidSent { entry, auction, stake, offer, request_id } => {
                let (total, round) = (offer.amount.get(), offer.round);
                let offer = SentBid { auction, user: Digest::default(), stake, amount: total, round, is_raise: false };
                self.wallets.lock(desk, entry, offer, request_id)?;
            }
            Fact::BidAccepted { peer, acceptance } => {
                let verdict = self.take(desk, known(desk, peer)?)?;
                let agrees = matches!(verdict, Message::Accepted(made) if made == acceptance);
                require!(agrees, "shard {peer} did not make {acceptance:?}");
                self.wallets.accept(desk, peer, acceptance)?;
            }
            Fact::BidReleased { entry, auction, total } => {
                let verdict = self.take(desk, home(desk, auction))?;
                require!(matches!(verdict, Message::Refused), "auction {auction} did not refuse {:?}", entry.user);
                self.wallets.release(desk, entry, auction, total)?;
            }
            Fact::BidEnded { entry, auction, stake, ending } => {
                let Message::Settlement(made) = self.take(desk, home(desk, auction))? else {
                    return Err(Broken(format!("auction {auction} did not settle a bid of {:?}", entry.user)));
                };
                self.wallets.settle(desk, entry, (auction, stake), ending, made)?;
            }
            Fact::StakesClosed { auction } => {
                while !self.wallets.has_ended(auction) {
                    self.take_ending(desk, home(desk, auction))?;
                }
            }
            Fact::StakesForgotten { auction } => self.wallets.forget(desk, auction)?,

            Fact::CollectionCreated { collection, receipt } => {
                self.catalog.add_collection(desk, &collection, receipt)?
            }
            Fact::AuctionCreated { id, number, collection, settings, receipt } => {
                self.catalog.add_auction(desk, (id, number), collection, *settings, receipt)?;
            }
            Fact::BidPlaced { auction, home, stake, user, amount } => {
                let offer = self.take_offer(desk, known(desk, home)?)?;
                let agrees = (offer.stake, offer.user, offer.amount) == (stake, digest(0, user.as_bytes()), amount);
                require!(agrees, "a bid of {amount} by {user:?} is not the one for which money was locked");
                self.catalog.at(auction)?.place(desk, home, &offer, &mut self.due)?;
            }
            Fact::BidRaised { auction, row, amount } => {
                let home = self.catalog.at(auction)?.home_of(row)?;
                let offer = self.take_offer(desk, home)?;
                require!(offer.amount == amount, "a raise to {amount} is not the one for which money was locked");
                self.catalog.at(auction)?.raise(desk, row, &offer, &mut self.due)?;
            }
            Fact::BidRefused { home, refusal } => {
                let offer = self.take_offer(desk, known(desk, home)?)?;
                self.catalog.refuse(desk, home, &offer, refusal);
            }
            Fact::RoundStarted { auction, starts_at, ends_at, gifts } => {
                self.catalog.at(auction)?.start_round(desk, starts_at, ends_at, gifts)?;
            }
            Fact::RoundClosed { auction, winner_count, losers_refunded, last } => {
                self.catalog.close_round(desk, auction, (winner_count, losers_refunded, last), &mut self.due)?;
            }
            // The bid that made these due has applied them.
            Fact::RoundExtended { .. } | Fact::Outbid { .. } => {
                require!(was_due, "no bid calls for {fact:?}");
            }
            Fact::Cancelled { auction } => self.catalog.at(auction)?.cancel(desk)?,
            Fact::Won { auction, row, user, amount, paddle, round, gift } => {
                self.catalog.find(auction)?.capture(desk, row, user, (amount, paddle, round, gift))?;
            }
            Fact::Refunded { auction, from, to } => self.catalog.at(auction)?.refund(desk, from..to)?,
            Fact::Settled { auction } => self.catalog.at(auction)?.settle(desk, &self.acknowledged)?,
            Fact::Ended { auction } => self.catalog.at(auction)?.end(desk)?,

            Fact::Outage { .. } | Fact::TimeSetBack { .. } | Fact::IdsAhead { .. } | Fact::WithdrawalRefused { .. } => {
                return Err(Broken(format!("the audit has no rule for {fact:?}")));
            }
            Fact::Numbered { entity_type, uuid, number } => {
                let is_new = self.keys.insert(digest(0, &[&uuid, entity_type.as_bytes()].concat()));
                let is_home = desk.is_home_of(SequenceKey { entity_type: entity_type.into(), uuid }.slot());
                desk.expect(is_new && is_home, format_args!("the key of number {number} is misplaced or not new"));
                desk.use_number(number);
                desk.report.sequence_numbers += 1;
            }
        }
        Ok(())
    }

    /// The next message from `peer` that needs a fact. Word of an auction's end needs none.
    fn take(&mut self, desk: &mut Desk, peer: ShardId) -> Result<Message, Broken> {
        loop {
            match desk.channel(peer, desk.shard).waiting.pop_front() {
                Some(Message::Ended(auction)) => self.wallets.end(desk, auction),
                Some(message) => return Ok(message),
                None => return Err(Broken(format!("it applies a message that shard {peer} did not send"))),
            }
        }
    }

    fn take_offer(&mut self, desk: &mut Desk, home: ShardId) -> Result<SentBid, Broken> {
        match self.take(desk, home)? {
            Message::Bid(offer) => Ok(offer),
            _ => Err(Broken(format!("it rules on a bid that shard {home} did not send"))),
        }
    }

    fn take_ending(&mut self, desk: &mut Desk, peer: ShardId) -> Result<(), Broken> {
        let Some(Message::Ended(auction)) = desk.channel(peer, desk.shard).waiting.pop_front() else {
            return Err(Broken(format!("it skips a message from shard {peer}, or counts one that was not sent")));
        };
        self.wallets.end(desk, auction);
        Ok(())
    }
}

impl Need {
    /// The shard that has yet to do this.
    fn unmet_by(self, desk: &mut Desk) -> Option<ShardId> {
        match self {
            Self::Sent(peer, count) => (desk.channel(peer, desk.shard).sent < count).then_some(peer),
            Self::Applied(peer, count) => (desk.channel(desk.shard, peer).applied() < count).then_some(peer),
        }
    }
}

fn known(desk: &Desk, shard: ShardId) -> Result<ShardId, Broken> {
    require!(shard < desk.shards, "it names shard {shard}, and the store has {}", desk.shards);
    Ok(shard)
}

fn home(desk: &Desk, auction: AuctionId) -> ShardId {
    auction.slot().shard(desk.shards)
}
