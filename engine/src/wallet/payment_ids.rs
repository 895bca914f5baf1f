//! The request ids of payments, but for each wallet's first deposit. The latest are held; older ones are in history,
//! and a filter of fixed size rules out most new ids without asking it.
//!
//! An id is taken for new only on proof. With none, its payment is refused as unavailable.

use foldhash::HashMap;
use outcry_types::Refusal;
use serde::{Deserialize, Serialize};

use crate::{
    Engine, Fact,
    stored::digest,
    table::{Digests, Filter, Table},
};

/// Stands for a wallet and a request id.
pub type PaymentDigest = [u8; 16];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct PaymentIds {
    /// Each id with its payment's terms: those since the last [`Fact::PaymentsAged`], and those of the spell before.
    recent: Digests,
    older: Digests,
    /// The journal's position after the last of `older`.
    older_end: u64,
    /// Every id, held or not. It has no rows until the first ageing.
    filter: Filter,
    dropped: Option<Dropped>,
    /// While history's answer stands: all that it has of the doubtful ids.
    #[serde(skip)]
    recalled: Option<HashMap<PaymentDigest, u64>>,
}

/// The ids that have left memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    /// They all lie before this position of the journal.
    pub end: u64,
    /// The first of them. A history that lacks it has lost its rows, whatever its mark says.
    pub witness: PaymentDigest,
}

impl Engine {
    pub fn recent_payments(&self) -> u64 {
        self.wallets.payments.recent.rows.len() as u64
    }

    /// How far history must have durably followed the journal before [`Self::age_payments`] is called.
    pub fn older_payments_end(&self) -> u64 {
        self.wallets.payments.older_end
    }

    /// Drops the older ids, and puts the recent ones in their place. `position` is that of the unsealed batch. Only the
    /// first call's `filter_rows` count.
    pub fn age_payments(&mut self, position: u64, filter_rows: u32) {
        self.record(Fact::PaymentsAged { position, filter_rows });
    }

    pub fn dropped_payments(&self) -> Option<Dropped> {
        self.wallets.payments.dropped
    }

    /// Of these users' request ids, those that only history can tell from new ones.
    pub fn doubtful_payments<'a>(&self, ids: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<PaymentDigest> {
        let payments = &self.wallets.payments;
        if payments.dropped.is_none() {
            return Vec::new();
        }
        let mut digests: Vec<_> =
            ids.filter_map(|(user, id)| Some(payment_digest(self.wallet_number(user)?, id))).collect();
        digests.retain(|&digest| payments.filter.may_hold(digest) && payments.held(digest).is_none());
        digests
    }

    /// Takes what history has of the doubtful ids, until it is called with `None`. Meanwhile every other id that is
    /// not held counts as new, so make only the payments that were asked about, and only if no more have been dropped.
    pub fn recall_payments(&mut self, found: Option<Vec<(PaymentDigest, u64)>>) {
        self.wallets.payments.recalled = found.map(HashMap::from_iter);
    }
}

impl PaymentIds {
    /// The terms of the payment that had this id.
    pub fn get(&self, digest: PaymentDigest) -> Result<Option<u64>, Refusal> {
        if !self.filter.may_hold(digest) {
            return Ok(None);
        }
        match (self.held(digest), &self.recalled) {
            (None, Some(found)) => Ok(found.get(&digest).copied()),
            (None, None) if self.dropped.is_some() => Err(Refusal::Unavailable),
            (held, _) => Ok(held),
        }
    }

    pub fn insert(&mut self, digest: PaymentDigest, terms: u64) {
        self.recent.insert(digest, terms);
        self.filter.insert(digest);
    }

    pub fn aged(&mut self, position: u64, filter_rows: u32) {
        if self.filter.rows.len() == 0 {
            self.filter = Filter::new(filter_rows);
            self.older.digests().chain(self.recent.digests()).for_each(|digest| self.filter.insert(digest));
        }
        let witness = self.dropped.map(|dropped| dropped.witness).or(self.older.digests().next());
        self.dropped = witness.map(|witness| Dropped { end: self.older_end, witness });
        (self.older, self.older_end) = (std::mem::take(&mut self.recent), position + 1);
    }

    pub fn warm(&self, digest: PaymentDigest) {
        self.recent.warm(digest);
        self.filter.warm(digest);
    }

    pub fn tables(&mut self) -> [&mut dyn Table; 3] {
        [&mut self.recent.rows, &mut self.older.rows, &mut self.filter.rows]
    }

    pub fn reindex(&mut self) {
        self.recent.reindex();
        self.older.reindex();
    }

    fn held(&self, digest: PaymentDigest) -> Option<u64> {
        self.recent.get(digest).or_else(|| self.older.get(digest))
    }
}

pub(super) fn payment_digest(wallet: u32, request_id: &str) -> PaymentDigest {
    digest(wallet.into(), request_id.as_bytes())
}
