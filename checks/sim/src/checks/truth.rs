//! What the journals say happened, with each auction played again on the model.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use bytes::Bytes;
use outcry_engine::Fact;
use outcry_store::batch::{Batch, Tip};
use outcry_types::{AuctionId, Award, CollectionId, LedgerEntry, LogEvent, Millis, Mode, NewAuction, ShardId, Wallet};

use super::{check, paths::name_of_path, played::Played, wallet_after};
use crate::{timeline::Timeline, workload::Told, world::World};

#[derive(Default)]
pub struct Truth {
    pub ledgers: BTreeMap<String, Vec<LedgerEntry>>,
    /// Each state that each wallet has been in, by version.
    pub wallets: BTreeMap<String, Vec<Wallet>>,
    /// The user, request id and amount of each.
    pub chargebacks: Vec<(String, String, u64)>,
    pub awards: BTreeMap<ShardId, Vec<Award>>,
    /// In the order of each journal.
    pub entries: BTreeMap<ShardId, Vec<LedgerEntry>>,
    pub events: BTreeMap<ShardId, Vec<(Millis, LogEvent)>>,
    /// When each wallet was frozen, and until when.
    pub freezes: BTreeMap<String, Vec<Range<Millis>>>,
    pub numbers: BTreeMap<(String, [u8; 16]), u64>,
    pub auctions: BTreeMap<AuctionId, Played>,
    /// The auction, user and amount of each.
    pub sent_bids: Vec<(AuctionId, String, u64)>,
    /// The user and request id of each.
    pub refused_withdrawals: BTreeSet<(String, String)>,
    /// When each outage that extended a round ended, and when that was stored.
    pub outages: Vec<(Millis, Millis)>,
    pub takeovers: BTreeMap<ShardId, Vec<Takeover>>,
    /// When each owner that stepped down did so, by shard and the position after.
    step_downs: BTreeMap<(ShardId, u64), Millis>,
    /// Each collection's gifts.
    supplies: BTreeMap<CollectionId, u32>,
}

/// A new owner's first batch.
pub struct Takeover {
    pub machine: String,
    pub position: u64,
    pub stored_at: Millis,
    /// When the former owner stepped down, if that was the batch before.
    pub vacant_since: Option<Millis>,
}

/// The place in a journal that is being read.
#[derive(Default)]
struct Place {
    shard: ShardId,
    position: u64,
    /// The shard's own time.
    now: Millis,
    /// The true time at which the batch was stored.
    stored_at: Millis,
    auctions: Vec<AuctionId>,
}

impl Truth {
    /// The journals have passed the audit.
    pub fn read(world: &World, timeline: &Timeline, journals: &[Vec<Bytes>], told: &Told) -> Result<Self, String> {
        let mut truth = Self::default();
        for (shard, journal) in (0..).zip(journals) {
            let (mut tip, mut place) = (Tip::default(), Place { shard, ..Place::default() });
            for batch in journal {
                let Batch { position, format, facts } = tip.open(shard, batch.clone()).expect("an audited batch");
                (place.position, place.stored_at) = (position, timeline.stored[&(shard, position)]);
                for fact in Fact::decode_all(format, &facts).flatten() {
                    name_of_path(&fact, place.now).inspect(|name| world.count(name));
                    if let Some(entry) = fact.ledger_entry(place.now, position) {
                        truth.awards.entry(shard).or_default().extend(entry.award());
                        truth.entries.entry(shard).or_default().push(entry.clone().into_owned());
                        truth.ledgers.entry(entry.user.into()).or_default().push(entry.into_owned());
                    }
                    truth.events.entry(shard).or_default().extend(fact.log_event(place.now).map(|it| (place.now, it)));
                    truth.follow_wallet(&fact, place.now);
                    let is_set_back = matches!(fact, Fact::TimeSetBack { .. });
                    truth.play(fact, &mut place, told)?;
                    let is_true = place.now <= place.stored_at && !is_set_back;
                    check!(
                        is_true || !timeline.is_true_at(place.stored_at),
                        "clock: a step is in batch {position} of shard {shard}"
                    );
                }
            }
        }
        Ok(truth)
    }

