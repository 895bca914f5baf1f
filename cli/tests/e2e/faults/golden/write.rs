//! Writes the golden store, with a server in this process whose clock says 2200.
//!
//! A shard's clock never runs backwards, so in that store time stands still: no round closes and no id is forgotten.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use outcry_link::local::LocalTransport;
use outcry_node::{Clock, Node, Parts, Runtimes};
use outcry_router::{AuthConfig, Router};
use outcry_store::{EmbeddedStore, LocalCoordinator, ShardChoice};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpListener, runtime::Runtime};

use super::{ANSWERS, STORE, ask};
use crate::support::*;

const YEAR_2200: u64 = 7_258_118_400_000;
const SHARDS: u16 = 3;
const USERS: [&str; 6] = ["alice", "bob", "carol", "dave", "42", "Zoë \"Z\" / 🦉"];

pub fn run() {
    let (dir, runtime, clock) = (TempDir::new().unwrap(), Runtime::new().unwrap(), Arc::new(AtomicU64::new(YEAR_2200)));
    let (node, url) = runtime.block_on(serve(dir.path(), clock.clone()));
    let mut story = Story { admin: Client::new(&url).as_admin(), clock, questions: Vec::new() };
    until("the server", || story.admin.get("/readyz").status == 200);

    story.payments();
    let collection = story
        .post("/collections", json!({"name": "Owls", "totalGifts": 10, "imageUrl": "https://example.com/owl.png"}));
    story.single_bid(&collection["id"]);
    story.every_option(&collection["id"]);
    story.still_running(&collection["id"], dir.path());
    fs::write(ANSWERS, story.answers()).unwrap();

    runtime.block_on(node.leave());
    drop((node, runtime));
    // Opening it again cuts off the 64 MiB of zeros that history's log had reserved.
    drop(EmbeddedStore::open(dir.path(), ShardChoice::Exactly(SHARDS)).unwrap());
    crate::support::run(
        Command::new("tar").args(["--owner=0", "--group=0", "-czf", STORE, "-C"]).arg(dir.path()).arg("."),
    )
    .ok();
}

async fn serve(dir: &Path, clock: Arc<AtomicU64>) -> (Node, String) {
    let (transport, coordinator) = (Arc::new(LocalTransport::default()), Arc::new(LocalCoordinator::default()));
    let parts = Parts {
        store: Arc::new(EmbeddedStore::open(dir, ShardChoice::Exactly(SHARDS)).unwrap()),
        coordinator: coordinator.clone(),
        transport: transport.clone(),
        clock: Clock(Arc::new(move || clock.load(Relaxed))),
        runtimes: Runtimes::current(),
    };
    let config = outcry_node::Config { snapshot_facts: 10, ..outcry_node::Config::new("local".into(), true, 1) };
    let node = Node::start(config, parts);
    transport.listen(node.receiver());
    let auth = AuthConfig { secret: Some(token::SECRET.into()), ..AuthConfig::default() };
    let config = outcry_router::Config {
        auth,
        allow_origins: Vec::new(),
        bidder_rate: 1,
        bidder_sockets: 1,
        max_connections: 100,
        idle_timeout: PATIENCE,
        request_timeout: PATIENCE,
        demo: None,
    };
    let router = Router::start(config, transport, coordinator).await.unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { router.serve(listener, Default::default()).await });
    (node, url)
}

struct Story {
    admin: Client,
    clock: Arc<AtomicU64>,
    /// Each path and body that is asked again at the end, for the record.
    questions: Vec<(String, Value)>,
}

impl Story {
    fn payments(&mut self) {
        for user in USERS {
            self.post(&format!("/users/{}/deposits", escape(user)), json!({"amount": 10_000}));
        }
        self.post("/users/whale/deposits", json!({"amount": (1_u64 << 53) - 1}));
        self.post("/users/alice/withdrawals", json!({"amount": 250}));
        for entity_type in ["order", "invoice"] {
            let key = json!({"entity_type": entity_type, "uuid": "123e4567-e89b-12d3-a456-426614174000"});
            self.admin.post("/sequence", key.clone()).ok();
            self.questions.push(("/sequence".into(), key));
        }
    }

    fn single_bid(&mut self, collection: &Value) {
        let id = self.create(json!({"collectionId": collection, "mode": "single_bid", "totalGifts": 3, "giftsPerRound": 2, "roundDurationMs": 60_000}));
        self.bids(&id, &[(0, 100), (1, 300), (2, 300)]);
        self.pass(&id, "roundEndTs", json!({"roundNumber": 2}));
        self.bids(&id, &[(3, 50), (4, 60)]);
        self.pass(&id, "roundEndTs", json!({"status": "finished", "giftsLeft": 0}));
    }

