//! What an audit found.

use std::fmt;

use outcry_store::batch::Tip;
use outcry_types::{Millis, Totals};

use crate::story::Story;

/// One fault tends to repeat, so only the first are listed.
const LISTED_FAULTS: usize = 100;

#[derive(Debug, Default)]
pub struct Report {
    pub totals: Totals,
    pub batches: u64,
    pub facts: u64,
    pub takeovers: u64,
    pub wallets: u64,
    pub auctions: u64,
    pub ended_auctions: u64,
    pub rounds: u64,
    pub gifts: u64,
    pub accepted_bids: u64,
    pub refused_bids: u64,
    pub sequence_numbers: u64,
    /// Sent and not yet applied, as is usual on a store that was killed or is running.
    pub messages_on_their_way: u64,
    /// How far each journal was checked, and the latest time there.
    pub cut: Vec<Tip>,
    pub time: Millis,
    pub(crate) faults: Vec<String>,
    pub(crate) fault_count: u64,
    pub(crate) stopped_by: Option<String>,
    pub(crate) story: Option<Story>,
}

impl Report {
    /// Whether every check passed.
    pub fn holds(&self) -> bool {
        self.fault_count == 0
    }

    /// The first fault past which a journal could not be followed.
    pub fn stopped_by(&self) -> Option<&str> {
        self.stopped_by.as_deref()
    }

    pub(crate) fn add_fault(&mut self, fault: String) {
        self.fault_count += 1;
        if self.faults.len() < LISTED_FAULTS {
            self.faults.push(fault);
        }
    }

    /// Adds a fault past which a journal cannot be followed.
    pub(crate) fn stop(&mut self, fault: String) {
        self.stopped_by.get_or_insert_with(|| fault.clone());
        self.fault_count += 1;
        self.faults.push(fault);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(story) = &self.story {
            writeln!(out, "{story}")?;
        }
        let Self { batches, facts, takeovers, wallets, auctions, ended_auctions, rounds, gifts, .. } = self;
        let Totals { deposited, withdrawn, available, locked, spent, debt } = self.totals;
        writeln!(out, "journals  {facts} facts in {batches} batches, {takeovers} takeovers")?;
        writeln!(out, "messages  {} still on their way between shards", self.messages_on_their_way)?;
        writeln!(out, "auctions  {auctions}, of which {ended_auctions} ended; {rounds} rounds, {gifts} gifts won")?;
        writeln!(out, "bids      {} accepted, {} refused after their lock", self.accepted_bids, self.refused_bids)?;
        writeln!(out, "wallets   {wallets}, with {available} available, {locked} locked and {spent} spent")?;
        writeln!(out, "payments  {deposited} deposited, {withdrawn} withdrawn or charged back, {debt} owed")?;
        writeln!(out, "sequence  {} keys numbered\n", self.sequence_numbers)?;
        self.faults.iter().try_for_each(|fault| writeln!(out, "FAULT {fault}"))?;
        if self.stopped_by.is_some() {
            writeln!(out, "What follows such a fault, or depends on it, was not checked and is not counted above.")?;
        }
        match self.fault_count {
            0 => write!(out, "All holds."),
            1 => write!(out, "The audit FAILED, with 1 fault."),
            count => write!(out, "The audit FAILED, with {count} faults."),
        }
    }
}