    pub fn ledger(&self, user: &str) -> &[LedgerEntry] {
        self.ledgers.get(user).map_or(&[], Vec::as_slice)
    }

    fn follow_wallet(&mut self, fact: &Fact<'_>, now: Millis) {
        let entry = fact.ledger_entry(0, 0);
        let user = match fact {
            Fact::ChargedBack { entry, .. } | Fact::Frozen { entry, .. } => Some(entry.user),
            _ => entry.map(|entry| entry.user),
        };
        let Some(user) = user else { return };
        let balances = wallet_after(self.ledgers.get(user).map_or(&[], Vec::as_slice));
        let states = self.wallets.entry(user.into()).or_insert_with(|| vec![Wallet::default()]);
        let Wallet { mut debt, mut frozen, .. } = states[states.len() - 1];
        match *fact {
            Fact::ChargedBack { entry, amount, .. } => debt += amount - entry.amount,
            Fact::DebtRecovered { entry } => debt -= entry.amount,
            Fact::Frozen { frozen: is_frozen, .. } => frozen = is_frozen,
            _ => {}
        }
        let freezes = self.freezes.entry(user.into()).or_default();
        match freezes.last_mut().filter(|span| span.end == Millis::MAX) {
            Some(span) if !frozen => span.end = now,
            None if frozen => freezes.push(now..Millis::MAX),
            _ => {}
        }
        states.push(Wallet { debt, frozen, version: states.len() as u64, ..balances });
    }

