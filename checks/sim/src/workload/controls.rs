//! An operator's controls. Half of them come at a deadline, to meet raises, extensions and the close.

use std::time::Duration;

use outcry_link::query::*;
use outcry_types::{Actor, Amount, AuctionEdit, AuctionId, Chargeback, NewAuction, Setting, Slot};
use tokio::{join, time::sleep};

use super::Workload;

pub fn operator() -> Actor {
    "operator".into()
}

impl Workload {
    pub(super) async fn control(&self, user: &str, auction: AuctionId) {
        let world = &self.world;
        self.bid(user, auction).await;
        let deadline = self.read_auction(auction).await.and_then(|auction| auction.round_end);
        if let Some(time) = deadline.filter(|_| world.one_in(2)).map(|deadline| deadline + world.number(..200) - 150) {
            sleep(Duration::from_millis(time.saturating_sub(world.now()).min(5000))).await;
        }
        join!(biased; self.bid(user, auction), self.use_a_control(user, auction, deadline.unwrap_or(0)));
        self.revoke(auction).await;
    }

    pub(super) async fn resume(&self, auction: AuctionId) {
        _ = self.call(self.shard(auction.slot()), Resume { auction, actor: operator() }).await;
    }

    /// Only a scheduled auction takes this.
    pub(super) async fn edit_terms(&self, auction: AuctionId) {
        let values = NewAuction { min_bid: Some(self.world.number(1..10)), ..NewAuction::default() };
        let edit = AuctionEdit { settings: vec![Setting::MinBid], values, round_end: None }.into();
        _ = self.call(self.shard(auction.slot()), EditAuction { auction, edit, actor: operator() }).await;
    }

    /// One of the first awards of the auction's collection, if it has been won.
    async fn revoke(&self, auction: AuctionId) {
        let Some(collection) = self.read_auction(auction).await.map(|auction| auction.collection) else { return };
        let (home, serial) = (self.shard(auction.slot()), self.world.number(1..4) as u32);
        if let Ok(award) = self.call(home, FindAward { collection, serial }).await {
            let gift = award.gift;
            let is_asked = (gift.collection, gift.serial) == (collection, serial);
            self.world.expect(is_asked, || format!("history: {gift:?} was found for {serial} of {collection}"));
            _ = self.call(home, Revoke { award, refund: self.world.one_in(2), actor: operator() }).await;
        }
    }

    async fn use_a_control(&self, user: &str, auction: AuctionId, deadline: u64) {
        let (world, home, wallet) = (&self.world, self.shard(auction.slot()), self.shard(Slot::of(user)));
        let edit = |edit: AuctionEdit| self.call(home, EditAuction { auction, edit: edit.into(), actor: operator() });
        let kind = world.number(..10);
        self.told.lock().restricted.extend((kind >= 6).then(|| user.into()));
        match kind {
            0..2 => {
                _ = self.call(home, Pause { auction, actor: operator() }).await;
                sleep(world.millis(..800)).await;
                return self.resume(auction).await;
            }
            2 => _ = edit(AuctionEdit { round_end: Some(deadline + world.number(..500)), ..Default::default() }).await,
            3 => self.edit_terms(auction).await,
            4..6 => {
                if let Ok((Some(stake), _)) = self.call(wallet, GetStake { user: user.into(), auction }).await {
                    _ = self.call(home, Void { stake, actor: operator() }).await;
                }
            }
            6 => {
                _ = self
                    .call(wallet, Freeze { user: user.into(), void_bids: !world.one_in(3), actor: operator() })
                    .await
            }
            _ => {
                let amount = Amount::new(world.number(1..200)).expect("a small amount");
                let chargeback = Chargeback { user: user.into(), amount, request_id: self.request_id() };
                let paid = self.insist(wallet, ChargeBack { chargeback: chargeback.clone(), actor: operator() }).await;
                world.expect(paid.is_ok(), || format!("answers: {chargeback:?} gave {paid:?}"));
                self.told.lock().chargebacks.push(chargeback);
            }
        }
        sleep(world.millis(..600)).await;
        _ = self.call(wallet, Unfreeze { user: user.into(), actor: operator() }).await;
    }
}
