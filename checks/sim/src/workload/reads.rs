//! Reads. None may show less than any client had been shown before it began, whichever node answers.

use outcry_link::query::*;
use outcry_types::{Auction, AuctionId, ShardId, Slot, Wallet};
use tokio::time::sleep;

use super::{RETRY, Workload};

impl Workload {
    pub(super) async fn read_wallet(&self, user: &str) {
        let least = self.wallet_version(user);
        let answer = self.call(self.shard(Slot::of(user)), GetWallet { user: user.into() }).await;
        if let Ok(wallet @ Wallet { version, .. }) = answer {
            self.world.expect(version >= least, || format!("stale read: wallet {user} at {version}, after {least}"));
            self.saw_wallet(user, wallet);
        }
    }

    pub(super) async fn read_auction(&self, id: AuctionId) -> Option<Box<Auction>> {
        let least = self.told.lock().seqs.get(&id).copied().unwrap_or(0);
        let Ok(auction) = self.call(self.shard(id.slot()), GetAuction { auction: id }).await else {
            return None;
        };
        let seq = auction.accepted_bids;
        self.world.expect(seq >= least, || format!("stale read: auction {id} at seq {seq}, after {least}"));
        self.saw_seq(id, seq);
        Some(auction)
    }

    pub(super) async fn subscribe(&self, user: &str, auction: AuctionId) {
        let (auctions, wallets) = (self.shard(auction.slot()), self.shard(Slot::of(user)));
        let _ = self.call(auctions, SubscribeAuction { auction }).await;
        if self.world.one_in(4) {
            let _ = self.call(wallets, SubscribeList {}).await;
        } else {
            let _ = self.call(wallets, SubscribeUser { user: user.into() }).await;
        }
    }

    pub(super) async fn read_ledger(&self, user: &str) {
        // A freeze or a debt raises the version without an entry.
        let least = if self.told.lock().restricted.contains(user) { 0 } else { self.wallet_version(user) };
        let shard = self.shard(Slot::of(user));
        let query = |after, limit| ListLedger { user: user.into(), after, limit };
        let entries = self.read_list(shard, 0, query).await;
        let count = entries.len() as u64;
        self.world.expect(count >= least, || format!("history: {user} has {count} entries, after {least}"));
        self.told.lock().ledgers.push((user.into(), entries));
    }

    pub(super) async fn read_results(&self, auctions: &[AuctionId]) {
        for shard in 0..self.world.plan.shards {
            _ = self.insist(shard, AwaitEffects { slot: Slot(shard), user: None }).await;
            while self.insist(shard, AreGiftsWritten { user: String::new() }).await != Ok(true) {
                sleep(RETRY).await;
            }
        }
        for &auction in auctions {
            let query = |after, limit| ListWinners { bidder: None, auction, after, limit };
            let winners = self.read_list(self.shard(auction.slot()), 0, query).await;
            self.told.lock().winners.insert(auction, winners);
        }
        for user in &self.users {
            self.read_wallet(user).await;
            self.read_ledger(user).await;
            let (shard, start) = (self.shard(Slot::of(user)), 0);
            let query = |after, limit| ListBids { user: user.clone(), after, limit };
            let stakes = self.read_list(shard, start, query).await;
            self.told.lock().bid_lists.insert(user.clone(), stakes.into_iter().map(|stake| stake.bid).collect());
            let query = |after, limit| ListGifts { user: user.clone(), after, limit };
            let gifts = self.read_list(shard, GiftsCursor::default(), query).await;
            self.told.lock().gift_lists.insert(user.clone(), gifts);
        }
        self.consume_all(auctions).await;
    }

    pub(super) async fn read_stakes(&self, auctions: &[AuctionId]) {
        for user in &self.users {
            for &auction in auctions {
                let answer = self.insist(self.shard(Slot::of(user)), GetStake { user: user.clone(), auction }).await;
                let Ok((stake, _)) = answer else { panic!("a stake gave {answer:?}") };
                self.told.lock().latest_bids.push((auction, user.clone(), stake.map(|stake| stake.bid)));
            }
        }
    }

    pub(super) fn saw_wallet(&self, user: &str, wallet: Wallet) {
        let told = &mut *self.told.lock();
        let version = told.wallet_versions.entry(user.into()).or_default();
        *version = wallet.version.max(*version);
        told.wallets.push((user.into(), wallet));
    }

    pub(super) fn saw_seq(&self, auction: AuctionId, seq: u64) {
        self.told.lock().seqs.entry(auction).and_modify(|seen| *seen = seq.max(*seen)).or_insert(seq);
    }

    fn wallet_version(&self, user: &str) -> u64 {
        self.told.lock().wallet_versions.get(user).copied().unwrap_or(0)
    }

    /// Follows the cursors, and asks for the last page again until it is complete.
    async fn read_list<Item, Cursor: Copy, Q: Ask<Answer = Page<Item, Cursor>>>(
        &self,
        shard: ShardId,
        mut after: Cursor,
        query: impl Fn(Cursor, u32) -> Q,
    ) -> Vec<Item> {
        let (mut all, limit) = (Vec::new(), if self.world.one_in(4) { 2 + self.world.random().u32(..8) } else { 1000 });
        loop {
            let answer = self.insist(shard, query(after, limit)).await;
            let Page { items, next, complete } = answer.expect("a list that exists");
            if next.is_none() && !complete {
                self.world.count("path: history trails");
                sleep(RETRY).await;
                continue;
            }
            all.extend(items);
            let Some(next) = next else { return all };
            after = next;
        }
    }
}
