//! One shard's journal: its clock, the messages that it applies, and which check each fact goes to.

use foldhash::HashSet;
use outcry_engine::Fact;
use outcry_store::batch::Batch;
use outcry_types::{AuctionId, EntryKind, Millis, SequenceKey, ShardId};

use crate::{
    catalog::Catalog,
    context::{Broken, Context, require},
    locks::Locks,
    messages::{Digest, Message, Notice, SentBid, digest},
    wallets::Wallets,
};

#[derive(Default)]
pub struct Shard {
    format: u16,
    pub now: Millis,
    wallets: Wallets,
    locks: Locks,
    pub catalog: Catalog,
    keys: HashSet<Digest>,
    /// For each shard, how many of its messages this journal says that it has applied, and how many that shard has.
    received: Vec<u64>,
    acknowledged: Vec<u64>,
    /// For each shard, whether its wallet will hold money for the user whose bid was judged last.
    holds_money: Vec<bool>,
    /// The furthest that any shard has said that its ids are ahead.
    ids_ahead_heard_ms: Millis,
    /// The furthest that this one has said that it follows them.
    ids_ahead_followed_ms: Millis,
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
    pub fn check_batch(&mut self, context: &mut Context, batch: &Batch) -> Result<Step, Broken> {
        if let Some(peer) = self.need.and_then(|need| need.unmet_by(context)) {
            return Ok(Step::WaitsFor(peer));
        }
        let facts: Vec<_> = Fact::decode_all(batch.format, &batch.facts)
            .collect::<Result<_, _>>()
            .map_err(|it| Broken(it.to_string()))?;
        require!(matches!(facts.first(), Some(Fact::Time(_))), "it does not start with the time");
        require!(batch.format >= self.format, "it has format {}, after {}", batch.format, self.format);
        self.holds_money.resize(context.shards.into(), false);
        self.received.resize(context.shards.into(), 0);
        self.acknowledged.resize(context.shards.into(), 0);
        for fact in &facts {
            let need = if let Fact::Received { peer, count } = *fact
                && known(context, peer)? != context.shard
            {
                Need::Sent(peer, count)
            } else if let Fact::Acknowledged { peer, count } = *fact
                && known(context, peer)? != context.shard
            {
                // It is written at the end of the batch, but was known to the facts before it.
                self.acknowledged[usize::from(peer)] = count;
                Need::Applied(peer, count)
            } else {
                continue;
            };
            if let Some(peer) = need.unmet_by(context) {
                self.need = Some(need);
                return Ok(Step::WaitsFor(peer));
            }
        }

        (self.format, context.format) = (batch.format, batch.format);
        context.due.clear();
        context.report.batches += 1;
        context.report.facts += facts.len() as u64;
        facts.into_iter().try_for_each(|fact| self.check_fact(context, fact))?;
        require!(context.due.is_empty(), "the rules call for {:?}, which is missing", context.due);
        self.wallets.check_debtors(context);
        for (peer, &received) in (0..).zip(&self.received) {
            let applied = context.channel(peer, context.shard).applied();
            require!(applied == received, "it applies {applied} messages from shard {peer}, but counts {received}");
        }
        Ok(Step::Done)
    }

