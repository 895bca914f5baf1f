//! Wallets, their ledgers and their totals.

use outcry_types as types;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{EntryKind, RefundReason};
use crate::field::Id;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wallet {
    pub user_id: String,
    pub available: u64,
    pub locked: u64,
    pub spent: u64,
    /// What chargebacks could not take yet. It is taken from whatever becomes available.
    pub debt: u64,
    /// Whether its bids and withdrawals are refused.
    pub frozen: bool,
    /// Grows with every change.
    pub version: u64,
}

/// The wallet after a deposit, a withdrawal or a chargeback.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Paid {
    #[serde(flatten)]
    pub wallet: Wallet,
    /// Whether the payment had been made before, so that nothing moved now.
    pub duplicate: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    pub user_id: String,
    /// From 1 for each user, without gaps.
    pub number: u64,
    #[serde(rename = "type")]
    pub kind: EntryKind,
    pub amount: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auction_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// On a capture, the gift that it paid for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<u32>,
    /// On a refund, unless 0.1.0 made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<RefundReason>,
    /// On a deposit, a withdrawal or a chargeback, the `sub` of the token that made it. Bidders do not see it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    pub time: u64,
}

/// Sums over all wallets, in decimal digits, since they may pass 2^53.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Totals {
    pub deposited: String,
    pub withdrawn: String,
    pub available: String,
    pub locked: String,
    pub spent: String,
    pub debt: String,
}

impl Wallet {
    pub fn new(user_id: String, wallet: types::Wallet) -> Self {
        let types::Wallet { available, locked, spent, debt, frozen, version } = wallet;
        Self { user_id, available, locked, spent, debt, frozen, version }
    }
}

impl Paid {
    pub fn new(user_id: String, paid: types::Paid) -> Self {
        Self { wallet: Wallet::new(user_id, paid.wallet), duplicate: paid.duplicate }
    }
}

impl LedgerEntry {
    pub fn new(entry: types::LedgerEntry, sees_actors: bool) -> Self {
        Self {
            reason: entry.reason().map(Into::into),
            actor: entry.actor.filter(|_| sees_actors),
            user_id: entry.user,
            number: entry.number,
            kind: entry.kind.into(),
            amount: entry.amount,
            auction_id: entry.auction.map(Id),
            request_id: entry.request_id,
            serial: entry.ending.and_then(|ending| ending.gift).map(|gift| gift.serial),
            time: entry.time,
        }
    }
}

impl Totals {
    pub fn sum(parts: &[types::Totals]) -> Self {
        let sum = |field: fn(&types::Totals) -> u128| parts.iter().map(field).sum::<u128>().to_string();
        Self {
            deposited: sum(|part| part.deposited),
            withdrawn: sum(|part| part.withdrawn),
            available: sum(|part| part.available),
            locked: sum(|part| part.locked),
            spent: sum(|part| part.spent),
            debt: sum(|part| part.debt),
        }
    }
}
