//! The options that together give Telegram's auctions.

use super::*;

scenarios![
    an_auction_waits_for_its_start,
    a_start_over_a_day_ago_is_refused_unless_it_is_a_repeat,
    a_raise_has_a_least_step,
    each_round_follows_its_own_plan,
    only_a_change_at_the_top_extends_the_round,
    a_bid_before_the_window_extends_nothing,
    a_bid_that_cannot_win_is_refunded_at_once,
    a_winner_under_the_cap_bids_again,
];

fn an_auction_waits_for_its_start(site: &Site) {
    let alice = site.bidder("alice", 100);
    let written = site.long_auction(json!({"startsAt": "2100-01-01T03:00:00.250+03:00"}));
    assert_eq!(alice.auction(&written)["startsAt"], 4_102_444_800_250_u64);

    let start = now_ms() + site.round_ms;
    let auction = site.long_auction(json!({"startsAt": start}));
    let mut socket = site.watch(&alice, &auction);
    assert_has(&socket.seen[0]["data"]["auction"], json!({"status": "scheduled", "priceToWin": null}));
    alice.bid(&auction, 10).refused(409, "auction_not_active");
    let started = socket.expect("round_started", json!({"roundNumber": 1, "gifts": 1}));
    assert!(now_ms() >= start && started["roundEndTs"].number() >= start + HOUR_MS);
    socket.expect_ever("auction_update", json!({"auction": {"status": "active"}}));
    alice.bid(&auction, 10).ok();
}

fn a_start_over_a_day_ago_is_refused_unless_it_is_a_repeat(site: &Site) {
    let terms = |start| json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "startsAt": start});
    for start in [now_ms() - 25 * HOUR_MS, now_ms() / 1000] {
        site.admin.post("/auctions", terms(start)).invalid("startsAt");
    }
    let start = now_ms() - 24 * HOUR_MS + site.round_ms;
    let request = with(terms(start), json!({"requestId": site.name("yesterday")}));
    let first = site.admin.post("/auctions", request.clone()).created();
    sleep_until(start + 24 * HOUR_MS + 500);
    site.admin.post("/auctions", terms(start)).invalid("startsAt");
    assert_has(&site.admin.post("/auctions", request).body, json!({"id": first["id"], "status": "active"}));
}

fn a_raise_has_a_least_step(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 100), site.long_auction(json!({"minRaise": 10, "maxBid": 35})));
    alice.bid(&auction, 5).ok();
    assert_eq!(site.bid_of(&auction, &alice)["minAmount"], 15);
    assert_eq!(alice.bid(&auction, 14).refused(409, "bid_too_low")["minAmount"], 15);
    alice.bid(&auction, 15).ok();
    alice.bid(&auction, 36).refused(409, "bid_too_high");
    alice.bid(&auction, 35).ok();
    assert_eq!(site.wallet(&alice), [65, 35, 0]);
}

fn each_round_follows_its_own_plan(site: &Site) {
    let users = site.crowd(5, 100);
    let rounds = json!([
        {"durationMs": site.round_ms, "gifts": 2}, {"durationMs": 1000, "gifts": 1}, {"durationMs": HOUR_MS, "gifts": 3},
    ]);
    let created = site.admin.post("/auctions", json!({"rounds": rounds})).created();
    assert_has(&created, json!({"rounds": rounds, "totalGifts": 6, "totalRounds": 3, "giftsThisRound": 2}));
    let auction = created["id"].text();
    site.batch(auction, (1..).zip(&users).map(|(amount, user)| json!({"userId": user, "amount": amount})));

    let last = site.await_round(auction, 3);
    assert_has(&last, json!({"giftsThisRound": 3, "activeBids": 2, "priceToWin": 1}));
    assert_eq!(last["roundEndTs"].number() - last["roundStartTs"].number(), HOUR_MS);
    let winners = site.winners(auction);
    assert_eq!([column(&winners, "amount"), column(&winners, "roundNumber")], [json!([5, 4, 3]), json!([1, 1, 2])]);
}