    fn check_fact(&mut self, context: &mut Context, fact: Fact<'_>) -> Result<(), Broken> {
        let due = &mut context.due;
        let was_due = due.iter().position(|due| due.is_met_by(&fact)).map(|place| due.remove(place)).is_some();
        require!(was_due || due.is_empty(), "the rules call for {due:?}, but the journal has {fact:?}");
        match fact {
            Fact::Time(time) => {
                context.expect(time >= self.now, format_args!("the clock runs back from {} to {time}", self.now));
                (self.now, context.now) = (time, time);
            }
            Fact::TakenOver { .. } => context.report.takeovers += 1,
            Fact::Acknowledged { .. } | Fact::SteppedDown => {}
            Fact::Restored { id } => self.catalog.restored(id)?,
            Fact::Received { peer, count } => {
                while context.channel(peer, context.shard).applied() < count {
                    self.take_notice(context, peer)?;
                }
                let heard_ms = self.ids_ahead_heard_ms;
                let follows = (self.ids_ahead_followed_ms..=self.catalog.ids_ahead_ms).contains(&heard_ms);
                require!(follows, "its ids do not follow the others', which are {heard_ms} ms ahead of the clock");
                self.received[usize::from(peer)] = count;
                self.acknowledged[usize::from(context.shard)] = self.received[usize::from(context.shard)];
            }

            Fact::Deposited { entry, request_id, .. } => {
                self.wallets.pay(context, EntryKind::Deposit, entry, request_id)?
            }
            Fact::Withdrawn { entry, request_id, .. } => {
                self.wallets.pay(context, EntryKind::Withdrawal, entry, request_id)?;
            }
            Fact::WithdrawalRefused { entry, amount, request_id, frozen } => {
                self.wallets.refuse_withdrawal(context, entry, (amount, frozen), request_id)?;
            }
            // The audit forgets no id, and so finds any that is used again after this.
            Fact::AuctionStored { auction, position } => {
                context
                    .expect(position == context.position, format_args!("auction {} names another batch", auction.id));
                self.catalog.find(auction.id)?.check_old(&auction)?;
            }
            Fact::AuctionRecalled { auction } => self.catalog.find(auction.id)?.check_old(&auction)?,
            Fact::AuctionDropped { auction } => _ = self.catalog.at(auction)?,
            Fact::PaymentsAged { position, .. } => {
                require!(position == context.position, "it ages the payments as of batch {position}");
            }
            Fact::BidSent { entry, auction, stake, offer, request_id, extras } => {
                self.wallets.check_not_frozen(context, entry);
                self.wallets.post(context, EntryKind::Lock, entry)?;
                let user = self.wallets.user(entry.wallet);
                self.locks.lock(context, (entry, user), (auction, stake), (offer, request_id, extras))?;
            }
            Fact::BidAccepted { peer, acceptance } => {
                let verdict = self.take(context, known(context, peer)?)?;
                let agrees = matches!(verdict, Message::Accepted(made) if made == acceptance);
                require!(agrees, "shard {peer} did not make {acceptance:?}");
                self.locks.accept(context, peer, acceptance)?;
            }
            Fact::BidReleased { entry, auction, total } => {
                let verdict = self.take(context, home(context, auction))?;
                require!(matches!(verdict, Message::Refused), "auction {auction} did not refuse {:?}", entry.user);
                self.locks.release(context, entry, auction, total)?;
                self.wallets.post(context, EntryKind::Release, entry)?;
            }
            Fact::BidEnded { entry, auction, stake, ending, sale } => {
                let Message::Settlement(made) = self.take(context, home(context, auction))? else {
                    return Err(Broken(format!("auction {auction} did not settle a bid of {:?}", entry.user)));
                };
                self.locks.settle(context, entry, (auction, stake), (ending, sale), made)?;
                self.wallets.post(
                    context,
                    if ending.gift.is_some() { EntryKind::Capture } else { EntryKind::Refund },
                    entry,
                )?;
            }
            Fact::DifferenceRefunded { entry, .. } => {
                require!(was_due, "no win calls for {fact:?}");
                self.wallets.post(context, EntryKind::Refund, entry)?;
            }
            Fact::ChargedBack { entry, amount, request_id, .. } => {
                self.wallets.charge_back(context, entry, amount, request_id)?;
            }
            Fact::DebtRecovered { entry } => {
                require!(was_due, "no debt calls for {fact:?}");
                self.wallets.recover_debt(context, entry)?;
            }
            Fact::Frozen { entry, frozen } => self.wallets.freeze(context, entry, frozen)?,
            Fact::VoidingStarted { wallet, all, .. } => self.wallets.start_voiding(wallet, all)?,
            Fact::VoidSent { wallet, auction, row } => {
                self.wallets.check_voiding(wallet)?;
                self.locks.check_holds(wallet, auction, row)?;
                context.send(home(context, auction), Message::Notice(Notice::Void { auction, row }));
            }
            Fact::VoidingEnded { wallet } => self.wallets.end_voiding(wallet)?,
            Fact::Reversed { entry, auction } => {
                let (sent, own) = (self.take(context, home(context, auction))?, digest(0, entry.user.as_bytes()));
                let agrees =
                    matches!(sent, Message::Reversal { user, amount } if (user, amount) == (own, entry.amount));
                require!(agrees, "auction {auction} did not give {} back to {:?}", entry.amount, entry.user);
                self.wallets.post(context, EntryKind::Reversal, entry)?;
            }
            Fact::RevocationHeard { gift } => {
                require!(context.revoked.contains(&gift), "no shard has revoked {gift:?}");
                self.catalog.revoked.insert(gift);
            }
            Fact::StakesClosed { auction } => {
                while !self.locks.has_ended(auction) {
                    self.take_notice(context, home(context, auction))?;
                }
            }
            Fact::StakesForgotten { auction } => self.locks.forget(context, auction)?,

            Fact::CollectionCreated { collection, receipt } => {
                self.catalog.add_collection(context, &collection, receipt)?
            }
            Fact::AuctionCreated { id, number, collection, settings, receipt } => {
                self.catalog.add_auction(context, (id, number), collection, *settings, receipt)?;
            }
            Fact::CollectionEdited { collection } => self.catalog.edit_collection(context, &collection)?,
            Fact::AuctionEdited { auction, settings } => self.catalog.edit_auction(context, auction, *settings)?,
            Fact::Paused { auction } => self.catalog.at(auction)?.pause(context)?,
            Fact::Resumed { auction, ends_at } => self.catalog.at(auction)?.resume(context, ends_at)?,
            Fact::RoundProlonged { auction, ends_at } => self.catalog.at(auction)?.prolong(context, ends_at)?,
            Fact::Voided { auction, row } => self.catalog.at(auction)?.void(context, row)?,
            Fact::Revoked { auction, serial, user, refund } => {
                let gift = self.catalog.at(auction)?.revoke(context, serial, user, refund)?;
                self.catalog.revoked.insert(gift);
            }
            Fact::Logged(event) => {
                require!(was_due || event.actor.is_some(), "nothing calls for {event:?}");
            }
            Fact::BidPlaced { auction, home, stake, user, amount } => {
                let bid = self.take_bid(context, known(context, home)?, true)?;
                let agrees =
                    (bid.stake, bid.user, bid.offer.amount.get()) == (stake, digest(0, user.as_bytes()), amount);
                require!(agrees, "a bid of {amount} by {user:?} is not the one for which money was locked");
                self.catalog.at(auction)?.place(context, home, &bid)?;
            }
            Fact::BidRaised { auction, row, amount } => {
                let home = self.catalog.at(auction)?.home_of(row)?;
                let bid = self.take_bid(context, home, true)?;
                require!(
                    bid.offer.amount.get() == amount,
                    "a raise to {amount} is not the one for which money was locked"
                );
                self.catalog.at(auction)?.raise(context, row, &bid)?;
            }
            Fact::BidRefused { home, refusal } => {
                let bid = self.take_bid(context, known(context, home)?, false)?;
                self.catalog.refuse(context, home, &bid, refusal);
            }
            Fact::RoundStarted { auction, starts_at, ends_at, gifts } => {
                self.catalog.at(auction)?.start_round(context, starts_at, ends_at, gifts)?;
            }
            Fact::RoundClosed { auction, winner_count, losers_refunded, last } => {
                self.catalog.close_round(context, auction, (winner_count, losers_refunded, last))?;
            }
            // The bid that made these due has applied them.
            Fact::RoundExtended { .. } | Fact::Outbid { .. } | Fact::Displaced { .. } | Fact::Dedicated { .. } => {
                require!(was_due, "no bid calls for {fact:?}");
            }
            Fact::Cancelled { auction } => self.catalog.at(auction)?.cancel(context)?,
            Fact::Won { auction, row, user, amount, paddle, round, gift, sale } => {
                self.catalog.find(auction)?.capture(context, row, user, (amount, paddle, round, gift), sale)?;
            }
            Fact::Refunded { auction, from, to } => self.catalog.at(auction)?.refund(context, from..to)?,
            Fact::Settled { auction } => self.catalog.at(auction)?.settle(context, &self.acknowledged)?,
            Fact::Ended { auction } => self.catalog.at(auction)?.end(context)?,

            Fact::Outage { started_at, ended_at } => self.catalog.outage(context, started_at, ended_at)?,
            Fact::TimeSetBack { to } => {
                require!(to < self.now, "the clock is set back from {} to {to}, which is no earlier", self.now);
                let by_ms = self.now - to;
                (self.now, context.now) = (to, to);
                self.locks.set_time_back(by_ms);
                self.catalog.set_time_back(context, by_ms);
            }
            // Which shard said so shows when its messages are counted.
            Fact::IdsAhead { by_ms } => {
                require!(by_ms > self.catalog.ids_ahead_ms, "its ids go back, to {by_ms} ms ahead of the clock");
                (self.catalog.ids_ahead_ms, self.ids_ahead_followed_ms) = (by_ms, by_ms);
            }
            Fact::Numbered { entity_type, uuid, number } => {
                let is_new = self.keys.insert(digest(0, &[&uuid, entity_type.as_bytes()].concat()));
                let is_home = context.is_home_of(SequenceKey { entity_type: entity_type.into(), uuid }.slot());
                context.expect(is_new && is_home, format_args!("the key of number {number} is misplaced or not new"));
                context.use_number(number);
                context.report.sequence_numbers += 1;
            }
        }
        Ok(())
    }

