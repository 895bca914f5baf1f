//! The request ids of a charge's steps, and what a user's ledger says of each charge.
//!
//! | step | request id |
//! |---|---|
//! | the deposit | the charge's id |
//! | attempt N to debit it, by withdrawal or by chargeback | `debit:N:` and the charge's id |
//! | the deposit that undoes withdrawal N | `undo:N:` and the charge's id |
//!
//! Attempt N + 1 is made only when N was refused or undone. Since a withdrawal and a chargeback compete for one id,
//! Outcry itself lets only one of them through. The ledger alone could not: a chargeback on an empty wallet leaves no
//! entry, and a request may still be on its way.

use std::collections::HashMap;

use super::Charge;
use crate::outcry::{ACTOR, LedgerEntry};

/// A user's deposits, by request id.
#[derive(Default)]
pub struct TopUps(HashMap<String, TopUp>);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TopUp {
    pub amount: u64,
    pub time: u64,
    /// Whether the bridge made the deposit, and not some other service.
    pub is_ours: bool,
    /// All earlier attempts to debit it were refused or undone.
    pub attempt: u32,
    pub debit: Option<Debit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Debit {
    Withdrawal,
    Chargeback,
}

pub fn debit_id(charge: &str, attempt: u32) -> String {
    format!("debit:{attempt}:{charge}")
}

pub fn undo_id(charge: &str, attempt: u32) -> String {
    format!("undo:{attempt}:{charge}")
}

impl TopUps {
    /// Takes entries oldest first.
    pub fn take(&mut self, entry: LedgerEntry) {
        let Some(id) = entry.request_id else { return };
        let (charge, attempt, debit) = match (&*entry.kind, step(&id)) {
            ("WITHDRAWAL", Some(("debit", attempt, charge))) => (charge, attempt, Some(Debit::Withdrawal)),
            ("CHARGEBACK", Some(("debit", attempt, charge))) => (charge, attempt, Some(Debit::Chargeback)),
            ("DEPOSIT", Some(("undo", attempt, charge))) => (charge, attempt.saturating_add(1), None),
            ("DEPOSIT", _) => {
                let is_ours = entry.actor.as_deref() == Some(ACTOR);
                self.0.insert(id, TopUp { amount: entry.amount, time: entry.time, is_ours, attempt: 0, debit: None });
                return;
            }
            _ => return,
        };
        if let Some(top_up) = self.0.get_mut(charge) {
            (top_up.attempt, top_up.debit) = (attempt, debit);
        }
    }

    /// `None` if the charge was never credited.
    pub fn find(&self, charge: &Charge) -> Option<TopUp> {
        self.0.get(&charge.id).copied().filter(|top_up| top_up.amount == u64::from(charge.order.amount))
    }

    /// Those that the bridge made, by charge id.
    pub fn ours(&self) -> impl Iterator<Item = (&str, TopUp)> {
        self.0.iter().filter(|(_, top_up)| top_up.is_ours).map(|(id, &top_up)| (&**id, top_up))
    }
}

/// The parts of a request id such as `debit:0:CHARGE`.
fn step(request_id: &str) -> Option<(&str, u32, &str)> {
    let (name, rest) = request_id.split_once(':')?;
    let (attempt, charge) = rest.split_once(':')?;
    Some((name, attempt.parse().ok()?, charge))
}
