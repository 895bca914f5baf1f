//! Reads against a made-up node, whose auction ends between two questions, and which counts what it is asked.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use http_body_util::BodyExt;
use outcry_api::{Role, token};
use outcry_link::{
    Answer, Connection, Directory, Frame, Page, Query, Receiver, ToRouter, ToShard, Unreachable, local::LocalTransport,
    query::Dashboard,
};
use outcry_types::{Auction, Bid, BidStatus, Id, Mode, RoundPlan, Schedule, Settings, Stake, Status, Wallet};
use serde_json::{Value, json};

use crate::{AuthConfig, Config, Router};

const SECRET: &[u8] = &[7; 32];
const AUCTION: &str = "000000000000000000000000";
const ACTIVE: Bid = Bid {
    auction: Id([0; 12]),
    paddle: 1,
    amount: 100,
    status: BidStatus::Active,
    round: 1,
    created_at: 0,
    version: 0,
    rank: None,
    order: None,
    min_amount: None,
    serial: None,
    reason: None,
    winning: false,
};
const WON: Bid = Bid { status: BidStatus::Won, version: 5, serial: Some(1), winning: true, ..ACTIVE };

#[tokio::test]
async fn a_bid_read_as_its_auction_ends_shows_its_result() {
    let bid = read(&format!("/auctions/{AUCTION}/bids/amy")).await;
    let list = read("/users/amy/bids").await;
    let dashboard = read(&format!("/auctions/{AUCTION}/dashboard")).await;
    for shown in [&bid, &list["data"][0], &dashboard["myBid"]] {
        assert_eq!(json!([shown["status"], shown["serial"], shown["version"]]), json!(["won", 1, 5]));
    }
    assert_eq!(
        dashboard["wallet"],
        json!({"userId": "amy", "available": 0, "locked": 0, "spent": 100, "debt": 0, "frozen": false, "version": 3})
    );
}

#[tokio::test(start_paused = true)]
async fn however_many_watch_the_shard_is_asked_once_a_tick() {
    let node = Arc::new(Node::default());
    let router = start(node.clone()).await;
    let paths = [format!("/public/auctions/{AUCTION}"), format!("/auctions/{AUCTION}/ladder")];
    for tick in 1..=3 {
        let answers = join_all(paths.iter().cycle().take(20).map(|path| get(&router, path))).await;
        assert_eq!((&answers[0]["auction"]["name"], &answers[1]), (&json!("Owl"), &json!({"data": []})));
        assert_eq!(node.glances.load(Relaxed), tick);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// What a route answers Amy, on a router and a node of its own.
async fn read(path: &str) -> Value {
    get(&start(Arc::default()).await, path).await
}

async fn start(node: Arc<Node>) -> Router {
    let transport = Arc::new(LocalTransport::default());
    transport.listen(node.clone());
    let minute = Duration::from_secs(60);
    let config = Config {
        auth: AuthConfig { secret: Some(SECRET.to_vec()), ..AuthConfig::default() },
        allow_origins: Vec::new(),
        top_up_url: None,
        bidder_rate: 100,
        bidder_sockets: 1,
        max_connections: 1,
        idle_timeout: minute,
        request_timeout: minute,
        demo: None,
    };
    let router = Router::start(config, transport, node).await.unwrap();
    while !router.is_ready() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    router
}

async fn get(router: &Router, path: &str) -> Value {
    let bearer = format!("Bearer {}", token::mint(SECRET, "amy", Role::Bidder, Duration::from_secs(600)));
    let request = hyper::Request::get(path).header("authorization", bearer).body(String::new()).unwrap();
    let (response, _) = router.http.respond(&Default::default(), request).await;
    serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap()
}

/// One shard, and its directory. The auction ends as soon as the first question has been answered.
#[derive(Default)]
struct Node {
    has_ended: AtomicBool,
    glances: AtomicU32,
}

impl Node {
    fn answer(&self, query: Query) -> Answer {
        let (bid, wallet) = if self.has_ended.swap(true, Relaxed) {
            (WON, Wallet { available: 0, locked: 0, spent: 100, version: 3, ..Wallet::default() })
        } else {
            (ACTIVE, Wallet { available: 0, locked: 100, spent: 0, version: 2, ..Wallet::default() })
        };
        let stake = Stake { bid, row: 0 };
        match query {
            Query::GetStake(_) => Answer::GetStake((Some(stake), wallet)),
            Query::ListBids(_) => Answer::ListBids(Page { items: vec![stake], next: None, complete: true }),
            // Without its book, an auction can only hand back what it was given.
            Query::GetPositions(query) => Answer::GetPositions(query.stakes.iter().map(|stake| stake.bid).collect()),
            Query::GetGlance(_) => {
                self.glances.fetch_add(1, Relaxed);
                Answer::GetGlance((finished(), Default::default()))
            }
            Query::GetDashboard(query) => Answer::GetDashboard(Dashboard {
                auction: finished(),
                top: Vec::new(),
                bid: query.stake.map(|stake| stake.bid),
                time: 0,
            }),
            other => panic!("{other:?}"),
        }
    }
}

impl Receiver for Node {
    fn frame(&self, from: &Connection, frame: Frame) {
        let message = match frame {
            Frame::ToShard { message: ToShard::Attach { .. }, .. } => ToRouter::Attached { epoch: 1 },
            Frame::ToShard { message: ToShard::Call { request, query, .. }, .. } => {
                ToRouter::Answer { request, result: Ok(self.answer(query)) }
            }
            other => panic!("{other:?}"),
        };
        from.send(Frame::ToRouter { shard: 0, message });
    }

    fn closed(&self, _: u64) {}
}

#[async_trait::async_trait]
impl Directory for Node {
    async fn owners(&self) -> Result<Vec<Option<String>>, Unreachable> {
        Ok(vec![Some("local".to_owned())])
    }
}

fn finished() -> Box<Auction> {
    let settings = Settings {
        name: "Owl".to_owned(),
        mode: Mode::CarryOver,
        total_gifts: 1,
        last_round: 1,
        schedule: Schedule::Listed(vec![RoundPlan { duration_ms: 1000, gifts: 1 }]),
        starts_at: 0,
        min_bid: 1,
        max_bid: None,
        min_raise: 1,
        extension: None,
        refund_outbid: false,
        max_wins_per_user: 1,
        ties: Default::default(),
        outage_grace_ms: None,
        public: true,
        description: None,
        required_tag: None,
        pricing: Default::default(),
        allow_recipient: false,
        implied: Default::default(),
    };
    Box::new(Auction {
        id: WON.auction,
        number: 1,
        collection: Id::default(),
        settings,
        status: Status::Finished,
        settling: false,
        version: WON.version,
        round: 1,
        total_rounds: 1,
        round_start: None,
        round_end: None,
        gifts_this_round: 1,
        gifts_left: 0,
        active_bids: 0,
        accepted_bids: 1,
        price_to_win: None,
        paused_at: None,
        extensions: 0,
        revenue: 100,
        ended_at: None,
    })
}
