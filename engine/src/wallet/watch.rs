//! Notes which of the users that somebody watches have changed. None of this is journaled.

use foldhash::HashSet;
use outcry_types::{AuctionId, UserNotice};

use crate::Engine;

/// Its auction, and its `seq` if it was accepted.
type TouchedBid = (AuctionId, Option<u64>);

#[derive(Default)]
pub(super) struct Watch {
    wallets: HashSet<u32>,
    /// Watched users who have no wallet yet.
    newcomers: HashSet<String>,
    /// With repeats.
    touched: Vec<(u32, Option<TouchedBid>)>,
}

impl Engine {
    pub fn set_watched(&mut self, user: &str, watched: bool) {
        let watch = &mut self.wallets.watch;
        match (self.wallets.accounts.find(user), watched) {
            (Some(wallet), true) => watch.wallets.insert(wallet),
            (Some(wallet), false) => watch.wallets.remove(&wallet),
            (None, true) => watch.newcomers.insert(user.into()),
            (None, false) => watch.newcomers.remove(user),
        };
    }

    /// Whether [`Self::take_notices`] or [`Self::take_changed`] has anything.
    pub fn has_news(&self) -> bool {
        !self.wallets.watch.touched.is_empty() || self.catalog.has_changes()
    }

    /// The present state of each watched wallet and bid that changed since the last call.
    pub fn take_notices(&mut self) -> Vec<UserNotice> {
        let mut touched = std::mem::take(&mut self.wallets.watch.touched);
        touched.sort_unstable_by(|first, second| second.cmp(first));
        // The notice of a bid carries the wallet too, and the latest `seq` comes first.
        touched.dedup_by(|next, kept| {
            next.0 == kept.0 && next.1.is_none_or(|(auction, _)| kept.1.is_some_and(|it| it.0 == auction))
        });
        let notice = |(wallet, bid): (u32, Option<TouchedBid>)| UserNotice {
            user: self.wallets.accounts.name(wallet),
            wallet: self.wallets.accounts.view(Some(wallet)),
            stake: bid.and_then(|(auction, _)| self.wallets.stake(wallet, auction)),
            seq: bid.and_then(|(_, seq)| seq),
        };
        touched.into_iter().map(notice).collect()
    }
}

impl Watch {
    pub fn opened(&mut self, user: &str, wallet: u32) {
        if !self.newcomers.is_empty() && self.newcomers.remove(user) {
            self.wallets.insert(wallet);
        }
    }

    #[inline]
    pub fn touch(&mut self, wallet: u32, bid: Option<TouchedBid>) {
        if self.wallets.contains(&wallet) {
            self.touched.push((wallet, bid));
        }
    }
}
