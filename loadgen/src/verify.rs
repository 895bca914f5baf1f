//! Holds what the server says against what the generator expects.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use anyhow::Result;
use outcry_api::answer::{EntryKind, LedgerEntry, List, Totals};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    client::{Client, PARALLEL_REQUESTS, each, path, until},
    expected::{Expected, Faults, Standing, Win},
    plan::Plan,
    progress,
    reads::ShownRank,
    views::Auction,
};

/// About this many wallets are read besides the winners'. A smaller run has all of them read.
const SAMPLED_WALLETS: u32 = 10_000;
/// Enough users to meet every shard's history.
const SAMPLED_LEDGERS: u32 = 256;

/// The money as it must be, over all of a run's auctions.
pub struct Accounts {
    /// What each bidder was given.
    pub funded: u64,
    /// What went into the server in all. Unknown if it holds other money, which may be moving.
    pub deposited: Option<u128>,
    /// What users other than the bidders have spent.
    pub spent_by_others: u128,
    /// By bidder.
    pub spent: HashMap<u32, u64>,
}

/// One set of auctions that have ended.
pub struct Outcome<'a> {
    pub client: &'a Client,
    pub plan: &'a Plan,
    pub auctions: &'a [Auction],
    pub results: &'a [Expected],
    /// In each auction: none if it was cancelled.
    pub gifts: u32,
    pub has_history: bool,
}

/// Signed, so that a wrong ledger adds up to a wrong wallet instead of an overflow.
#[derive(Debug, Default, PartialEq, Deserialize)]
struct Wallet {
    available: i128,
    locked: i128,
    spent: i128,
}

/// Waits until history has the auctions' winners and a sample of the ledgers.
pub async fn await_history(client: &Client, plan: &Plan, auctions: &[Auction]) -> Result<()> {
    let _spinner = progress::waiting("waiting for history");
    let ledgers =
        sample(plan, SAMPLED_LEDGERS).map(|bidder| format!("/users/{}/ledger?limit=1", plan.bidder_id(bidder)));
    let winners = auctions.iter().map(|auction| path(auction, "/winners?limit=1"));
    let complete = |path: String| async move {
        let is_complete = || async { Ok(client.get::<List<IgnoredAny>>(&path).await?.complete == Some(true)) };
        until("history", Duration::from_millis(100), is_complete).await
    };
    each(8, ledgers.chain(winners).map(complete)).await.map(drop)
}