    fn every_option(&mut self, collection: &Value) {
        let id = self.create(json!({
            "collectionId": collection, "name": "Every option", "startsAt": self.clock.load(Relaxed) + 5000,
            "rounds": [{"durationMs": 60_000, "gifts": 2}, {"durationMs": 30_000, "gifts": 1}],
            "minBid": 10, "maxBid": 2000, "minRaise": 5, "refundOutbid": true, "maxWinsPerUser": 2,
            "extension": {"top": 2, "windowMs": 10_000, "maxCount": 2},
        }));
        self.pass(&id, "startsAt", json!({"status": "active"}));
        self.bids(&id, &[(0, 100), (1, 200), (2, 300), (5, 400)]);
        let too_low = self.admin.post(&format!("/auctions/{id}/bids"), json!({"userId": "dave", "amount": 20}));
        too_low.refused(409, "bid_too_low");
        let deadline = self.admin.auction(&id)["roundEndTs"].number();
        self.clock.store(deadline - 1000, Relaxed);
        self.bids(&id, &[(1, 500)]);
        assert_has(&self.admin.auction(&id), json!({"roundEndTs": deadline + 10_000}));
        self.pass(&id, "roundEndTs", json!({"roundNumber": 2, "settling": false}));
        self.bids(&id, &[(5, 900)]);
        self.pass(&id, "roundEndTs", json!({"status": "finished", "giftsLeft": 0}));
    }

    /// A scheduled auction, and an open one in its second round that has replaced another.
    fn still_running(&mut self, collection: &Value, dir: &Path) {
        self.create(
            json!({"totalGifts": 1, "totalRounds": 1, "roundDurationMs": 1000, "startsAt": "2300-01-01T00:00:00Z"}),
        );
        let replaced = self.create(json!({"collectionId": collection, "totalRounds": 1, "roundDurationMs": HOUR_MS}));
        self.bids(&replaced, &[(3, 70)]);
        let id = self.create(
            json!({"collectionId": collection, "replaceActive": true, "totalRounds": 4, "roundDurationMs": 60_000}),
        );
        self.bids(&id, &[(0, 1000), (1, 100), (2, 100), (3, 100), (4, 100), (5, 100)]);
        self.pass(&id, "roundEndTs", json!({"roundNumber": 2, "settling": false}));

        // Raises until every shard has a snapshot of all the above, and then some facts to replay after it.
        let latest = |shard: u16| fs::read(dir.join(format!("snapshots/{shard}/latest"))).ok();
        let (earlier, mut amounts) = (Vec::from_iter((0..SHARDS).map(latest)), 101..1000);
        while (0..).zip(&earlier).any(|(shard, earlier)| latest(shard) == *earlier) {
            let amount = amounts.next().expect("a bidder on every shard");
            for user in &USERS[1..] {
                self.admin.post(&format!("/auctions/{id}/bids"), json!({"userId": user, "amount": amount})).ok();
            }
        }
        self.bids(&id, &[(2, 1500), (3, 1500), (4, 1200)]);
    }

    fn answers(mut self) -> String {
        let mut paths =
            ["/totals", "/collections", "/auctions", "/awards", "/users/whale/wallet"].map(String::from).to_vec();
        let first_page = ask(&self.admin, "/awards?limit=2", &Value::Null).ok();
        paths.push(format!("/awards?cursor={}", first_page["nextCursor"].text()));
        for auction in self.admin.list("/auctions") {
            paths.extend(
                ["leaderboard", "rounds", "winners"].map(|list| format!("/auctions/{}/{list}", auction["id"].text())),
            );
        }
        for user in USERS.map(escape) {
            paths.extend(["wallet", "ledger?limit=1000", "bids", "gifts"].map(|part| format!("/users/{user}/{part}")));
        }
        self.questions.extend(paths.into_iter().map(|path| (path, Value::Null)));
        let record = |(path, body): &(String, Value)| {
            let reply = ask(&self.admin, path, body);
            assert!(reply.status < 300, "{path}: {}", reply.text);
            format!("{}\n", json!({"path": path, "body": body, "answer": reply.body}))
        };
        self.questions.iter().map(record).collect()
    }

    fn create(&mut self, terms: Value) -> String {
        self.post("/auctions", terms)["id"].text().into()
    }

    /// Each is a place in [`USERS`] and an amount.
    fn bids(&mut self, auction: &str, bids: &[(usize, u64)]) {
        for &(user, amount) in bids {
            self.post(&format!("/auctions/{auction}/bids"), json!({"userId": USERS[user], "amount": amount}));
        }
    }

    /// Sets the clock to one of the auction's times, and waits for what follows.
    fn pass(&self, auction: &str, time: &str, outcome: Value) {
        self.clock.store(self.admin.auction(auction)[time].number(), Relaxed);
        self.admin.await_auction(auction, outcome);
    }

    fn post(&mut self, path: &str, mut body: Value) -> Value {
        body["requestId"] = format!("request-{}", self.questions.len()).into();
        let reply = self.admin.post(path, body.clone());
        assert!(reply.status < 300, "{path}: {}", reply.text);
        self.questions.push((path.into(), body));
        reply.body
    }
}