    /// The next message from `peer` that needs a fact.
    fn take(&mut self, context: &mut Context, peer: ShardId) -> Result<Message, Broken> {
        loop {
            match context.channel(peer, context.shard).waiting.pop_front() {
                Some(Message::Notice(notice)) => self.hear(context, notice),
                Some(message) => return Ok(message),
                None => return Err(Broken(format!("it applies a message that shard {peer} did not send"))),
            }
        }
    }

    fn take_bid(&mut self, context: &mut Context, home: ShardId, is_accepted: bool) -> Result<SentBid, Broken> {
        let Message::Bid(mut bid) = self.take(context, home)? else {
            return Err(Broken(format!("it judges a bid that shard {home} did not send")));
        };
        let holds_money = &mut self.holds_money[usize::from(home)];
        bid.is_raise |= bid.follows && *holds_money;
        *holds_money = bid.is_raise || is_accepted;
        Ok(bid)
    }

    fn take_notice(&mut self, context: &mut Context, peer: ShardId) -> Result<(), Broken> {
        let Some(Message::Notice(notice)) = context.channel(peer, context.shard).waiting.pop_front() else {
            return Err(Broken(format!("it skips a message from shard {peer}, or counts one that was not sent")));
        };
        self.hear(context, notice);
        Ok(())
    }

