//! An auction that closes a round every second, with a subscriber and a consumer of `/awards` who follow it.

use std::{
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread::{self, JoinHandle},
};

use serde_json::{Value, json};
use tungstenite::Message;

use super::calls::{Call, Doors};
use crate::support::*;

/// One wins each round, so these outlast any test.
const BIDDERS: u64 = 300;
const FUNDS: u64 = 1000;
pub const DEPOSITED: u64 = BIDDERS * FUNDS;

pub struct Rounds {
    pub auction: String,
    shared: Arc<Shared>,
    followers: Option<(JoinHandle<()>, JoinHandle<Vec<Value>>)>,
}

struct Shared {
    doors: Arc<Doors>,
    closes_seen: AtomicU64,
    has_ended: AtomicBool,
}

impl Rounds {
    pub fn start(doors: Arc<Doors>) -> Self {
        let admin = doors.next();
        let auction = admin.create_auction(json!({"totalGifts": 1000, "totalRounds": 1000, "roundDurationMs": 1000}));
        for path in ["/deposits/batch".into(), format!("/auctions/{auction}/bids/batch")] {
            let item = |index| json!({"userId": format!("regular-{index}"), "amount": FUNDS, "requestId": "first"});
            Call::new(path, json!({"items": Vec::from_iter((0..BIDDERS).map(item))})).attempt(&admin).unwrap();
        }
        let shared = Arc::new(Shared { doors, closes_seen: AtomicU64::new(0), has_ended: AtomicBool::new(false) });
        let (subscriber, consumer, id) = (shared.clone(), shared.clone(), auction.clone());
        let subscriber = thread::spawn(move || {
            while !subscriber.has_ended.load(Relaxed) && subscriber.follow(&id).is_none() {
                thread::sleep(POLL);
            }
        });
        Self { auction, shared, followers: Some((subscriber, thread::spawn(move || consumer.consume()))) }
    }

    /// Waits until the subscriber has seen this many more rounds close.
    #[track_caller]
    pub fn await_closes(&self, count: u64) {
        let goal = self.shared.closes_seen.load(Relaxed) + count;
        until("a round to close", || {
            assert!(self.followers.iter().all(|(subscriber, _)| !subscriber.is_finished()), "the subscriber failed");
            self.shared.closes_seen.load(Relaxed) >= goal
        });
    }

    /// Ends the auction, checks that each gift was won once and consumed once, and says what was spent.
    pub fn check(&mut self) -> u64 {
        let (admin, auction) = (self.shared.doors.next(), &self.auction);
        let mut state = admin.post(&format!("/auctions/{auction}/cancel"), json!({})).ok();
        // Rounds settle one at a time, so on a slow machine many may be waiting.
        while state["status"] != "cancelled" {
            state = eventually("a round to settle", || Some(admin.auction(auction)).filter(|newer| *newer != state));
        }
        let sold = 1000 - state["giftsLeft"].number();
        self.shared.has_ended.store(true, Relaxed);
        let (subscriber, consumer) = self.followers.take().unwrap();
        subscriber.join().unwrap();

        let (mut awards, winners) = (consumer.join().unwrap(), admin.list(&format!("/auctions/{auction}/winners")));
        awards.sort_by_key(|award| award["serial"].number());
        assert_eq!(awards, winners);
        // The bids are equal, so they win in the order of their paddles.
        assert_has(&json!(winners), (1..=sold).map(|serial| json!({"serial": serial, "paddle": serial})).collect());
        sold * FUNDS
    }
}

impl Drop for Rounds {
    fn drop(&mut self) {
        self.shared.has_ended.store(true, Relaxed);
    }
}

impl Shared {
    /// One connection, on which no round event may be missing. `None` if it ends before the auction does.
    fn follow(&self, auction: &str) -> Option<()> {
        let client = self.doors.next();
        let address = client.url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let (mut socket, _) =
            tungstenite::client(format!("ws://{address}/ws/auction?token={}", client.token?), stream).ok()?;
        let subscribe = json!({"type": "subscribe", "data": {"auctionId": auction, "ticker": false}});
        socket.send(Message::text(subscribe.to_string())).ok()?;

        // The last round that started, closed and settled, as far as this connection has been told.
        let (mut started, mut closed, mut settled) = (None, None, None);
        loop {
            let event: Value = match socket.read().ok()? {
                Message::Text(text) => serde_json::from_str(&text).unwrap(),
                Message::Close(frame) => {
                    assert_eq!(frame.map(|frame| u16::from(frame.code)), Some(1013));
                    return None;
                }
                _ => continue,
            };
            let (kind, state) = (event["type"].text(), &event["data"]["auction"]);
            let last = match kind {
                "round_started" => &mut started,
                "round_closed" => &mut closed,
                "round_settled" => &mut settled,
                "auction_update" if state["status"] == "cancelled" => return Some(()),
                "auction_update" if started.is_none() => {
                    let round = state["roundNumber"].number();
                    (started, closed) = (Some(round), Some(round - 1));
                    settled = closed.filter(|_| state["settling"] == false);
                    continue;
                }
                "error" => return None,
                _ => continue,
            };
            let round = event["data"]["roundNumber"].number();
            let before = last.replace(round);
            assert!(before.is_none_or(|before| round == before + 1), "{kind} of round {round} came after {before:?}");
            self.closes_seen.fetch_add((kind == "round_closed").into(), Relaxed);
        }
    }

    /// Keeps one cursor through whatever happens, until it has all that the ended auction gave.
    fn consume(&self) -> Vec<Value> {
        let (mut awards, mut path) = (Vec::new(), "/awards".to_owned());
        let mut is_done = || {
            let has_ended = self.has_ended.load(Relaxed);
            let reply = self.doors.next().try_send("GET", &path, &[], "");
            let Some(reply) = reply.ok().filter(|reply| !matches!(reply.status, 503 | 504)) else { return false };
            let page = reply.ok();
            awards.extend_from_slice(page["data"].items());
            path = format!("/awards?cursor={}", page["nextCursor"].text());
            has_ended && page["complete"] == true && page["data"].items().is_empty()
        };
        while !self.has_ended.load(Relaxed) {
            is_done();
            thread::sleep(POLL * 4);
        }
        until("the last award", is_done);
        awards
    }
}
