//! What must have happened, worked out from the acceptances alone by a plain sort.

use std::{cmp::Reverse, fmt::Debug};

use crate::{bidding::Record, options::Ties, plan::Plan};

/// Enough to see a pattern; one fault tends to bring a million.
const FAULTS_KEPT: usize = 20;

/// The points on which the server and the generator disagree.
#[derive(Default)]
pub struct Faults(pub Vec<String>);

/// A bidder's last accepted bid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    pub amount: u64,
    pub paddle: u32,
    pub bidder: u32,
    /// Of equal amounts, the lower ranks first.
    order: u32,
}

/// A gift as the server reports it.
#[derive(Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Win {
    pub user_id: String,
    pub paddle: u32,
    pub amount: u64,
    pub serial: Option<u32>,
}

/// One auction's expected result.
#[derive(Default)]
pub struct Expected {
    pub accepted: u32,
    /// Best first. Under `refundOutbid` those past the gifts have left the book, which changes no winner.
    pub ranking: Vec<Standing>,
}

/// Works out each auction's result, and checks that its seqs run from 1 without gap or repeat and that raises kept their paddles.
pub fn expected_results(
    plan: &Plan,
    mut records: Vec<Record>,
    refund_outbid: bool,
    faults: &mut Faults,
) -> Vec<Expected> {
    records.retain(|record| record.accepted().is_some());
    let mut by_auction = vec![Vec::new(); plan.auctions as usize];
    for record in records {
        by_auction[plan.auction(record.bidder) as usize].push(record);
    }
    let mut paddles = vec![0; plan.users as usize];
    let result_of = |mut records: Vec<Record>| {
        records.sort_unstable_by_key(Record::accepted);
        for (record, expected_seq) in records.iter().zip(1..) {
            let (seq, paddle) = record.accepted().unwrap_or_default();
            faults.compare(|| "a seq, in order".into(), seq, expected_seq);
            let held = std::mem::replace(&mut paddles[record.bidder as usize], paddle);
            let is_new = held == 0 || (refund_outbid && paddle == seq);
            faults.compare(|| format!("the paddle of seq {seq}"), paddle, if is_new { seq } else { held });
        }
        // Backwards, so that the first met of each bidder's bids is their last.
        let standing = |record: &Record| {
            let paddle = std::mem::take(&mut paddles[record.bidder as usize]);
            let order = if plan.ties == Some(Ties::FirstToReach) { record.accepted()?.0 } else { paddle };
            (paddle != 0).then_some(Standing { amount: record.amount, paddle, bidder: record.bidder, order })
        };
        let mut ranking: Vec<_> = records.iter().rev().filter_map(standing).collect();
        ranking.sort_unstable_by_key(|standing| (Reverse(standing.amount), standing.order));
        Expected { accepted: records.len() as u32, ranking }
    };
    by_auction.into_iter().map(result_of).collect()
}

impl Expected {
    /// The winners, by serial, and the losers.
    pub fn split(&self, gifts: u32) -> (&[Standing], &[Standing]) {
        self.ranking.split_at(self.ranking.len().min(gifts as usize))
    }
}

impl Faults {
    pub fn add(&mut self, fault: String) {
        if self.0.len() < FAULTS_KEPT {
            self.0.push(fault);
        }
    }

    pub fn compare<T: PartialEq + Debug>(&mut self, what: impl FnOnce() -> String, found: T, expected: T) {
        if found != expected && self.0.len() < FAULTS_KEPT {
            self.add(format!("{}: found {found:?}, expected {expected:?}", what()));
        }
    }

    pub fn compare_winners(&mut self, plan: &Plan, found: &[Win], expected: &[Standing]) {
        self.compare(|| "the number of winners".into(), found.len(), expected.len());
        for ((found, &Standing { amount, paddle, bidder, .. }), serial) in found.iter().zip(expected).zip(1..) {
            let expected = Win { user_id: plan.bidder_id(bidder), paddle, amount, serial: Some(serial) };
            self.compare(|| format!("gift {serial}"), found, &expected);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tests::plan;

    /// Bidder, amount, seq and paddle. Bidders 0 and 2 tie at 500, and 0 has the lower paddle though it got there later.
    const BIDS: [(u32, u64, u32, u32); 4] = [(2, 500, 3, 3), (0, 100, 1, 1), (0, 500, 4, 1), (1, 400, 2, 2)];
    /// Bidder, amount, paddle and serial.
    const WINS: [(u32, u64, u32, u32); 2] = [(0, 500, 1, 1), (2, 500, 3, 2)];

    fn faults(bids: &[(u32, u64, u32, u32)], wins: &[(u32, u64, u32, u32)]) -> String {
        let plan = plan("--bids 4 --users 3 --gifts 2");
        let records = bids.iter().map(|&(bidder, amount, seq, paddle)| Record::of(bidder, amount, seq, paddle));
        let wins = wins.iter().map(|&(bidder, amount, paddle, serial)| Win {
            user_id: plan.bidder_id(bidder),
            paddle,
            amount,
            serial: Some(serial),
        });
        let mut faults = Faults::default();
        let results = expected_results(&plan, records.collect(), false, &mut faults);
        faults.compare_winners(&plan, &wins.collect::<Vec<_>>(), results[0].split(plan.gifts).0);
        faults.0.join("\n")
    }

    #[test]
    fn an_honest_server_passes() {
        assert_eq!(faults(&BIDS, &WINS), "");
    }

    #[test]
    fn wrong_winners_fail() {
        let cases: [(&[_], _); 5] = [
            (&[(2, 500, 3, 1), (0, 500, 1, 2)], "gift 1"),
            (&[WINS[0], (1, 400, 2, 2)], "gift 2"),
            (&[(0, 100, 1, 1), WINS[1]], "gift 1"),
            (&[WINS[0], (2, 500, 3, 3)], "gift 2"),
            (&[WINS[0]], "the number of winners"),
        ];
        for (wins, expected) in cases {
            assert!(faults(&BIDS, wins).starts_with(expected), "{wins:?}");
        }
    }

    #[test]
    fn wrong_acceptances_fail() {
        for (raise, expected) in [((0, 500, 3, 1), "a seq"), ((0, 500, 5, 1), "a seq"), ((0, 500, 4, 4), "the paddle")]
        {
            assert!(faults(&[BIDS[0], BIDS[1], raise, BIDS[3]], &WINS).starts_with(expected), "{raise:?}");
        }
    }
}
