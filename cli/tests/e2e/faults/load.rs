//! Deposits, bids, raises and sequence numbers from several clients, and the check that a fault cost none of them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use serde_json::{Value, json};

use super::{
    calls::{Call, Doors},
    rounds::{self, Rounds},
};
use crate::support::*;

const CLIENTS: usize = 4;
/// New bidders in each step of a client.
const BIDDERS: u64 = 8;
const FUNDS: u64 = 1000;
/// Steps by every client that count as progress.
const SOME_STEPS: u64 = 3;
/// Ledgers that are read at the end.
const SAMPLED_LEDGERS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Failures {
    /// A request that fails is sent again, with its request id.
    Retried,
    /// No request may fail, and raises go without a request id.
    Forbidden,
}

pub struct Load {
    pub doors: Arc<Doors>,
    /// Runs beside the bids.
    pub rounds: Rounds,
    shared: Arc<Shared>,
    clients: Vec<JoinHandle<Work>>,
}

struct Shared {
    auction: String,
    failures: Failures,
    steps: [AtomicU64; CLIENTS],
    failed_requests: AtomicU64,
    is_stopping: AtomicBool,
}

/// What one client has had acknowledged.
#[derive(Default)]
struct Work {
    repeatable: Vec<Call>,
    answers: Vec<Value>,
}

/// One of the bidders who have money once a load has started. Any `index` will do.
pub fn early_bidder(index: usize) -> String {
    let rest = (index / CLIENTS) as u64;
    bidder(index % CLIENTS, rest / BIDDERS % SOME_STEPS, rest % BIDDERS)
}

impl Load {
    /// Returns once the load is under way.
    pub fn start(servers: &[Server], failures: Failures) -> Self {
        let doors = Arc::new(Doors::new(servers));
        let terms = json!({"totalGifts": 10, "totalRounds": 1, "roundDurationMs": HOUR_MS});
        let shared = Arc::new(Shared {
            auction: doors.next().create_auction(terms),
            failures,
            steps: Default::default(),
            failed_requests: AtomicU64::new(0),
            is_stopping: AtomicBool::new(false),
        });
        let rounds = Rounds::start(doors.clone());
        let spawn = |client| {
            let (shared, doors) = (shared.clone(), doors.clone());
            thread::spawn(move || shared.run(client, &doors))
        };
        let load = Self { clients: (0..CLIENTS).map(spawn).collect(), doors, rounds, shared };
        load.await_progress();
        load
    }

    /// Waits until every client has got on from here, and a round has closed.
    #[track_caller]
    pub fn await_progress(&self) {
        for (steps, client) in self.shared.steps.iter().zip(&self.clients) {
            let goal = steps.load(Relaxed) + SOME_STEPS;
            until("a client to get on", || {
                assert!(!client.is_finished(), "a client failed");
                steps.load(Relaxed) >= goal
            });
        }
        self.rounds.await_closes(1);
    }

    /// Waits until a client has felt the fault.
    #[track_caller]
    pub fn await_failed_request(&self) {
        let before = self.shared.failed_requests.load(Relaxed);
        until("a request to fail", || self.shared.failed_requests.load(Relaxed) > before);
    }

    /// Stops the load, repeats every request, holds the server against what it acknowledged, and ends both auctions.
    pub fn check(self) {
        self.check_beside(0);
    }

