//! A bid counts by when it was read, however long its way to the book takes.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::*;
use crate::support::*;

/// A bid is in time if it was read this long before the deadline.
const MARGIN_MS: u64 = 100;
/// When bids are sent, before the deadline.
const LEAD_MS: u64 = 150;
/// Late bids are sent this long after it, by when even a busy machine has told its routers.
const LATE_MS: u64 = 1000;
const CROWD: u16 = 40;

pub fn bids_in_time_compete_on_a_slow_store(rig: &mut Rig) {
    bids_in_time_compete(rig, 1500, |rig, is_on| rig.slow_store(if is_on { 200 } else { 0 }));
}

pub fn bids_in_time_compete_on_a_stalled_store(rig: &mut Rig) {
    bids_in_time_compete(rig, 4000, |rig, is_on| rig.slow_store(if is_on { 3000 } else { 0 }));
}

/// For longer than its lease.
pub fn bids_in_time_compete_with_a_node_frozen(rig: &mut Rig) {
    bids_in_time_compete(rig, 6000, |rig, is_on| {
        let cluster = rig.as_cluster().unwrap();
        cluster.nodes[0].process.signal(if is_on { Signal::STOP } else { Signal::CONT });
    });
}

pub fn late_bids_wait_for_the_next_round(rig: &mut Rig) {
    patiently(|slack| {
        let (in_time, late) = (rig.users(0..SHARDS), rig.users(0..SHARDS));
        let rounds = two_rounds(ROUND_MS * slack, in_time.len());
        let (auction, deadline) = rig.auction(json!({"rounds": rounds, "outageGraceMs": 0}));
        let mut socket = rig.admin().socket();
        rig.slow_store(STUCK_MS);
        let was_in_time = send_in_time(&mut socket, deadline, slack, in_time.iter().map(|it| bid(&auction, it, 10)));
        send_at(&mut socket, deadline + LATE_MS, late.iter().map(|user| bid(&auction, user, 1000)));
        rig.slow_store(0);
        was_in_time?;

        for verdict in verdicts(&mut socket, in_time.len() + late.len()) {
            assert_has(&verdict, json!({"roundNumber": if verdict["amount"] == 10 { 1 } else { 2 }}));
        }
        rig.admin().await_auction(&auction, json!({"roundNumber": 2, "settling": false, "activeBids": late.len()}));
        assert_eq!(sorted(rig.winners(&auction)), sorted(in_time));
        Some(())
    });
}

pub fn a_slow_bid_still_extends_the_round(rig: &mut Rig) {
    patiently(|slack| {
        let extension = json!({"top": 1, "windowMs": 60_000, "maxCount": 1});
        let terms = json!({"rounds": two_rounds(ROUND_MS * slack, 1), "outageGraceMs": 0, "extension": extension});
        let (auction, deadline) = rig.auction(terms);
        let (users, mut socket) = (rig.users([far_from(&auction); 2]), rig.admin().socket());
        socket.subscribe(&auction);
        rig.slow_store(STUCK_MS);
        let was_in_time = send_in_time(&mut socket, deadline, slack, [bid(&auction, &users[0], 10)]);
        send_at(&mut socket, deadline + LATE_MS, [bid(&auction, &users[1], 20)]);
        rig.slow_store(0);
        was_in_time?;

        socket.expect_ever("round_extended", json!({"reason": "bid", "roundEndTs": deadline + 60_000}));
        // The second bid is in time for the new deadline.
        assert_has(&json!(verdicts(&mut socket, 2)), json!([{"roundNumber": 1}, {"roundNumber": 1}]));
        Some(())
    });
}

/// At a round trip each they would take 40 s, and most would be answered `outcome_unknown`.
pub fn queued_raises_hold_no_close(rig: &mut Rig) {
    patiently(|slack| {
        let (auction, deadline) = rig.auction(json!({"rounds": two_rounds(ROUND_MS * slack, 2), "outageGraceMs": 0}));
        // Two in turn, so that neither's raises reach the wallets side by side.
        let (users, mut socket) = (rig.users([far_from(&auction); 2]), rig.admin().socket());
        socket.subscribe(&auction);
        rig.slow_store(200);
        let raises = (1..=100).flat_map(|amount| [0, 1].map(|index| bid(&auction, &users[index], amount)));
        let was_in_time = send_in_time(&mut socket, deadline, slack, raises);
        let verdicts = verdicts(&mut socket, 200);
        rig.slow_store(0);
        was_in_time?;

        verdicts.iter().for_each(|verdict| assert_has(verdict, json!({"roundNumber": 1, "code": null})));
        socket.expect_ever("round_closed", json!({"winners": [{"amount": 100}, {"amount": 100}]}));
        Some(())
    });
}

