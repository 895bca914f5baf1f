//! The public API's behaviour. Each scenario is written once, and runs on `serve` and on a cluster.

/// Makes each of these functions a test on a `serve` of its own, and lists them for the cluster's test.
macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {
        pub(super) const SCENARIOS: &[super::Scenario] = &[$((stringify!($name), $name)),*];

        mod on_serve {
            $(#[test] fn $name() { crate::api::on_serve(super::$name) })*
        }
    };
}

mod access;
mod awards;
mod bids;
mod books;
mod catalog;
mod controls;
mod debts;
mod events;
mod feed;
mod input;
mod journal;
mod lists;
mod messages;
mod options;
mod races;
mod raises;
mod restarts;
mod rounds;
mod terms;
mod user_ids;
mod wallets;

use std::{sync::Mutex, thread};

use serde_json::{Value, json};

use crate::support::*;

const MAX_AMOUNT: u64 = (1 << 53) - 1;
/// Well formed, but never given out.
const UNKNOWN_ID: &str = "0123456789abcdef01234567";
/// Scenarios mostly wait for deadlines.
const SCENARIOS_AT_ONCE: usize = 4;

type Scenario = (&'static str, fn(&Site));

/// Where a scenario plays. Other scenarios may be playing there too.
struct Site {
    admin: Client,
    /// On a cluster, the router that no bid goes through.
    feed_url: String,
    /// Long enough for a handful of requests on a busy machine.
    round_ms: u64,
    /// Keeps this scenario's users apart from the others'.
    tag: usize,
}

#[test]
#[ignore = "needs scripts/services up"]
fn every_scenario_on_a_cluster() {
    let cluster = Cluster::start(3, 2);
    let site =
        |tag| Site { admin: cluster.routers[0].admin(), feed_url: cluster.routers[1].url.clone(), round_ms: 6000, tag };
    wallets::totals_cover_every_wallet(&site(0));

    let modules = [
        rounds::SCENARIOS,
        options::SCENARIOS,
        feed::SCENARIOS,
        races::SCENARIOS,
        raises::SCENARIOS,
        lists::SCENARIOS,
        awards::SCENARIOS,
        events::SCENARIOS,
        books::SCENARIOS,
        controls::SCENARIOS,
        debts::SCENARIOS,
        terms::SCENARIOS,
        access::SCENARIOS,
        bids::SCENARIOS,
        catalog::SCENARIOS,
        input::SCENARIOS,
        messages::SCENARIOS,
        user_ids::SCENARIOS,
        wallets::SCENARIOS,
    ];
    let (waiting, failed) = (Mutex::new((1..).zip(modules.concat())), Mutex::new(Vec::new()));
    let take = || waiting.lock().unwrap().next();
    at_once(0..SCENARIOS_AT_ONCE, |_| {
        while let Some((tag, (name, play))) = take() {
            let site = site(tag);
            if thread::Builder::new().name(name.into()).spawn(move || play(&site)).unwrap().join().is_err() {
                failed.lock().unwrap().push(name);
            }
        }
    });
    assert_eq!(*failed.lock().unwrap(), [""; 0], "these scenarios failed");
    cluster.audit().ok();
}

fn on_serve(play: fn(&Site)) {
    let mut serve = Serve::start(&[]);
    play(&Site::of(&serve));
    serve.server.process.stop();
    serve.audit().ok();
}

/// Does the work for each item on a thread of its own.
fn at_once<Item: Send, Done: Send>(
    items: impl IntoIterator<Item = Item>,
    work: impl Fn(Item) -> Done + Sync,
) -> Vec<Done> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.into_iter().map(|item| scope.spawn(|| work(item))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// `base`, with these fields added or replaced.
fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

/// One field of each item.
fn column(items: &[Value], field: &str) -> Value {
    items.iter().map(|item| item[field].clone()).collect()
}

impl Site {
    fn of(serve: &Serve) -> Self {
        Self { admin: serve.admin(), feed_url: serve.server.url.clone(), round_ms: 3000, tag: 0 }
    }

    fn name(&self, name: &str) -> String {
        format!("{name}-{}", self.tag)
    }

    fn bidder(&self, name: &str, funds: u64) -> Client {
        let bidder = self.admin.as_bidder(&self.name(name));
        if funds > 0 {
            self.admin.deposit(&bidder.user, funds);
        }
        bidder
    }

    /// The ids of this many funded users.
    fn crowd(&self, count: usize, funds: u64) -> Vec<String> {
        let users: Vec<_> = (0..count).map(|index| self.name(&format!("user{index}"))).collect();
        let items: Vec<_> =
            users.iter().map(|user| json!({"userId": user, "amount": funds, "requestId": "funds"})).collect();
        let answer = self.admin.post("/deposits/batch", json!({"items": items})).ok();
        assert_has(&answer["results"], json!(vec![json!({"available": funds}); count]));
        users
    }

    fn collection(&self, gifts: u64) -> String {
        self.admin.post("/collections", json!({"name": "Gifts", "totalGifts": gifts})).created()["id"].text().into()
    }

    /// An auction of one gift, unless the terms say otherwise, whose first round does not end during the scenario.
    #[track_caller]
    fn long_auction(&self, terms: Value) -> String {
        self.admin.create_auction(with(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS}), terms))
    }

    /// The same, with rounds of `round_ms`.
    #[track_caller]
    fn short_auction(&self, terms: Value) -> String {
        self.long_auction(with(json!({"roundDurationMs": self.round_ms}), terms))
    }

    #[track_caller]
    fn batch(&self, auction: &str, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let body = json!({"items": items.into_iter().collect::<Value>()});
        self.admin.post(&format!("/auctions/{auction}/bids/batch"), body).ok()["results"].items().into()
    }

    /// Returns once every wallet shows the refunds.
    #[track_caller]
    fn cancel(&self, auction: &str) {
        self.admin.send("POST", &format!("/auctions/{auction}/cancel"), &[], "").ok();
        self.admin.await_auction(auction, json!({"status": "cancelled"}));
    }

    #[track_caller]
    fn await_finish(&self, auction: &str) -> Value {
        self.admin.await_auction(auction, json!({"status": "finished"}))
    }

    /// Waits until this round is open and the one before it has settled.
    #[track_caller]
    fn await_round(&self, auction: &str, round: u64) -> Value {
        self.admin.await_auction(auction, json!({"status": "active", "roundNumber": round, "settling": false}))
    }

    fn socket(&self, client: &Client) -> Socket {
        client.at(&self.feed_url).socket()
    }

    #[track_caller]
    fn watch(&self, client: &Client, auction: &str) -> Socket {
        let mut socket = self.socket(client);
        socket.subscribe(auction);
        socket
    }

    #[track_caller]
    fn wallet(&self, bidder: &Client) -> [u64; 3] {
        self.admin.wallet(&bidder.user)
    }

    #[track_caller]
    fn bid_of(&self, auction: &str, bidder: &Client) -> Value {
        bidder.get(&format!("/auctions/{auction}/bids/{}", escape(&bidder.user))).ok()
    }

    #[track_caller]
    fn winners(&self, auction: &str) -> Vec<Value> {
        self.admin.list(&format!("/auctions/{auction}/winners"))
    }

    /// A ledger in short, such as `DEPOSIT 5, LOCK 3`.
    #[track_caller]
    fn statement(&self, user: &str) -> String {
        let entries = self.admin.list(&format!("/users/{}/ledger", escape(user)));
        assert_eq!(column(&entries, "number"), (1..=entries.len()).collect::<Value>());
        entries
            .iter()
            .map(|entry| format!("{} {}", entry["type"].text(), entry["amount"]))
            .collect::<Vec<_>>()
            .join(", ")
    }
}
