//! Has a binary write a golden store, and kills it with messages in flight between its two shards.

use std::{env, fs, path::Path, process::Command, thread};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::files::{Golden, ask, await_settled, visit_objects};
use crate::support::*;

const SHARDS: u16 = 2;
const LONG_MS: u64 = 24 * HOUR_MS;
/// Ample for a request to get as far as it can.
const PAUSE_MS: u64 = 500;

pub fn run(golden: Golden) {
    let (dir, machine) = (TempDir::new().unwrap(), Machine::new());
    let is_format_1 = golden.0 == "0.1.0";
    if !is_format_1 {
        machine.set_clock_ahead(60);
        serve(dir.path(), &machine).admin().deposit("early", 1);
        machine.set_clock_ahead(0);
    }
    let server = serve(dir.path(), &machine);
    let users = [0, 1].map(|shard| Vec::from_iter(users_on(shard, SHARDS, "Zoë").take(3)));
    let mut story = Story { admin: server.admin(), server, machine, users, questions: Vec::new() };
    story.payments();
    story.finished_auctions();
    if !is_format_1 {
        story.what_format_2_adds();
    }
    story.messages_in_flight(is_format_1);
    story.server.process.kill();
    let killed_at = now_ms();

    fs::create_dir_all(golden.path("")).unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--sparse", "-czf", &golden.path("store.tar.gz"), "-C"]);
    crate::support::run(tar.arg(dir.path()).arg(".")).ok();
    fs::write(golden.path("time"), format!("{killed_at}\n")).unwrap();

    story.machine.slow_syncs([]);
    story.server = serve(dir.path(), &story.machine);
    story.admin = story.server.admin();
    fs::write(golden.path("answers.jsonl"), story.answers(killed_at)).unwrap();
}

fn serve(dir: &Path, machine: &Machine) -> Server {
    let mut command = Command::new(env::var("OUTCRY_GOLDEN_BIN").unwrap_or(env!("CARGO_BIN_EXE_outcry").into()));
    command.args(["serve", "--listen", "127.0.0.1:0", "--shards", "2", "--snapshot-facts", "100"]);
    Server::start(command.args(["--jwt-secret", token::SECRET, "--data-dir"]).arg(dir).envs(machine.variables()))
}

struct Story {
    server: Server,
    admin: Client,
    machine: Machine,
    /// By shard.
    users: [Vec<String>; 2],
    /// Each path and body that is asked again at the end, for the record.
    questions: Vec<(String, Value)>,
}

/// A shard, a place among its users, and an amount.
type Bid = (usize, usize, u64);

impl Story {
    fn payments(&mut self) {
        for user in self.users.concat() {
            self.post(&format!("/users/{}/deposits", escape(&user)), json!({"amount": 100_000}));
            self.post(&format!("/users/{}/withdrawals", escape(&user)), json!({"amount": 250}));
        }
    }

    fn finished_auctions(&mut self) {
        let single =
            self.create(1, json!({"mode": "single_bid", "totalGifts": 2, "totalRounds": 1, "roundDurationMs": 2000}));
        self.bids(&single, &[(0, 0, 100), (1, 0, 300), (0, 1, 300)]);
        let every_option = self.create(
            0,
            json!({
                "name": "Every option", "startsAt": now_ms(),
                "rounds": [{"durationMs": 2000, "gifts": 2}, {"durationMs": 1000, "gifts": 1}],
                "minBid": 10, "maxBid": 2000, "minRaise": 5, "refundOutbid": true, "maxWinsPerUser": 2,
                "extension": {"top": 2, "windowMs": 2000, "maxCount": 1},
            }),
        );
        self.bids(&every_option, &[(0, 0, 100), (1, 1, 200), (0, 2, 300), (1, 2, 400), (1, 1, 500)]);
        for auction in [single, every_option] {
            self.admin.await_auction(&auction, json!({"status": "finished"}));
        }
        self.create(1, json!({"totalGifts": 1, "roundDurationMs": 1000, "startsAt": "2300-01-01T00:00:00Z"}));
    }

    fn what_format_2_adds(&mut self) {
        let refused = ("/users/late/withdrawals".to_owned(), json!({"amount": 5, "requestId": "refused"}));
        self.admin.post(&refused.0, refused.1.clone()).refused(409, "insufficient_balance");
        self.questions.push(refused);
        self.admin.deposit("late", 10);

        let frozen = self.create(0, json!({"totalGifts": 1, "roundDurationMs": 1000, "outageGraceMs": 1500}));
        self.bids(&frozen, &[(1, 0, 10)]);
        self.server.process.signal(Signal::STOP);
        sleep_until(now_ms() + 1500);
        self.server.process.signal(Signal::CONT);
        self.admin.await_auction(&frozen, json!({"status": "finished"}));

        let open = self.create(1, json!({"totalGifts": 1, "roundDurationMs": LONG_MS, "ties": "first_to_reach"}));
        self.bids(&open, &[(0, 0, 1), (1, 0, 100)]);
        let raise = json!({"userId": self.users[0][0], "amount": 100, "paddle": 1});
        self.post(&format!("/auctions/{open}/bids"), raise);
    }

