//! Compares Telegram's transactions with the ledgers, since Telegram keeps an update for only a day.

use std::{collections::HashMap, time::Duration};

use frankenstein::methods::GetStarTransactionsParams;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, de::IgnoredAny};
use tokio::time::{sleep, timeout};

use super::{Charge, Debit, Order, Stars};
use crate::{
    retry::insist,
    unix_ms,
    user::{User, UserId},
};

const EVERY: Duration = Duration::from_hours(24);
/// The next comparison comes this soon if one was left unfinished.
const SOON: Duration = Duration::from_mins(1);
/// So that one payment without an answer does not keep all others waiting.
const LIMIT_FOR_A_USER: Duration = Duration::from_mins(2);
/// Enough to hide the round trips, and no burden on Outcry.
const USERS_AT_ONCE: usize = 8;
/// The most that Telegram puts on a page.
const PAGE_TRANSACTIONS: u32 = 100;

#[derive(Deserialize)]
struct Transactions {
    transactions: Vec<Transaction>,
}

#[derive(Deserialize)]
struct Transaction {
    id: String,
    amount: i64,
    source: Option<Partner>,
}

#[derive(Deserialize)]
struct Partner {
    user: Option<User>,
    invoice_payload: Option<String>,
    affiliate: Option<IgnoredAny>,
}

/// A charge, as Telegram's books have it.
struct Booked {
    charge: Charge,
    is_refunded: bool,
}

#[derive(Default)]
struct Outcome {
    has_credited: bool,
    is_unfinished: bool,
}

impl Stars {
    pub async fn reconcile_daily(&self) -> ! {
        loop {
            let mut outcome = self.reconcile().await;
            // A payment may have been refunded between Telegram's list and its late deposit.
            if outcome.has_credited {
                outcome = self.reconcile().await;
            }
            tracing::info!(finished = !outcome.is_unfinished, "compared Telegram's transactions with the ledger");
            sleep(if outcome.is_unfinished { SOON } else { EVERY }).await;
        }
    }

    async fn reconcile(&self) -> Outcome {
        let started_ms = unix_ms();
        let mut by_user = HashMap::<UserId, HashMap<String, Booked>>::new();
        for (id, booked) in self.read_books().await {
            by_user.entry(booked.charge.order.user).or_default().insert(id, booked);
        }
        let compare = |(user, books)| timeout(LIMIT_FOR_A_USER, self.compare(user, books, started_ms));
        let mut results = stream::iter(by_user).map(compare).buffer_unordered(USERS_AT_ONCE);
        let mut outcome = Outcome::default();
        while let Some(result) = results.next().await {
            outcome.has_credited |= result == Ok(true);
            outcome.is_unfinished |= result.is_err();
        }
        outcome
    }

    /// The charges for our invoices, by id. It reports every other transaction.
    async fn read_books(&self) -> HashMap<String, Booked> {
        let (mut books, mut outgoing, mut offset) = (HashMap::new(), Vec::new(), 0);
        loop {
            let request = GetStarTransactionsParams::builder().offset(offset).limit(PAGE_TRANSACTIONS).build();
            let page: Transactions =
                insist("list transactions", || self.bot.call("getStarTransactions", &request)).await;
            if page.transactions.is_empty() {
                break;
            }
            offset += page.transactions.len() as u32;
            for transaction in page.transactions {
                if let Some(order) = transaction.order() {
                    let charge = Charge { id: transaction.id.clone(), order };
                    books.insert(transaction.id, Booked { charge, is_refunded: false });
                } else if transaction.source.is_none() {
                    outgoing.push(transaction);
                } else {
                    transaction.report();
                }
            }
        }
        for transaction in outgoing {
            match books.get_mut(&transaction.id) {
                Some(booked) => booked.is_refunded = true,
                None => transaction.report(),
            }
        }
        books
    }

    /// Says whether it credited anything.
    async fn compare(&self, user: UserId, books: HashMap<String, Booked>, started_ms: u64) -> bool {
        let top_ups = self.top_ups(user).await;
        for (id, top_up) in top_ups.ours().filter(|(id, top_up)| top_up.time < started_ms && !books.contains_key(*id)) {
            tracing::warn!(charge = id, %user, amount = top_up.amount, "a top-up is not among Telegram's transactions");
        }
        let mut has_credited = false;
        for Booked { charge, is_refunded } in books.values() {
            match (top_ups.find(charge).map(|top_up| top_up.debit), is_refunded) {
                (None, false) => has_credited |= self.credit(charge).await,
                (Some(None), true) => self.charge_back(charge).await,
                (Some(Some(Debit::Withdrawal)), false) => self.finish_refund(charge).await,
                _ => {}
            }
        }
        has_credited
    }
}

impl Transaction {
    /// The order of ours that this one paid.
    fn order(&self) -> Option<Order> {
        let source = self.source.as_ref()?;
        let order = Order::from_payload(source.invoice_payload.as_deref()?)?;
        // The user paid the whole price, even if an affiliate got a share of it.
        let is_price = self.amount == i64::from(order.amount) || source.affiliate.is_some();
        (is_price && source.user.as_ref()?.id == order.user).then_some(order)
    }

    fn report(&self) {
        let direction = if self.source.is_some() { "incoming" } else { "outgoing" };
        tracing::warn!(
            transaction = self.id,
            direction,
            amount = self.amount,
            "a transaction is for no invoice of ours"
        );
    }
}