impl Outcome<'_> {
    /// Adds the winners' spending to `accounts`, and compares everything. `totals` was read as the refunds ended.
    pub async fn verify(&self, accounts: &mut Accounts, totals: Totals, faults: &mut Faults) -> Result<()> {
        let winners = self.results.iter().flat_map(|result| result.split(self.gifts).0);
        for winner in winners.clone() {
            *accounts.spent.entry(winner.bidder).or_default() += winner.amount;
        }
        if let Some(expected) = accounts.totals() {
            faults.compare(|| "the totals".into(), totals, expected);
        }
        self.verify_auctions(faults).await?;

        let best_losers = self.results.iter().filter_map(|result| result.split(self.gifts).1.first());
        let bidders = winners.chain(best_losers).map(|standing| standing.bidder);
        let bidders: BTreeSet<_> = bidders.chain(sample(self.plan, SAMPLED_WALLETS)).collect();
        let bar = &progress::bar("verifying", bidders.len() as u64);
        let wallet = |&bidder: &u32| async move {
            bar.inc(1);
            Ok((bidder, self.client.get(&format!("/users/{}/wallet", self.plan.bidder_id(bidder))).await?))
        };
        for (bidder, found) in each(PARALLEL_REQUESTS, bidders.iter().map(wallet)).await? {
            faults.compare(|| format!("the wallet of {}", self.plan.bidder_id(bidder)), found, accounts.wallet(bidder));
        }
        if self.has_history {
            self.verify_ledgers(accounts, faults).await?;
        }
        Ok(())
    }

    /// Compares the ranks that were shown while the book was full.
    pub fn verify_ranks(&self, ranks: &[ShownRank], refund_outbid: bool, faults: &mut Faults) {
        // Only a bid that was refunded early has no rank.
        for shown in ranks.iter().filter(|shown| shown.rank.is_some() || !refund_outbid) {
            let ranking = &self.results[shown.auction as usize].ranking;
            let standing = shown.rank.and_then(|rank| ranking.get((rank as usize).checked_sub(1)?));
            let expected = standing.map(|standing| (standing.paddle.into(), standing.amount));
            let what = || format!("the paddle and amount at rank {:?}", shown.rank);
            faults.compare(what, Some((shown.paddle, shown.amount)), expected);
        }
    }

    async fn verify_auctions(&self, faults: &mut Faults) -> Result<()> {
        let at_once = PARALLEL_REQUESTS.min(self.auctions.len());
        let fetch = |index: usize| async move {
            let auction = &self.auctions[index];
            let (winners, _) = self.results[index].split(self.gifts);
            Ok((self.client.refresh(auction).await?, self.wins(auction, winners, PARALLEL_REQUESTS / at_once).await?))
        };
        let found = each(at_once, (0..self.auctions.len()).map(fetch)).await?;
        for ((auction, wins), result) in found.iter().zip(self.results) {
            let what = || format!("the accepted bids of {}", auction.id.0);
            faults.compare(what, auction.accepted_bids, result.accepted.into());
            faults.compare_winners(self.plan, wins, result.split(self.gifts).0);
        }
        Ok(())
    }

    async fn wins(&self, auction: &Auction, expected: &[Standing], at_once: usize) -> Result<Vec<Win>> {
        if self.has_history {
            return self.client.list(&path(auction, "/winners")).await;
        }
        let bid = |bidder| async move {
            self.client.get(&path(auction, &format!("/bids/{}", self.plan.bidder_id(bidder)))).await
        };
        each(at_once, (0..expected.len()).map(|index| bid(expected[index].bidder))).await
    }

    async fn verify_ledgers(&self, accounts: &Accounts, faults: &mut Faults) -> Result<()> {
        let best = self.results[0].ranking.first().map(|standing| standing.bidder);
        let ledger = |bidder| async move {
            Ok((bidder, self.client.list(&format!("/users/{}/ledger", self.plan.bidder_id(bidder))).await?))
        };
        for (bidder, entries) in each(8, sample(self.plan, SAMPLED_LEDGERS).chain(best).map(ledger)).await? {
            let what = || format!("the sum of the ledger of {}", self.plan.bidder_id(bidder));
            faults.compare(what, replay(&entries), accounts.wallet(bidder));
        }
        Ok(())
    }
}

impl Accounts {
    /// Notes money of users other than the bidders.
    pub fn add_others(&mut self, deposited: u128, spent: u64) {
        self.deposited = self.deposited.map(|before| before + deposited);
        self.spent_by_others += u128::from(spent);
    }

    fn wallet(&self, bidder: u32) -> Wallet {
        let spent = i128::from(self.spent.get(&bidder).copied().unwrap_or(0));
        Wallet { available: i128::from(self.funded) - spent, locked: 0, spent }
    }

    fn totals(&self) -> Option<Totals> {
        let (deposited, spent) =
            (self.deposited?, self.spent.values().map(|&spent| u128::from(spent)).sum::<u128>() + self.spent_by_others);
        let [deposited, withdrawn, available, locked, spent] =
            [deposited, 0, deposited - spent, 0, spent].map(|sum| sum.to_string());
        Some(Totals { deposited, withdrawn, available, locked, spent, debt: "0".into() })
    }
}

fn replay(entries: &[LedgerEntry]) -> Wallet {
    entries.iter().fold(Wallet::default(), |Wallet { available, locked, spent }, entry| {
        let amount = i128::from(entry.amount);
        match entry.kind {
            EntryKind::Deposit => Wallet { available: available + amount, locked, spent },
            EntryKind::Lock => Wallet { available: available - amount, locked: locked + amount, spent },
            EntryKind::Release | EntryKind::Refund => {
                Wallet { available: available + amount, locked: locked - amount, spent }
            }
            EntryKind::Capture => Wallet { available, locked: locked - amount, spent: spent + amount },
            EntryKind::Withdrawal | EntryKind::Chargeback => Wallet { available: available - amount, locked, spent },
            EntryKind::Reversal => Wallet { available: available + amount, locked, spent: spent - amount },
        }
    })
}

/// At most `count` bidders, evenly spread over the order of arrival.
fn sample(plan: &Plan, count: u32) -> impl Iterator<Item = u32> + use<> {
    (0..plan.users).step_by(plan.users.div_ceil(count) as usize)
}