/// The window is so long that the round stays inside it for the first extensions.
fn only_a_change_at_the_top_extends_the_round(site: &Site) {
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| site.bidder(name, 100));
    let window_ms = site.round_ms;
    let auction = site.short_auction(json!({"extension": {"top": 1, "windowMs": window_ms, "maxCount": 2}}));
    let deadline = || site.admin.auction(&auction)["roundEndTs"].number();
    let (first, mut socket) = (deadline(), site.watch(&carol, &auction));
    alice.bid(&auction, 10).ok();
    assert_eq!(deadline(), first + window_ms);
    socket.expect("round_extended", json!({"auctionId": auction, "roundNumber": 1, "roundEndTs": first + window_ms}));

    sleep_until(first + 50);
    let bids = [(&carol, 101), (&alice, 9), (&bob, 10), (&alice, 20)];
    assert_eq!(at_once(bids, |(bidder, amount)| bidder.bid(&auction, amount).status), [409, 409, 200, 200]);
    assert_eq!(
        deadline(),
        first + window_ms,
        "refusals, a bid below the top and the leader's own raise change nothing"
    );
    bob.bid(&auction, 30).ok();
    assert_eq!(deadline(), first + 2 * window_ms);

    sleep_until(first + window_ms + 50);
    carol.bid(&auction, 40).ok();
    assert_eq!(deadline(), first + 2 * window_ms, "the extensions are used up");
    socket.expect("round_closed", json!({"winners": [{"amount": 40}]}));
    assert_eq!(socket.all("round_extended").len(), 2);
}

fn a_bid_before_the_window_extends_nothing(site: &Site) {
    let auction = site.long_auction(json!({"extension": {"top": 3, "windowMs": 30_000, "maxCount": 5}}));
    let deadline = site.admin.auction(&auction)["roundEndTs"].clone();
    site.bidder("alice", 100).bid(&auction, 10).ok();
    assert_eq!(site.admin.auction(&auction)["roundEndTs"], deadline);
}

fn a_bid_that_cannot_win_is_refunded_at_once(site: &Site) {
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| site.bidder(name, 100));
    let auction = site.long_auction(json!({"totalGifts": 2, "totalRounds": 2, "refundOutbid": true}));
    let mut socket = site.watch(&alice, &auction);
    alice.bid(&auction, 10).ok();
    bob.bid(&auction, 20).ok();
    assert_has(&site.bid_of(&auction, &alice), json!({"status": "active", "rank": 2}));
    assert_eq!(carol.bid(&auction, 10).refused(409, "bid_too_low")["minAmount"], 11);

    carol.bid(&auction, 11).ok();
    socket.expect("position_update", json!({"status": "refunded", "winning": false, "paddle": 1}));
    until("the refund", || site.wallet(&alice) == [100, 0, 0]);
    assert_has(&alice.bid(&auction, 100).ok(), json!({"seq": 4, "paddle": 4}));
    assert_has(&site.admin.auction(&auction), json!({"activeBids": 2, "priceToWin": 101}));
    assert_eq!(site.statement(&alice.user), "DEPOSIT 100, LOCK 10, REFUND 10, LOCK 100");
    let mut bids = alice.list(&format!("/users/{}/bids", alice.user));
    bids.sort_by_key(|bid| bid["paddle"].number());
    assert_has(&json!(bids), json!([{"paddle": 1, "status": "refunded"}, {"paddle": 4, "status": "active"}]));
}

fn a_winner_under_the_cap_bids_again(site: &Site) {
    let alice = site.bidder("alice", 100);
    let auction = site.short_auction(json!({"totalGifts": 3, "totalRounds": 3, "maxWinsPerUser": 2}));
    alice.bid(&auction, 50).ok();
    site.await_round(&auction, 2);
    assert_has(&alice.bid(&auction, 20).ok(), json!({"paddle": 2, "roundNumber": 2}));
    site.await_round(&auction, 3);
    alice.bid(&auction, 5).refused(409, "already_won");
    assert_eq!(site.wallet(&alice), [30, 0, 70]);
    assert_has(&site.bid_of(&auction, &alice), json!({"status": "won", "serial": 2, "paddle": 2}));
}
