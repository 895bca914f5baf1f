//! The record of every bid sent, and what came of it.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use outcry_api::Code;

use crate::{
    client::{RETRY_PAUSE, invites_retry},
    plan::Plan,
    report::Timings,
};

pub const MISSED_ROUND: &str = "the round ended before the run was ready for it: give a longer --round-ms";

/// One bid. Its number, which its request id holds, is its place among the records.
#[derive(Clone, Copy)]
pub struct Record {
    pub amount: u64,
    pub bidder: u32,
    due_micros: u32,
    /// [`UNANSWERED`], [`REFUSED`] or what the acceptance said.
    seq: u32,
    paddle: u32,
}

const UNANSWERED: u32 = u32::MAX;
const REFUSED: u32 = u32::MAX - 1;

pub struct BidLog {
    pub records: Vec<Record>,
    pub accepted: u64,
    pub refusals: BTreeMap<Code, u64>,
    pub retried: u64,
    /// How many `bid_update`s a crowd has read.
    pub ticks: u64,
    pub timings: Timings,
    /// From the first bid to the last answer.
    pub duration: Duration,
    pub(super) clock: Instant,
    plan: Arc<Plan>,
    refused: u64,
    /// When the answers now being parsed were read.
    read_at: Duration,
    /// When a bid was last answered, or sent while none was in flight.
    last_progress: Duration,
    retries: VecDeque<(Duration, u32)>,
}

impl Record {
    /// The seq and the paddle, if the bid was accepted.
    pub fn accepted(&self) -> Option<(u32, u32)> {
        (self.seq < REFUSED).then_some((self.seq, self.paddle))
    }

    pub fn of(bidder: u32, amount: u64, seq: u32, paddle: u32) -> Self {
        Self { amount, bidder, due_micros: 0, seq, paddle }
    }
}

impl BidLog {
    pub(super) fn new(plan: &Arc<Plan>) -> Self {
        // Written once now, so that no page fault falls into the timed part.
        let mut records = vec![Record::of(0, 0, UNANSWERED, 0); plan.bids as usize];
        records.clear();
        Self {
            records,
            accepted: 0,
            refusals: BTreeMap::new(),
            retried: 0,
            ticks: 0,
            timings: Timings::default(),
            duration: Duration::ZERO,
            clock: Instant::now(),
            plan: plan.clone(),
            refused: 0,
            read_at: Duration::ZERO,
            last_progress: Duration::ZERO,
            retries: VecDeque::new(),
        }
    }

    pub fn answered(&self) -> u64 {
        self.accepted + self.refused
    }

    pub(super) fn start(&mut self) {
        self.clock = Instant::now();
    }

    /// Microseconds since the start, in the 32 bits of a record. Differences stay right when it wraps.
    pub(super) fn now_micros(&self) -> u32 {
        self.clock.elapsed().as_micros() as u32
    }

    pub(super) fn in_flight(&self) -> u64 {
        self.records.len() as u64 - self.answered()
    }

    /// For how long bids have been waiting without any being answered.
    pub(super) fn silence(&mut self, now: Duration) -> Duration {
        self.last_progress = if self.in_flight() == 0 { now } else { self.last_progress.max(self.duration) };
        now.saturating_sub(self.last_progress)
    }

    /// Records a new bid and returns its number.
    pub(super) fn add(&mut self, bidder: u32, pass: u32, due_micros: u32) -> u32 {
        let number = self.records.len() as u32;
        let amount = self.plan.amount(bidder, pass, number);
        self.records.push(Record { due_micros, ..Record::of(bidder, amount, UNANSWERED, 0) });
        number
    }

    /// Returns the time in a record's microseconds.
    pub(super) fn note_read(&mut self) -> u32 {
        self.read_at = self.clock.elapsed();
        self.read_at.as_micros() as u32
    }

    pub(super) fn accept(&mut self, number: u32, user_id: &str, amount: u64, seq: u32, paddle: u32) -> Result<()> {
        let record = self.answer(number, seq, paddle)?;
        ensure!(
            record.amount == amount
                && self.plan.user_ids.names(user_id, self.plan.user(record.bidder))
                && seq < REFUSED,
            "bid {number} of {} was answered with the acceptance of {amount} by {user_id}",
            record.amount
        );
        self.accepted += 1;
        Ok(())
    }

    pub(super) fn refuse(&mut self, number: u32, code: Code) -> Result<()> {
        if invites_retry(code) {
            self.unanswered(number)?;
            self.retried += 1;
            self.retries.push_back((self.read_at + RETRY_PAUSE, number));
            return Ok(());
        }
        if matches!(code, Code::AuctionNotActive | Code::RoundNotOpen) {
            bail!("{MISSED_ROUND} ({} of {} bids were answered in time)", self.answered(), self.plan.bids);
        }
        self.answer(number, REFUSED, 0)?;
        self.refused += 1;
        *self.refusals.entry(code).or_default() += 1;
        Ok(())
    }

    /// The connection and number of a bid that is due to be sent again.
    pub(super) fn due_retry(&mut self, now: Duration) -> Option<(usize, u32)> {
        let &(_, number) = self.retries.front().filter(|(due, _)| *due <= now)?;
        self.retries.pop_front();
        Some(((self.records[number as usize].bidder % self.plan.connections) as usize, number))
    }

    fn answer(&mut self, number: u32, seq: u32, paddle: u32) -> Result<Record> {
        let record = self.unanswered(number)?;
        (record.seq, record.paddle) = (seq, paddle);
        let record = *record;
        self.timings.record_micros((self.read_at.as_micros() as u32).wrapping_sub(record.due_micros).into());
        self.duration = self.read_at;
        Ok(record)
    }

    fn unanswered(&mut self, number: u32) -> Result<&mut Record> {
        let record = self.records.get_mut(number as usize).filter(|record| record.seq == UNANSWERED);
        record.with_context(|| format!("an answer came for bid {number}, which was not waiting for one"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::plan;

    #[test]
    fn a_bid_counts_once_and_only_by_its_own_acceptance() {
        let plan = Arc::new(plan("--bids 3 --amounts equal"));
        let mut log = BidLog::new(&plan);
        let [first, second, third] = [0, 1, 2].map(|bidder| log.add(bidder, 0, 0));
        log.accept(first, &plan.bidder_id(0), 100, 1, 1).unwrap();
        assert!(log.accept(first, &plan.bidder_id(0), 100, 1, 1).is_err(), "a second answer");
        assert!(log.accept(second, &plan.bidder_id(0), 100, 2, 2).is_err(), "another user's");
        assert!(log.accept(third, &plan.bidder_id(2), 101, 2, 2).is_err(), "another amount");
        assert!(log.accept(3, &plan.bidder_id(2), 100, 2, 2).is_err(), "never sent");
        assert_eq!(log.accepted, 1);
    }

    #[test]
    fn try_again_is_no_answer() {
        let mut log = BidLog::new(&Arc::new(plan("--bids 2")));
        let number = log.add(1, 0, 0);
        log.refuse(number, Code::OutcomeUnknown).unwrap();
        assert_eq!((log.in_flight(), log.due_retry(Duration::ZERO)), (1, None));
        assert_eq!(log.due_retry(RETRY_PAUSE), Some((1, number)));
    }
}