    /// Only under format 1 could a round close while a shard was stuck, so only there is a capture among them.
    fn messages_in_flight(&mut self, with_capture: bool) {
        let terms = json!({"totalGifts": 2, "totalRounds": 2, "roundDurationMs": LONG_MS, "minBid": 10});
        let [near, far, cancelled, ended] = [0, 1, 0, 0].map(|shard| self.create(shard, terms.clone()));
        for auction in [&near, &far, &cancelled] {
            self.bids(auction, &[(0, 0, 100), (1, 0, 100), (0, 1, 200)]);
        }
        self.await_snapshot(1, &far);
        let closing = with_capture.then(|| self.create(0, json!({"totalGifts": 1, "roundDurationMs": 4000})));
        closing.iter().for_each(|auction| self.bids(auction, &[(1, 2, 70), (1, 1, 60)]));

        // Shard 1 sends two bids, and is stuck before shard 0 can answer them.
        self.machine.slow_syncs([(0, LONG_MS)]);
        self.send_bid(&near, (1, 1, 300), true);
        self.send_bid(&near, (1, 2, 5), false);
        self.machine.slow_syncs([(0, LONG_MS), (1, LONG_MS)]);
        self.send(format!("/users/{}/deposits", escape(&self.users[1][0])), json!({"amount": 1, "requestId": "stuck"}));
        self.machine.slow_syncs([(1, LONG_MS)]);

        self.send_bid(&far, (0, 0, 400), true);
        self.send_bid(&far, (0, 2, 400), true);
        for auction in [ended, cancelled] {
            self.admin.post(&format!("/auctions/{auction}/cancel"), json!({})).ok();
        }
        closing.iter().for_each(|auction| drop(self.admin.await_auction(auction, json!({"status": "finalizing"}))));
        self.await_snapshot(0, &near);
        self.bids(&near, &[(0, 2, 150)]);
    }

    /// A user of the shard raises a bid there until it has a new snapshot.
    fn await_snapshot(&self, shard: usize, auction: &str) {
        let taken = json!({"msg": "took a snapshot", "shard": shard});
        let count = || self.server.process.logs().iter().filter(|line| has(line, &taken)).count();
        // The first may have begun earlier.
        let (goal, bidder) = (count() + 2, self.admin.as_bidder(&self.users[shard][0]));
        let mut amounts = 1000..;
        until("a snapshot", || {
            bidder.bid(auction, amounts.next().unwrap()).ok();
            count() >= goal
        });
    }

    /// Times after the kill are left out, since they tell when the messages arrived.
    fn answers(mut self, killed_at: u64) -> String {
        await_settled(&self.admin);
        let mut paths = ["/totals", "/collections", "/auctions", "/awards"].map(String::from).to_vec();
        for auction in self.admin.list("/auctions") {
            let id = auction["id"].text();
            paths.extend(["leaderboard", "rounds", "winners"].map(|list| format!("/auctions/{id}/{list}")));
        }
        for user in self.users.concat().iter().map(|user| escape(user)) {
            paths.extend(["wallet", "ledger?limit=1000", "bids", "gifts"].map(|part| format!("/users/{user}/{part}")));
        }
        self.questions.extend(paths.into_iter().map(|path| (path, Value::Null)));
        let is_after_kill = |value: &Value| value.as_u64().is_some_and(|time| (killed_at..=now_ms()).contains(&time));
        let record = |(path, body): &(String, Value)| {
            let mut answer = ask(&self.admin, path, body).body;
            assert!(answer["duplicate"] != false && answer["code"] != "invalid_request", "{path}: {answer}");
            visit_objects(&mut answer, &|object| object.retain(|_, value| !is_after_kill(value)));
            format!("{}\n", json!({"path": path, "body": body, "answer": answer}))
        };
        self.questions.iter().map(record).collect()
    }

    /// An auction on that shard.
    fn create(&mut self, shard: u16, mut terms: Value) -> String {
        let collections = (0..).map(|_| self.post("/collections", json!({"name": "Owls 🦉", "totalGifts": 10})));
        let mut ids = collections.map(|collection| collection["id"].clone());
        terms["collectionId"] = ids.find(|id| shard_of(id.text(), SHARDS) == shard).unwrap();
        self.post("/auctions", terms)["id"].text().into()
    }

    fn bids(&mut self, auction: &str, bids: &[Bid]) {
        for &(shard, user, amount) in bids {
            let body = json!({"userId": self.users[shard][user], "amount": amount});
            self.post(&format!("/auctions/{auction}/bids"), body);
        }
    }

    /// A bid that gets no answer. A repeat of one that is refused would be a new bid.
    fn send_bid(&mut self, auction: &str, (shard, user, amount): Bid, is_repeated: bool) {
        let body = json!({"userId": self.users[shard][user], "amount": amount, "requestId": "in flight"});
        let path = format!("/auctions/{auction}/bids");
        if is_repeated {
            // First, so that its verdict is there before anything else is asked.
            self.questions.insert(0, (path.clone(), body.clone()));
        }
        self.send(path, body);
    }

    fn send(&self, path: String, body: Value) {
        let admin = self.admin.clone();
        thread::spawn(move || admin.try_send("POST", &path, &[], body.to_string()).map(drop));
        sleep_until(now_ms() + PAUSE_MS);
    }

    fn post(&mut self, path: &str, mut body: Value) -> Value {
        body["requestId"] = format!("request-{}", self.questions.len()).into();
        let reply = self.admin.post(path, body.clone());
        assert!(reply.status < 300, "{path}: {}", reply.text);
        self.questions.push((path.into(), body));
        reply.body
    }
}
