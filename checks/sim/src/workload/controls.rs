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
    }

    pub(super) async fn resume(&self, auction: AuctionId) {
        _ = self.call(self.shard(auction.slot()), Resume { auction, actor: operator() }).await;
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
            3 => {
                let values = NewAuction { min_bid: Some(world.number(1..10)), ..NewAuction::default() };
                _ = edit(AuctionEdit { settings: vec![Setting::MinBid], values, round_end: None }).await;
            }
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
