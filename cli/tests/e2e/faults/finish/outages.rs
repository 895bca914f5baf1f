//! An outage gives the time back, and a close waits for no process that is gone.

use rustix::process::Signal;
use serde_json::json;

use super::rig::*;
use crate::support::*;

/// Outlasts any test, so that what follows an outage cannot miss the round.
const GRACE_MS: u64 = 600_000;
/// How far a server's clock may be from the test's.
const SKEW_MS: u64 = 50;
const CUT_OFF: &str = "outcry_silent_routers_total";

pub fn a_freeze_gives_the_time_back(rig: &mut Rig) {
    patiently(|slack| {
        let round_ms = ROUND_MS * slack;
        let (admin, users) = (rig.admin(), rig.users((0..=SHARDS).map(|index| index % SHARDS)));
        let (crowd, leader) = (&users[1..], &users[0]);
        let (auction, deadline) =
            rig.auction(json!({"totalGifts": SHARDS, "totalRounds": 1, "roundDurationMs": 2 * round_ms}));
        (admin.as_bidder(leader).bid(&auction, 10).status == 200).then_some(())?;
        let mut socket = admin.socket();
        socket.subscribe(&auction);

        sleep_until(deadline - 1500);
        rig.signal_all(Signal::STOP);
        let was_open = now_ms() + SKEW_MS < deadline;
        crowd.iter().for_each(|user| socket.send("bid", bid(&auction, user, 1000)));
        sleep_until(deadline + 500);
        let thawed_at = now_ms();
        rig.signal_all(Signal::CONT);
        was_open.then_some(())?;

        verdicts(&mut socket, crowd.len()).iter().for_each(|verdict| assert_has(verdict, json!({"roundNumber": 1})));
        let extended = socket.expect_ever("round_extended", json!({"roundNumber": 1, "reason": "outage"}));
        assert!(extended["roundEndTs"].number() + SKEW_MS >= thawed_at + 2 * round_ms, "{extended}");
        admin.await_auction(&auction, json!({"status": "finished"}));
        assert_eq!(admin.wallet(leader), [FUNDS, 0, 0]);
        crowd.iter().for_each(|user| assert_eq!(admin.wallet(user), [FUNDS - 1000, 0, 1000]));
        Some(())
    });
}

pub fn a_crash_gives_the_time_back(rig: &mut Rig) {
    patiently(|slack| {
        let round_ms = ROUND_MS * slack;
        let (admin, users) = (rig.admin(), rig.users(0..2));
        let [usual, patient, strict, distant] =
            [(round_ms, None), (round_ms, Some(GRACE_MS)), (round_ms, Some(0)), (HOUR_MS, None)].map(
                |(length, grace)| {
                    let (auction, deadline) =
                        rig.auction(json!({"rounds": two_rounds(length, 1), "outageGraceMs": grace}));
                    admin.as_bidder(&users[0]).bid(&auction, 10).ok();
                    (auction, deadline)
                },
            );
        let serve = rig.as_serve().unwrap();
        serve.server.process.kill();
        let was_open = now_ms() + SKEW_MS < usual.1;
        sleep_until(strict.1 + 200);
        let restarted_at = now_ms();
        serve.restart();
        was_open.then_some(())?;

        let admin = serve.admin();
        assert_has(&admin.as_bidder(&users[1]).bid(&patient.0, 20).ok(), json!({"roundNumber": 1}));
        let deadline = admin.auction(&patient.0)["roundEndTs"].number();
        assert!((restarted_at..=now_ms() + SKEW_MS).contains(&(deadline - GRACE_MS)));
        let logs = serve.server.process.logs();
        assert!(logs.iter().any(|line| has(line, &json!({"auctionId": patient.0, "reason": "outage"}))), "{logs:?}");
        assert_has(&admin.auction(&distant.0), json!({"roundEndTs": distant.1, "outageGraceMs": 30_000}));

        let ended_at = |auction: &str| {
            admin.await_auction(auction, json!({"roundNumber": 2}));
            admin.list(&format!("/auctions/{auction}/rounds"))[0]["endedAt"].number()
        };
        assert_eq!(ended_at(&strict.0), strict.1);
        assert!(ended_at(&usual.0) >= restarted_at + round_ms);
        Some(())
    });
}

