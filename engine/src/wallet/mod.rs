//! The wallets' side: balances, payments, and each user's stake in each auction.

mod accounts;
mod bidding;
mod debts;
mod payment_ids;
mod payments;
mod pending;
mod stakes;
mod voiding;
mod warm;
mod watch;

use std::collections::{BTreeMap, VecDeque};

use outcry_types::{AuctionId, Millis, Totals};
use serde::{Deserialize, Serialize};

pub use bidding::{Bidder, FirstStep};
pub use payment_ids::{Dropped, PaymentDigest};
pub use pending::Verdict;
pub use warm::Lookahead;
pub(crate) use warm::WARM_ITEMS;

use crate::table::{Paged, Table};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Wallets {
    accounts: accounts::Accounts,
    /// Each wallet's first deposit. Most have no other payment, and so need no index.
    first_payments: Paged<payments::FirstPayment>,
    payments: payment_ids::PaymentIds,
    stakes: foldhash::HashMap<AuctionId, stakes::Stakes>,
    /// When the stakes of each auction that has ended may go, soonest first.
    forgetting: VecDeque<(Millis, AuctionId)>,
    /// For each shard, the bids that await its verdict, oldest first.
    pending: Vec<VecDeque<pending::PendingBid>>,
    /// How many bids have been captured.
    captures: u64,
    /// The auctions whose stakes have gone, each with the number of messages that the shard had received by then.
    forgotten: BTreeMap<AuctionId, u64>,
    /// The wallets whose bids are being voided.
    voiding: BTreeMap<u32, voiding::Voiding>,
    #[serde(skip)]
    watch: watch::Watch,
}

impl Wallets {
    pub fn new(shards: u16) -> Self {
        Self { pending: (0..shards).map(|_| VecDeque::new()).collect(), ..Self::default() }
    }

    pub fn totals(&self) -> Totals {
        self.accounts.totals
    }

    pub fn tables(&mut self) -> impl Iterator<Item = &mut dyn Table> {
        let in_order: BTreeMap<_, _> = self.stakes.iter_mut().collect();
        let stakes = in_order.into_values().flat_map(stakes::Stakes::tables);
        self.accounts
            .tables()
            .into_iter()
            .chain([&mut self.first_payments as &mut dyn Table])
            .chain(self.payments.tables())
            .chain(stakes)
    }

    pub fn reindex(&mut self) {
        self.accounts.reindex();
        self.payments.reindex();
        self.stakes.values_mut().for_each(stakes::Stakes::reindex);
    }
}
