//! What the journals say happened, with each auction played again on the naive model.

use std::collections::BTreeMap;

use bytes::Bytes;
use outcry_engine::Fact;
use outcry_model::naive::Sale;
use outcry_store::batch::Tip;
use outcry_types::{
    Accepted, AuctionId, Award, BidRefusal, BidStatus, CollectionId, Gift, LedgerEntry, Millis, ShardId,
};

use super::check;
use crate::{workload::Told, world::World};

#[derive(Default)]
pub struct Truth {
    pub ledgers: BTreeMap<String, Vec<LedgerEntry>>,
    pub awards: BTreeMap<ShardId, Vec<Award>>,
    pub numbers: BTreeMap<(String, [u8; 16]), u64>,
    pub auctions: BTreeMap<AuctionId, Played>,
    /// Each collection's gifts.
    supplies: BTreeMap<CollectionId, u32>,
}

pub struct Played {
    pub name: String,
    pub sale: Sale,
    /// By seq: the user, the amount, and the model's answer.
    pub accepted: Vec<(String, u64, Accepted)>,
    collection: CollectionId,
    /// The user of each row.
    users: Vec<String>,
}

impl Truth {
    /// The journals have passed the audit.
    pub fn read(world: &World, journals: &[Vec<Bytes>], told: &Told) -> Result<Self, String> {
        let mut truth = Self::default();
        for (shard, journal) in (0..).zip(journals) {
            let (mut tip, mut now, mut ids) = (Tip::default(), 0, Vec::new());
            for (position, batch) in (0..).zip(journal) {
                for fact in Fact::decode_all(
                    outcry_types::JOURNAL_FORMAT,
                    &tip.open(shard, batch.clone()).expect("an audited batch").facts,
                )
                .flatten()
                {
                    match fact {
                        Fact::Time(time) => now = time,
                        Fact::AuctionCreated { id, .. } => ids.push(id),
                        _ => {}
                    }
                    if let Some(entry) = fact.ledger_entry(now, position) {
                        truth.awards.entry(shard).or_default().extend(entry.award());
                        truth.ledgers.entry(entry.user.into()).or_default().push(entry.into_owned());
                    }
                    name_of_path(&fact, now).inspect(|name| world.count(name));
                    truth.play(fact, now, &ids, told)?;
                }
            }
        }
        Ok(truth)
    }

    pub fn ledger(&self, user: &str) -> &[LedgerEntry] {
        self.ledgers.get(user).map_or(&[], Vec::as_slice)
    }

    /// `ids` are the shard's auctions.
    fn play(&mut self, fact: Fact<'_>, now: Millis, ids: &[AuctionId], told: &Told) -> Result<(), String> {
        let auctions = &mut self.auctions;
        let at =
            |index: u32| move |auctions| BTreeMap::get_mut(auctions, &ids[index as usize]).expect("an audited auction");
        match fact {
            Fact::Numbered { entity_type, uuid, number } => _ = self.numbers.insert((entity_type.into(), uuid), number),
            Fact::CollectionCreated { collection, .. } => {
                _ = self.supplies.insert(collection.id, collection.total_gifts)
            }
            Fact::AuctionCreated { id, collection, settings, .. } => {
                let earlier = auctions.values().filter(|it| it.collection == collection);
                let sold = earlier.map(|it| it.winners(id).len() as u32).sum::<u32>();
                let (name, unsold) = (settings.name, self.supplies[&collection] - sold);
                check!(auctions.values().all(|it| it.name != name), "exactly once: auction {name} was created twice");
                let sale = Sale::new(&told.terms[&name], Some(unsold), sold + 1, now);
                let sale = sale.map_err(|refusal| format!("model: auction {id} should be {refusal:?}"))?;
                auctions.insert(id, Played { name, sale, accepted: Vec::new(), collection, users: Vec::new() });
            }
            Fact::RoundStarted { auction, .. } | Fact::RoundClosed { auction, .. } => {
                let sale = &mut at(auction)(auctions).sale;
                sale.pass_time(now);
                // Only the journal knows when a round of `single_bid` had settled.
                if matches!(fact, Fact::RoundStarted { .. }) && sale.terms.mode == outcry_types::Mode::SingleBid {
                    sale.settle(now);
                }
            }
            Fact::Ended { auction } => _ = at(auction)(auctions).sale.settle(now),
            Fact::Cancelled { auction } => {
                let cancelled = at(auction)(auctions).sale.cancel();
                check!(cancelled.is_ok(), "model: auction {} could not be cancelled", ids[auction as usize]);
            }
            Fact::BidPlaced { auction, user, amount, .. } => {
                let played = at(auction)(auctions);
                played.users.push(user.into());
                played.accept(now, user.into(), amount)?;
            }
            Fact::BidRaised { auction, row, amount } => {
                let played = at(auction)(auctions);
                played.accept(now, played.users[row as usize].clone(), amount)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Played {
    /// The model's, by serial.
    pub fn winners(&self, auction: AuctionId) -> Vec<Award> {
        let won = self.sale.bids.iter().filter(|bid| bid.status == BidStatus::Won);
        let award = |bid: &outcry_model::naive::Bid| {
            let (gift, user) = (Gift { collection: self.collection, serial: bid.serial? }, bid.user.clone());
            Some(Award { auction, gift, round: bid.round?, paddle: bid.paddle, user, amount: bid.amount })
        };
        let mut winners: Vec<_> = won.filter_map(award).collect();
        winners.sort_by_key(|award| award.gift.serial);
        winners
    }

    fn accept(&mut self, now: Millis, user: String, amount: u64) -> Result<(), String> {
        self.sale.pass_time(now);
        let refusal = self.sale.judge(&user, amount, None);
        check!(refusal.is_ok(), "model: a bid of {amount} by {user} in auction {} should be {refusal:?}", self.name);
        let answer = self.sale.accept(now, &user, amount);
        self.accepted.push((user, amount, answer));
        Ok(())
    }
}

fn name_of_path(fact: &Fact<'_>, now: Millis) -> Option<&'static str> {
    Some(match *fact {
        Fact::TakenOver { .. } => "path: shard taken over",
        Fact::StakesForgotten { .. } => "path: old bids dropped from memory",
        Fact::BidPlaced { .. } => "work: bid placed",
        Fact::BidRaised { .. } => "work: bid raised",
        Fact::BidRefused { refusal: BidRefusal::RaisedBidEnded, .. } => "path: raise crosses the end of its bid",
        Fact::BidRefused { .. } => "work: bid refused after its lock",
        Fact::Withdrawn { .. } => "work: withdrawal",
        Fact::RoundStarted { starts_at, .. } if starts_at < now => "path: round starts late, on its schedule",
        Fact::RoundExtended { .. } => "work: round extended",
        Fact::RoundClosed { .. } => "work: round closed",
        Fact::Cancelled { .. } => "work: auction cancelled",
        Fact::Won { .. } => "work: gift won",
        Fact::Outbid { .. } => "work: outbid refund",
        Fact::Numbered { .. } => "work: sequence number given",
        _ => return None,
    })
}