    fn hear(&mut self, context: &mut Context, notice: Notice) {
        match notice {
            Notice::Ended(auction) => self.locks.end(context, auction),
            Notice::Revoked(gift) => {
                context.expect(self.catalog.revoked.contains(&gift), format_args!("it passes over revoked {gift:?}"));
            }
            Notice::Void { auction, row } => {
                let is_done = self.catalog.find(auction).is_ok_and(|auction| !auction.is_active(row));
                context.expect(is_done, format_args!("auction {auction} does not void its bid in row {row}"));
            }
            Notice::IdsAhead(by_ms) => self.ids_ahead_heard_ms = self.ids_ahead_heard_ms.max(by_ms),
        }
    }
}

impl Need {
    /// The shard that has yet to do this.
    fn unmet_by(self, context: &mut Context) -> Option<ShardId> {
        match self {
            Self::Sent(peer, count) => (context.channel(peer, context.shard).sent < count).then_some(peer),
            Self::Applied(peer, count) => (context.channel(context.shard, peer).applied() < count).then_some(peer),
        }
    }
}

fn known(context: &Context, shard: ShardId) -> Result<ShardId, Broken> {
    require!(shard < context.shards, "it names shard {shard}, and the store has {}", context.shards);
    Ok(shard)
}

fn home(context: &Context, auction: AuctionId) -> ShardId {
    auction.slot().shard(context.shards)
}