/// The stuck shard holds no bid for these auctions, but their own shards cannot know that.
pub fn no_round_closes_while_a_shard_is_stuck(rig: &mut Rig) {
    patiently(|slack| {
        let round_ms = ROUND_MS * slack;
        let (admin, terms) = (rig.admin(), json!({"rounds": two_rounds(round_ms, 1), "outageGraceMs": 0}));
        let [(kept, deadline), (cancelled, last_deadline)] = [(); 2].map(|()| rig.auction(terms.clone()));
        let stuck = (0..).find(|&shard| [&kept, &cancelled].iter().all(|id| shard_of(id, SHARDS) != shard)).unwrap();
        let (user, mut socket) = (rig.users([stuck]).remove(0), admin.socket());
        let (elsewhere, _) = rig.auction(json!({"rounds": two_rounds(HOUR_MS, 1)}));
        rig.machine.slow_syncs([(stuck, STUCK_MS)]);
        socket.send("bid", bid(&elsewhere, &user, 10));
        socket.ping();
        if now_ms() + 2 * SKEW_MS >= deadline {
            rig.slow_store(0);
            return None;
        }

        sleep_until(last_deadline);
        until("the alert's metric", || rig.metric("outcry_round_overdue_seconds") > 1.0);
        for auction in [&kept, &cancelled] {
            assert_has(&admin.auction(auction), json!({"status": "active", "roundNumber": 1}));
        }
        admin.post(&format!("/auctions/{cancelled}/cancel"), json!({})).ok();
        let bidder = admin.as_bidder(&users_on(shard_of(&kept, SHARDS), SHARDS, "late").next().unwrap());
        bidder.bid(&cancelled, 10).refused(409, "auction_not_active");

        rig.slow_store(0);
        admin.await_auction(&kept, json!({"roundNumber": 2}));
        admin.await_auction(&cancelled, json!({"status": "cancelled"}));
        until("the alert to end", || rig.metric("outcry_round_overdue_seconds") == 0.0);
        Some(())
    });
}

pub fn a_frozen_router_is_cut_off(rig: &mut Rig) {
    let (admin, user, cut_off) = (rig.admin(), rig.users([0]).remove(0), rig.metric(CUT_OFF));
    rig.as_cluster().unwrap().routers[1].process.signal(Signal::STOP);
    let [(strict, _), (patient, _)] =
        [0, GRACE_MS].map(|grace| rig.auction(json!({"rounds": two_rounds(1000, 1), "outageGraceMs": grace})));
    admin.await_auction(&strict, json!({"roundNumber": 2}));
    until("the time to be given back", || admin.auction(&patient)["roundEndTs"].number() > now_ms() + GRACE_MS / 2);

    let router = &mut rig.as_cluster().unwrap().routers[1];
    router.process.signal(Signal::CONT);
    let path = format!("/auctions/{patient}/bids");
    let send = || router.admin().post(&path, json!({"userId": user, "amount": 10, "requestId": "thawed"}));
    let accepted = eventually("the router to serve again", || Some(send()).filter(|reply| reply.status < 500));
    assert_has(&accepted.ok(), json!({"roundNumber": 1}));
    assert!(rig.metric(CUT_OFF) > cut_off);
}

pub fn a_drained_router_is_not_waited_for(rig: &mut Rig) {
    rig.as_cluster().unwrap().await_balance();
    let (admin, cut_off) = (rig.admin(), rig.metric(CUT_OFF));
    // Between them they have a deadline every quarter of a second, so one falls just after the router has gone.
    let start = now_ms();
    let auctions = [0, 250, 500, 750].map(|offset| {
        let terms = json!({"totalGifts": 100, "totalRounds": 100, "roundDurationMs": 1000, "startsAt": start + offset});
        admin.create_auction(terms)
    });
    sleep_until(start + 1000);
    rig.as_cluster().unwrap().routers.remove(1).process.stop();
    for (auction, round) in auctions.map(|id| (id.clone(), admin.auction(&id)["roundNumber"].number())) {
        until("a round to close", || admin.auction(&auction)["roundNumber"].number() > round);
        admin.post(&format!("/auctions/{auction}/cancel"), json!({})).ok();
    }
    assert_eq!(rig.metric(CUT_OFF), cut_off);
}
