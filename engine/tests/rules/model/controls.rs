//! An operator's random controls, and the log that they and the bids leave.

use outcry_model::terms;
use outcry_types::*;

use super::Twins;

impl Twins {
    pub(super) fn control(&mut self, id: AuctionId, user: &str) {
        let (actor, seed, now) = (&Actor::from("operator"), self.seed, self.model.now);
        let (home, wallet) = (id.slot(), Slot::of(user));
        let paused = self.model.auctions.iter().find(|(_, auction)| auction.paused_at.is_some()).map(|(&id, _)| id);
        match self.random.u8(..20) {
            0..3 => {
                let expected = self.model.control(id, |auction, now| auction.pause(now)).flatten();
                assert_eq!(self.shards.home(home).pause(id, actor), expected, "seed {seed}");
            }
            3..7 => {
                let id = paused.unwrap_or(id);
                let expected = self.model.control(id, |auction, now| auction.resume(now)).flatten();
                assert_eq!(self.shards.home(id.slot()).resume(id, actor), expected, "seed {seed}");
            }
            7 => {
                let ends_at = now + self.random.u64(..2000);
                let edit = AuctionEdit { round_end: Some(ends_at), ..AuctionEdit::default() };
                let expected = self.model.control(id, |auction, _| auction.prolong(ends_at)) == Ok(true);
                assert_eq!(self.shards.home(home).edit_auction(id, &edit, actor).is_ok(), expected, "seed {seed}");
                self.note(Ok(if expected { "prolonged" } else { "placed" }));
            }
            8..10 => self.edit(actor),
            10..12 => {
                if let Some(stake) = self.shards.home(wallet).stake(user, id) {
                    self.shards.home(home).void(id, stake.row, actor).unwrap();
                    self.model.control(id, |auction, _| auction.void(user)).unwrap();
                    self.note(Ok("voided"));
                }
            }
            12 => {
                let void_bids = self.random.bool();
                self.shards.home(wallet).freeze(user, void_bids, actor).unwrap();
                self.model.freeze(user, void_bids);
            }
            13..16 => {
                let user = self.model.frozen.pop_first().unwrap_or(user.into());
                self.shards.home(Slot::of(&user)).unfreeze(&user, actor);
            }
            16..18 => {
                let amount = if self.random.u8(..40) == 0 { Amount::MAX } else { 20 * self.random.u64(1..5) };
                let (amount, request_id) = (Amount::new(amount).unwrap(), self.random.u8(10..16).to_string());
                let chargeback = Chargeback { user: user.into(), amount, request_id };
                let paid = self.shards.home(wallet).charge_back(&chargeback, actor);
                assert_eq!(paid.map(|paid| paid.duplicate), self.model.charge_back(&chargeback), "seed {seed}");
            }
            _ => {
                let (awards, refund) = (self.shards.awards(), self.random.bool());
                if let Some(award) = self.random.choice(&awards) {
                    self.shards.home(award.auction.slot()).revoke(award, refund, actor).unwrap();
                    self.model.revoke(award.auction, award.gift.serial, refund);
                    self.note(Ok("revoked"));
                }
            }
        }
        self.pass_time(now);
    }

    /// Gives a scheduled auction wholly new terms.
    fn edit(&mut self, actor: &Actor) {
        let mut scheduled = self.model.auctions.iter().filter(|(_, auction)| auction.status == Status::Scheduled);
        let Some((&id, collection)) = scheduled.next().map(|(id, auction)| (id, auction.terms.collection)) else {
            return;
        };
        let values =
            NewAuction { replace_active: false, ..terms::random(&mut self.random, self.model.now, collection) };
        let is_kept = |setting: &Setting| matches!(setting, Setting::Name | Setting::StartsAt);
        let settings = Setting::ALL.iter().copied().filter(|setting| !is_kept(setting)).collect();
        let unsold = collection.map(|id| self.model.collections[&id].0 - self.model.sold(id));
        let expected = self.model.control(id, |auction, _| auction.set_terms(&values, unsold)).flatten();
        let edited =
            self.shards.home(id.slot()).edit_auction(id, &AuctionEdit { settings, values, round_end: None }, actor);
        assert_eq!(edited, expected.map_err(Failure::from), "seed {}", self.seed);
        if collection.is_none() {
            let own = self.model.collections.get_mut(&self.shards.view(id).collection).unwrap();
            own.0 = self.model.auctions[&id].gifts_left;
        }
        self.note(expected.map(|()| "edited"));
    }

    pub(super) fn compare_logs(&self) {
        let (log, awards) = (self.shards.log(), self.shards.awards());
        for (&id, expected) in &self.model.auctions {
            let outbid = log.iter().filter_map(|event| match event.kind {
                LogKind::Outbid { auction, ref user, amount, price_to_win } if auction == id => {
                    Some((user.clone(), amount, price_to_win))
                }
                _ => None,
            });
            assert_eq!(outbid.collect::<Vec<_>>(), expected.outbid, "seed {}", self.seed);
            for bid in expected.bids.iter().filter(|bid| bid.serial.is_some()) {
                let award = awards.iter().find(|award| (award.auction, award.paddle) == (id, bid.paddle)).unwrap();
                assert_eq!(
                    (&award.user, award.amount, award.sale.bid_amount, &award.sale.dedication),
                    (&bid.user, bid.price, bid.amount, &bid.dedication),
                    "seed {}",
                    self.seed
                );
                let mut shards = self.shards.engines.iter();
                assert!(
                    shards.all(|engine| engine.is_revoked(award.gift) == bid.revoked.is_some()),
                    "seed {}",
                    self.seed
                );
            }
        }
    }
}