    /// As [`Self::check`], on a server that holds this much other money.
    pub fn check_beside(mut self, other_money: u64) {
        self.await_progress();
        self.shared.is_stopping.store(true, Relaxed);
        let answers: Vec<_> = self.clients.drain(..).flat_map(|client| client.join().unwrap().answers).collect();
        let (admin, auction) = (self.doors.next(), &self.shared.auction);

        let mut numbers =
            BTreeSet::from([auction, &self.rounds.auction].map(|id| admin.auction(id)["number"].number()));
        for number in answers.iter().filter_map(|answer| answer["sequence_number"].as_str()) {
            assert!(numbers.insert(number.parse().unwrap()), "the sequence number {number} was given twice");
        }

        let mut bids: Vec<_> = answers.iter().filter(|answer| answer["seq"].is_u64()).collect();
        bids.sort_by_key(|bid| bid["seq"].number());
        assert!(bids.iter().zip(1..).all(|(bid, seq)| bid["seq"] == seq), "the seqs have a gap or a repeat");
        assert_has(&admin.auction(auction), json!({"acceptedBids": bids.len()}));
        let latest = |bids: &[&Value]| -> BTreeMap<_, _> {
            bids.iter()
                .map(|bid| (bid["userId"].text().to_owned(), [&bid["amount"], &bid["paddle"]].map(Json::number)))
                .collect()
        };
        let (book, expected) = (admin.list(&format!("/auctions/{auction}/leaderboard?limit=1000")), latest(&bids));
        assert!(book.len() == expected.len() && latest(&Vec::from_iter(&book)) == expected, "the book differs");

        let spent = self.rounds.check();
        let deposited = expected.len() as u64 * FUNDS + rounds::DEPOSITED + other_money;
        let totals = |locked: u64| json!({"deposited": deposited.to_string(), "locked": locked.to_string(), "spent": spent.to_string()});
        assert_has(&admin.get("/totals").ok(), totals(expected.values().map(|[amount, _]| amount).sum()));
        admin.post(&format!("/auctions/{auction}/cancel"), json!({})).ok();
        admin.await_auction(auction, json!({"status": "cancelled"}));
        assert_has(&admin.get("/totals").ok(), totals(0));

        for (user, [amount, _]) in expected.iter().step_by(expected.len().div_ceil(SAMPLED_LEDGERS)) {
            let ledger = admin.list(&format!("/users/{user}/ledger"));
            let amounts =
                |kind| ledger.iter().filter(move |entry| entry["type"] == kind).map(|it| it["amount"].number());
            assert_eq!(Vec::from_iter(amounts("DEPOSIT").chain(amounts("REFUND"))), [FUNDS, *amount], "{ledger:?}");
            assert_eq!(amounts("LOCK").sum::<u64>(), amounts("RELEASE").sum::<u64>() + amount, "{ledger:?}");
        }
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Relaxed);
    }
}

impl Shared {
    fn run(&self, client: usize, doors: &Doors) -> Work {
        let (mut work, bids) = (Work::default(), format!("/auctions/{}/bids", self.auction));
        while !self.is_stopping.load(Relaxed) {
            let step = self.steps[client].load(Relaxed);
            let user = |index| bidder(client, step, index);
            let batch = |id, amount: fn(u64) -> u64| {
                let item = |index| json!({"userId": user(index), "amount": amount(index), "requestId": id});
                json!({"items": Vec::from_iter((0..BIDDERS).map(item))})
            };
            let id = (self.failures == Failures::Retried).then_some("raise");
            let key = json!({"entity_type": "order", "uuid": format!("{client:08x}-0000-4000-8000-{step:012x}")});
            for (path, body, is_repeatable) in [
                ("/deposits/batch".into(), batch("deposit", |_| FUNDS), true),
                (format!("{bids}/batch"), batch("bid", |index| 100 + index), true),
                (bids.clone(), json!({"userId": user(0), "amount": 200 + step % 500, "requestId": id}), id.is_some()),
                ("/sequence".into(), key, true),
            ] {
                let mut call = Call::new(path, body);
                self.insist(&mut call, doors);
                work.answers.extend(call.answers().cloned());
                work.repeatable.extend(is_repeatable.then_some(call));
            }
            self.steps[client].fetch_add(1, Relaxed);
        }
        work.repeatable.iter_mut().for_each(|call| self.insist(call, doors));
        work
    }

    fn insist(&self, call: &mut Call, doors: &Doors) {
        until("a request to be acknowledged", || {
            let Err(failure) = call.attempt(&doors.next()) else { return true };
            assert!(self.failures == Failures::Retried, "a request failed: {failure}");
            self.failed_requests.fetch_add(1, Relaxed);
            false
        });
    }
}

fn bidder(client: usize, step: u64, index: u64) -> String {
    format!("user-{client}-{step}-{index}")
}
