//! A user's bids, derived from their ledger.
//!
//! A bid opens with a lock of its whole amount. A release of the whole amount means that it was refused, and a capture
//! or a refund says how it ended. One that is still open is taken from the live state.

use std::collections::BTreeMap;

use outcry_link::Page;
use outcry_store::StoreError;
use outcry_types::{AuctionId, Bid, BidStatus, EntryKind, LedgerCursor, LedgerEntry, Millis, Stake, Wallet};

use super::{Reader, reader::page_of_pairs};

impl Reader {
    /// `live` holds the user's latest bid in each auction that the shard remembers.
    pub async fn bids(
        &self,
        user: &str,
        last: u64,
        live: &[Stake],
        after: LedgerCursor,
        limit: usize,
    ) -> Result<Page<Stake, LedgerCursor>, StoreError> {
        let live: BTreeMap<_, _> = live.iter().map(|stake| (stake.bid.auction, *stake)).collect();
        let page = self.patiently(|| async {
            let (mut scan, mut bids) = (self.scan(user, last, after), Fold::default());
            while bids.known(&live, false).nth(limit).is_none()
                && let Some(entries) = scan.more().await?
            {
                entries.iter().for_each(|entry| bids.add(entry));
            }
            let known = bids.known(&live, scan.is_at_end()).take(limit + 1).collect();
            Ok(page_of_pairs(known, limit, scan.is_complete().await?))
        });
        page.await
    }

    /// The user's latest bid in an auction that ended long ago.
    pub async fn old_stake(
        &self,
        user: &str,
        wallet: Wallet,
        auction: AuctionId,
    ) -> Result<(Option<Stake>, Wallet), StoreError> {
        let (mut scan, mut bids) = (self.scan(user, wallet.version, LedgerCursor::default()), Fold::default());
        while let Some(entries) = scan.more().await? {
            entries.iter().filter(|entry| entry.auction == Some(auction)).for_each(|entry| bids.add(entry));
        }
        Ok((bids.opened.into_values().rev().find_map(|bid| bid.ended), wallet))
    }
}

#[derive(Default)]
struct Fold {
    /// By the number of the opening lock.
    opened: BTreeMap<u64, Opened>,
    open: BTreeMap<AuctionId, u64>,
}

struct Opened {
    auction: AuctionId,
    time: Millis,
    cursor: LedgerCursor,
    ended: Option<Stake>,
}

impl Fold {
    fn add(&mut self, entry: &LedgerEntry) {
        let Some(auction) = entry.auction else { return };
        let whole = entry.bid_amount == Some(entry.amount);
        if let Some(ending) = entry.ending {
            // If the bid opened before the scan began, it belongs to an earlier page.
            let Some(opened) = self.open.remove(&auction).and_then(|number| self.opened.get_mut(&number)) else {
                return;
            };
            let serial = ending.gift.map(|gift| gift.serial);
            let bid = Bid {
                auction,
                paddle: ending.paddle,
                amount: entry.amount,
                status: if serial.is_some() { BidStatus::Won } else { BidStatus::Refunded },
                round: ending.round,
                created_at: opened.time,
                version: ending.version,
                rank: None,
                order: None,
                min_amount: None,
                serial,
                winning: serial.is_some(),
            };
            opened.ended = Some(Stake { bid, row: 0 });
        } else if whole && entry.kind == EntryKind::Lock {
            self.open.insert(auction, entry.number);
            self.opened.insert(entry.number, Opened { auction, time: entry.time, cursor: entry.cursor(), ended: None });
        } else if whole && let Some(number) = self.open.remove(&auction) {
            self.opened.remove(&number);
        }
    }

    /// The bids in order, up to the first whose fate is not known yet. Once the whole ledger has been added, an open
    /// lock without a live bid still awaits its verdict, and is no bid.
    fn known<'a>(
        &'a self,
        live: &'a BTreeMap<AuctionId, Stake>,
        whole_ledger: bool,
    ) -> impl Iterator<Item = (Stake, LedgerCursor)> {
        let fates = self.opened.values().map(move |opened| {
            let is_same = |stake: &Stake| stake.bid.created_at == opened.time && stake.bid.status == BidStatus::Active;
            let active = live.get(&opened.auction).copied().filter(is_same);
            Some((opened.ended.or(active)?, opened.cursor))
        });
        fates.take_while(move |fate| whole_ledger || fate.is_some()).flatten()
    }
}