pub fn a_raise_that_meets_the_close_is_no_second_bid(rig: &mut Rig) {
    patiently(|slack| {
        // A winner on each shard, a winner who wants a second gift, and a loser.
        let (raisers, others) = (rig.users(0..SHARDS), rig.users(0..2));
        let (admin, rounds) = (rig.admin(), two_rounds(ROUND_MS * slack, raisers.len() + 1));
        let (auction, deadline) = rig.auction(json!({"rounds": rounds, "maxWinsPerUser": 2, "outageGraceMs": 0}));
        let (mut first, mut socket) = (admin.socket(), admin.socket());
        let winning = raisers.iter().chain(&others[..1]).map(|user| bid(&auction, user, 1000));
        send_at(&mut first, 0, winning.chain([bid(&auction, &others[1], 10)]));
        verdicts(&mut first, raisers.len() + 2);
        (now_ms() + MARGIN_MS < deadline).then_some(())?;

        rig.slow_store(STUCK_MS);
        let mut raises = Vec::from_iter(others.iter().chain(&raisers).map(|user| bid(&auction, user, 1200)));
        raises[0]["roundNumber"] = 2.into();
        send_at(&mut socket, deadline + LATE_MS, raises);
        rig.slow_store(0);

        let verdicts = verdicts(&mut socket, raisers.len() + 2);
        admin.await_auction(&auction, json!({"roundNumber": 2, "settling": false}));
        let check = |user: &str, verdict, [locked, spent]: [u64; 2]| {
            assert_has(verdicts.iter().find(|verdict| verdict["userId"] == user).unwrap(), verdict);
            assert_eq!(admin.wallet(user), [FUNDS - locked - spent, locked, spent]);
        };
        raisers.iter().for_each(|user| check(user, json!({"code": "bid_closed"}), [0, 1000]));
        check(&others[0], json!({"roundNumber": 2}), [1200, 1000]);
        check(&others[1], json!({"roundNumber": 2}), [1200, 0]);
        Some(())
    });
}

/// A crowd from every shard outbids an early bidder at the last moment, under a fault that outlasts the deadline by
/// `fault_ms`. One auction has the default settings. The other gives no time back, so only the wait can save it.
fn bids_in_time_compete(rig: &mut Rig, fault_ms: u64, set_fault: impl Fn(&mut Rig, bool)) {
    patiently(|slack| {
        let (admin, early) = (rig.admin(), rig.users([0]).remove(0));
        let (crowd, mut socket) = (rig.users((0..CROWD).map(|index| index % SHARDS)), admin.socket());
        let mut terms = json!({"totalGifts": CROWD, "totalRounds": 1, "roundDurationMs": ROUND_MS * slack});
        terms["startsAt"] = now_ms().into();
        let (usual, deadline) = rig.auction(terms.clone());
        terms["outageGraceMs"] = 0.into();
        let auctions = [usual, rig.auction(terms).0];
        auctions.iter().all(|auction| admin.as_bidder(&early).bid(auction, 10).status == 200).then_some(())?;

        sleep_until(deadline - 2 * LEAD_MS * slack);
        set_fault(rig, true);
        let bids = auctions.iter().flat_map(|auction| crowd.iter().map(|user| bid(auction, user, 1000)));
        let was_in_time = send_in_time(&mut socket, deadline, slack, bids);
        sleep_until(deadline + fault_ms);
        set_fault(rig, false);
        let verdicts = verdicts(&mut socket, 2 * crowd.len());
        rig.as_cluster().inspect(|cluster| cluster.await_balance());
        was_in_time.filter(|()| verdicts.iter().all(|verdict| verdict["code"] != "unavailable"))?;

        for auction in &auctions {
            admin.await_auction(auction, json!({"status": "finished"}));
            assert_eq!(sorted(rig.winners(auction)), sorted(crowd.clone()), "{}", admin.auction(auction));
        }
        assert_eq!(admin.wallet(&early), [FUNDS, 0, 0]);
        Some(())
    });
}

/// Sends the bids just before the deadline. `None` unless the server has surely read them in time.
fn send_in_time(socket: &mut Socket, deadline: u64, slack: u64, bids: impl IntoIterator<Item = Value>) -> Option<()> {
    send_at(socket, deadline - LEAD_MS * slack, bids);
    (now_ms() + MARGIN_MS <= deadline).then_some(())
}

/// Returns once the server has read them.
fn send_at(socket: &mut Socket, time_ms: u64, bids: impl IntoIterator<Item = Value>) {
    let messages = Vec::from_iter(bids.into_iter().map(|bid| json!({"type": "bid", "data": bid}).to_string()));
    sleep_until(time_ms);
    messages.into_iter().for_each(|text| socket.inner.write(text.into()).unwrap());
    socket.ping();
}

/// A shard that is not the auction's.
fn far_from(auction: &str) -> u16 {
    (shard_of(auction, SHARDS) + 1) % SHARDS
}

fn sorted(mut users: Vec<String>) -> Vec<String> {
    users.sort();
    users
}
