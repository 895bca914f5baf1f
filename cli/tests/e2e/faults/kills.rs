//! `kill -9` on `outcry serve`.

use std::slice;

use serde_json::{Value, json};

use super::load::{self, Failures, Load};
use crate::support::*;

const FUNDS: u64 = 100;
const GIFTS: usize = 50;
/// A dozen slices of refunds.
const BIDDERS: usize = 12_000;
const BATCH: usize = 1000;
/// A busy machine can let the refunds finish before the kill.
const ATTEMPTS: usize = 5;

#[test]
fn kills_during_bidding_lose_nothing() {
    let mut serve = Serve::start(&[]);
    let load = Load::start(slice::from_ref(&serve.server), Failures::Retried);
    for _ in 0..3 {
        kill_and_restart(&mut serve, &load);
    }
    load.check();
    serve.server.process.kill();
    serve.audit().ok();
}

#[test]
fn a_kill_after_snapshots_loses_nothing() {
    let mut serve = Serve::start(&["--snapshot-facts", "10"]);
    let load = Load::start(slice::from_ref(&serve.server), Failures::Retried);
    // A snapshot is due once facts far outnumber rows. A bid that is refused after its lock adds only facts.
    let item = |index| json!({"userId": load::early_bidder(index), "amount": 1});
    let (admin, refused) = (serve.admin(), json!({"items": Vec::from_iter((0..BATCH).map(item))}));
    let auction = admin.create_auction(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "minBid": 2}));
    until("a snapshot of every shard", || {
        admin.post(&format!("/auctions/{auction}/bids/batch"), refused.clone()).ok();
        let logs = serve.server.process.logs();
        (0..3).all(|shard| logs.iter().any(|line| has(line, &json!({"msg": "took a snapshot", "shard": shard}))))
    });
    kill_and_restart(&mut serve, &load);
    assert!(!serve.server.process.stderr().contains("snapshot cannot be used"));
    load.check();
    serve.server.process.kill();
    serve.audit().ok();
}

#[test]
fn a_kill_halfway_through_refunds_gives_each_loser_one() {
    let (mut serve, auction, bids) = (0..ATTEMPTS).find_map(|_| kill_during_refunds()).expect("a kill in mid-refund");
    serve.restart();
    let admin = serve.admin();
    admin.await_auction(&auction, json!({"status": "finished"}));

    let winners = (1..).zip(&bids[..GIFTS]).map(|(serial, bid)| json!({"serial": serial, "userId": bid["userId"]}));
    assert_has(&json!(admin.list(&format!("/auctions/{auction}/winners"))), winners.collect());

    // A repeated deposit shows the wallet, whose version counts its ledger entries.
    let wallets = Vec::from_iter(batches(&admin, "/deposits/batch").flatten());
    for (place, bid) in bids.iter().enumerate() {
        let user: usize = bid["userId"].text().parse().unwrap();
        let (ending, spent) = if place < GIFTS { ("CAPTURE", FUNDS) } else { ("REFUND", 0) };
        assert_has(
            &wallets[user],
            json!({"duplicate": true, "version": 3, "available": FUNDS - spent, "spent": spent}),
        );
        if place % BATCH == 0 {
            let entries = ["DEPOSIT", "LOCK", ending].map(|kind| json!({"type": kind, "amount": FUNDS}));
            assert_has(&json!(admin.list(&format!("/users/{user}/ledger"))), json!(entries));
        }
    }
    serve.server.process.kill();
    assert_eq!(locked_in(&serve.audit().ok()), 0);
}

fn kill_and_restart(serve: &mut Serve, load: &Load) {
    serve.server.process.kill();
    serve.audit().ok();
    serve.restart();
    load.doors.set(slice::from_ref(&serve.server));
    load.await_progress();
}

/// The killed server, its auction and the bids, best first, if its journals show some losers refunded and some not.
fn kill_during_refunds() -> Option<(Serve, String, Vec<Value>)> {
    let mut serve = Serve::start(&[]);
    let (admin, started) = (serve.admin(), now_ms());
    batches(&admin, "/deposits/batch").for_each(drop);
    let terms = json!({"totalGifts": GIFTS, "totalRounds": 1, "roundDurationMs": 1000 + 3 * (now_ms() - started)});
    let auction = admin.create_auction(terms);
    let deadline = admin.auction(&auction)["roundEndTs"].as_u64()?;
    let mut bids = Vec::from_iter(batches(&admin, &format!("/auctions/{auction}/bids/batch")).flatten());
    bids.sort_by_key(|bid| bid["paddle"].as_u64());
    // The first are those that missed the round, if any did.
    bids[0]["paddle"].as_u64()?;

    let losers_money = (BIDDERS - GIFTS) as u64 * FUNDS;
    sleep_until(deadline);
    let give_up = now_ms() + PATIENCE.as_millis() as u64;
    while admin.get("/totals").ok()["available"] == "0" {
        assert!(now_ms() < give_up, "no refund came");
    }
    serve.server.process.kill();
    (1..losers_money).contains(&locked_in(&serve.audit().ok())).then_some((serve, auction, bids))
}

/// Sends all of each bidder's money to `path`, and gives the answers of each batch.
fn batches(admin: &Client, path: &str) -> impl Iterator<Item = Vec<Value>> {
    (0..BIDDERS).step_by(BATCH).map(move |first| {
        let item = |user| format!(r#"{{"userId":{user},"amount":{FUNDS},"requestId":"all"}}"#);
        let body = format!(r#"{{"items":[{}]}}"#, Vec::from_iter((first..first + BATCH).map(item)).join(","));
        serde_json::from_value(admin.send("POST", path, &[], &body).ok()["results"].take()).unwrap()
    })
}

fn locked_in(audit: &str) -> u64 {
    audit.split_once(" locked and ").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
}