    fn play(&mut self, fact: Fact<'_>, place: &mut Place, told: &Told) -> Result<(), String> {
        let Place { shard, position, now, stored_at, .. } = *place;
        match fact {
            Fact::Time(time) => place.now = time,
            Fact::TakenOver { node, .. } => {
                let vacant_since = self.step_downs.get(&(shard, position)).copied();
                let takeover = Takeover { machine: node.into(), position, stored_at, vacant_since };
                self.takeovers.entry(shard).or_default().push(takeover);
            }
            Fact::SteppedDown => _ = self.step_downs.insert((shard, position + 1), stored_at),
            Fact::Numbered { entity_type, uuid, number } => _ = self.numbers.insert((entity_type.into(), uuid), number),
            Fact::WithdrawalRefused { entry, request_id, .. } => {
                self.refused_withdrawals.insert((entry.user.into(), request_id.into()));
            }
            Fact::BidSent { entry, auction, offer, .. } => {
                self.sent_bids.push((auction, entry.user.into(), offer.amount.get()))
            }
            Fact::CollectionCreated { collection, .. } => {
                _ = self.supplies.insert(collection.id, collection.total_gifts)
            }
            Fact::AuctionCreated { id, collection, settings, .. } => {
                let earlier = self.auctions.values().filter(|it| it.collection == collection);
                let sold = earlier.map(|it| it.winners().len() as u32).sum::<u32>();
                let (name, unsold) = (settings.name, self.supplies[&collection] - sold);
                check!(
                    self.auctions.values().all(|it| it.name != name),
                    "exactly once: auction {name} was created twice"
                );
                let model = outcry_model::Auction::new(&told.terms[&name], Some(unsold), sold + 1, now);
                let model = model.map_err(|refusal| format!("model: auction {id} should be {refusal:?}"))?;
                self.auctions.insert(id, Played::new(id, name, collection, model));
                place.auctions.push(id);
            }
            Fact::RoundStarted { auction, .. } => {
                let played = self.at(place, auction);
                played.opened_at = now;
                played.model.start_if_due(now);
                // Only the journal knows when a round of `single_bid` had settled.
                if played.model.terms.mode == Mode::SingleBid {
                    played.model.settle(now);
                }
            }
            Fact::RoundClosed { auction, .. } => self.at(place, auction).close_round(now, stored_at)?,
            Fact::Ended { auction } => _ = self.at(place, auction).model.settle(now),
            Fact::Cancelled { auction } => self.at(place, auction).cancel(now, stored_at)?,
            Fact::Paused { auction } => self.at(place, auction).control(|model| model.pause(now).is_ok())?,
            Fact::Resumed { auction, .. } => self.at(place, auction).control(|model| model.resume(now).is_ok())?,
            Fact::RoundProlonged { auction, ends_at } => self.at(place, auction).control(|it| it.prolong(ends_at))?,
            // The workload edits nothing else.
            Fact::AuctionEdited { auction, settings } => self.at(place, auction).control(|model| {
                model.terms = NewAuction { min_bid: Some(settings.min_bid), ..model.terms.clone() };
                model.round.number == 0
            })?,
            Fact::Dedicated { auction, row, dedication } => {
                self.at(place, auction).model.bids[row as usize].dedication = *dedication;
            }
            Fact::Voided { auction, row } => {
                let model = &mut self.at(place, auction).model;
                model.void(&model.bids[row as usize].user.clone());
            }
            Fact::Revoked { auction, serial, refund, .. } => {
                _ = self.at(place, auction).model.revoke(serial, refund > 0)
            }
            Fact::ChargedBack { entry, amount, request_id, .. } => {
                self.chargebacks.push((entry.user.into(), request_id.into(), amount));
            }
            Fact::Won { auction, gift, .. } => _ = self.at(place, auction.index()).won_at.insert(gift.serial, now),
            Fact::BidPlaced { auction, user, amount, .. } => self.at(place, auction).place(now, user, amount)?,
            Fact::BidRaised { auction, row, amount } => self.at(place, auction).raise(now, row, amount)?,
            Fact::Outage { started_at, ended_at } => {
                self.outages.push((ended_at, stored_at));
                (0..place.auctions.len() as u32).for_each(|it| self.at(place, it).model.outage(started_at, ended_at));
            }
            Fact::TimeSetBack { to } => {
                (0..place.auctions.len() as u32).for_each(|it| self.at(place, it).model.set_time_back(now - to));
                place.now = to;
            }
            // The model works these out for itself, or they are the audit's to check.
            Fact::Received { .. }
            | Fact::PaymentsAged { .. }
            | Fact::AuctionStored { .. }
            | Fact::AuctionDropped { .. }
            | Fact::AuctionRecalled { .. }
            | Fact::Logged(_)
            | Fact::Displaced { .. }
            | Fact::DifferenceRefunded { .. }
            | Fact::DebtRecovered { .. }
            | Fact::Frozen { .. }
            | Fact::VoidingStarted { .. }
            | Fact::VoidSent { .. }
            | Fact::VoidingEnded { .. }
            | Fact::Reversed { .. }
            | Fact::RevocationHeard { .. }
            | Fact::CollectionEdited { .. }
            | Fact::Acknowledged { .. }
            | Fact::Deposited { .. }
            | Fact::Withdrawn { .. }
            | Fact::BidAccepted { .. }
            | Fact::BidReleased { .. }
            | Fact::BidEnded { .. }
            | Fact::StakesClosed { .. }
            | Fact::StakesForgotten { .. }
            | Fact::BidRefused { .. }
            | Fact::RoundExtended { .. }
            | Fact::Outbid { .. }
            | Fact::Refunded { .. }
            | Fact::Settled { .. }
            | Fact::Restored { .. }
            | Fact::IdsAhead { .. } => {}
        }
        Ok(())
    }

    fn at(&mut self, place: &Place, index: u32) -> &mut Played {
        self.auctions.get_mut(&place.auctions[index as usize]).expect("an audited auction")
    }
}
