//! Bids within a round: ranking, raises, refusals, repeats and batches.

use super::*;

scenarios![
    a_raise_keeps_its_paddle_and_locks_the_difference,
    the_largest_amounts_rank_exactly,
    the_price_to_win_follows_the_book,
    refusals_come_in_their_order,
    a_single_bid_is_final_but_a_refused_one_does_not_count,
    a_repeat_gets_the_first_answer,
    a_bad_bid_in_a_batch_fails_alone,
    the_dashboard_has_all_that_a_page_needs,
];

fn a_raise_keeps_its_paddle_and_locks_the_difference(site: &Site) {
    let (zed, amy, auction) = (site.bidder("zed", 150), site.bidder("amy", 150), site.long_auction(json!({})));
    zed.get(&format!("/auctions/{auction}/bids/{}", zed.user)).refused(404, "bid_not_found");
    let expected = json!({
        "auctionId": auction, "userId": zed.user, "amount": 100, "seq": 1, "paddle": 1, "roundNumber": 1, "duplicate": false,
    });
    assert_eq!(zed.bid(&auction, 100).ok(), expected);
    assert_eq!(site.wallet(&zed), [50, 100, 0]);
    assert_has(&amy.bid(&auction, 150).ok(), json!({"seq": 2, "paddle": 2}));
    let before = site.bid_of(&auction, &zed);
    assert_has(&before, json!({"status": "active", "rank": 2, "minAmount": 101, "roundNumber": 1, "serial": null}));

    for amount in [99, 100] {
        assert_eq!(zed.bid(&auction, amount).refused(409, "bid_too_low")["minAmount"], 101);
    }
    zed.bid(&auction, 151).refused(409, "insufficient_balance");
    assert_has(&zed.bid(&auction, 150).ok(), json!({"amount": 150, "seq": 3, "paddle": 1}));
    assert_eq!(site.wallet(&zed), [0, 150, 0]);

    // On a tie the lower paddle leads, though it got there later.
    let after = site.bid_of(&auction, &zed);
    assert_has(&after, json!({"rank": 1, "amount": 150, "createdAt": before["createdAt"]}));
    assert!(after["version"].number() > before["version"].number());
    assert_has(&site.admin.auction(&auction), json!({"activeBids": 2, "acceptedBids": 3}));
    assert!(site.statement(&zed.user).ends_with("LOCK 50"));
}

fn the_largest_amounts_rank_exactly(site: &Site) {
    let (alice, bob) = (site.bidder("alice", MAX_AMOUNT), site.bidder("bob", MAX_AMOUNT));
    let auction = site.long_auction(json!({}));
    alice.bid(&auction, MAX_AMOUNT - 1).ok();
    bob.bid(&auction, MAX_AMOUNT).ok();
    alice.bid(&auction, MAX_AMOUNT + 1).invalid("amount");
    let board = alice.list(&format!("/auctions/{auction}/leaderboard"));
    assert_has(&json!(board), json!([{"paddle": 2, "amount": MAX_AMOUNT}, {"paddle": 1, "amount": MAX_AMOUNT - 1}]));
    assert_eq!(site.admin.auction(&auction)["priceToWin"], Value::Null);
}

fn the_price_to_win_follows_the_book(site: &Site) {
    let auction = site.long_auction(json!({"totalGifts": 4, "totalRounds": 2, "minBid": 10, "maxBid": 50}));
    let steps = [(20, json!(10)), (30, json!(21)), (15, json!(21)), (50, json!(31)), (50, Value::Null)];
    for (user, (amount, price)) in site.crowd(steps.len(), 100).iter().zip(steps) {
        site.admin.as_bidder(user).bid(&auction, amount).ok();
        assert_eq!(site.admin.auction(&auction)["priceToWin"], price);
    }
}

/// Each bid here has every fault that comes later in the order too.
fn refusals_come_in_their_order(site: &Site) {
    let (poor, rich) = (site.bidder("poor", 5), site.bidder("rich", 1000));
    let limits = json!({"minBid": 10, "maxBid": 100});
    let open = site.long_auction(limits.clone());
    let scheduled = site.long_auction(with(limits, json!({"startsAt": now_ms() + HOUR_MS})));
    for (bidder, funds) in [(&poor, 5), (&rich, 1000)] {
        let bid = |auction: &str, amount, round| {
            bidder.post(&format!("/auctions/{auction}/bids"), json!({"amount": amount, "roundNumber": round}))
        };
        bid(UNKNOWN_ID, 0, 2).invalid("amount");
        assert_eq!(bid(UNKNOWN_ID, 9, 2).refused(404, "auction_not_found")["detail"], "Auction not found");
        assert_eq!(bid(&scheduled, 9, 2).refused(409, "auction_not_active")["detail"], "Auction is not active");
        assert_eq!(bid(&open, 9, 2).refused(409, "round_not_open")["detail"], "Round is not accepting bids");
        assert_eq!(bid(&open, 9, 1).refused(409, "bid_too_low")["minAmount"], 10);
        assert_eq!(bid(&open, 101, 1).refused(409, "bid_too_high")["maxAmount"], 100);
        assert_eq!(site.wallet(bidder), [funds, 0, 0]);
    }
    assert_eq!(poor.bid(&open, 10).refused(409, "insufficient_balance")["detail"], "Insufficient available balance");
    site.bidder("stranger", 0).bid(&open, 10).refused(409, "insufficient_balance");
    assert_has(&site.admin.auction(&open), json!({"activeBids": 0, "acceptedBids": 0}));
    assert_has(&rich.bid(&open, 100).ok(), json!({"seq": 1}));
}

fn a_single_bid_is_final_but_a_refused_one_does_not_count(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 100), site.long_auction(json!({"mode": "single_bid", "minBid": 10})));
    alice.bid(&auction, 9).refused(409, "bid_too_low");
    alice.bid(&auction, 101).refused(409, "insufficient_balance");
    alice.bid(&auction, 50).ok();
    for amount in [9, 50, 60, 5000] {
        assert_eq!(alice.bid(&auction, amount).refused(409, "already_bid")["detail"], "User has already placed a bid");
    }
    alice
        .post(&format!("/auctions/{auction}/bids"), json!({"amount": 60, "roundNumber": 2}))
        .refused(409, "round_not_open");
    assert_eq!(site.wallet(&alice), [50, 50, 0]);
}

fn a_repeat_gets_the_first_answer(site: &Site) {
    let (alice, bob, auction) = (site.bidder("alice", 100), site.bidder("bob", 0), site.long_auction(json!({})));
    let path = format!("/auctions/{auction}/bids");
    let bid = |bidder: &Client, amount| bidder.post(&path, json!({"amount": amount, "requestId": "one"}));
    let first = bid(&alice, 10).ok();
    assert_has(&first, json!({"requestId": "one", "duplicate": false}));
    let again = with(first, json!({"duplicate": true}));
    assert_eq!(alice.send("POST", &path, &[("Idempotency-Key", "one")], r#"{"amount": 10}"#).ok(), again);
    bid(&alice, 11).refused(422, "idempotency_conflict");
    alice.bid(&auction, 100).ok();
    assert_eq!(bid(&alice, 10).ok(), again);

    // The id belongs to one user and one auction, and a refusal does not use it up.
    bid(&bob, 10).refused(409, "insufficient_balance");
    site.admin.deposit(&bob.user, 50);
    assert_has(&bid(&bob, 20).ok(), json!({"duplicate": false}));
    let elsewhere = format!("/auctions/{}/bids", site.long_auction(json!({})));
    assert_has(&bob.post(&elsewhere, json!({"amount": 30, "requestId": "one"})).ok(), json!({"duplicate": false}));

    site.cancel(&auction);
    assert_eq!(bid(&alice.at(&site.feed_url), 10).ok(), again);
    bid(&alice, 11).refused(422, "idempotency_conflict");
    assert_eq!(site.statement(&alice.user), "DEPOSIT 100, LOCK 10, LOCK 90, REFUND 100");
}

fn a_bad_bid_in_a_batch_fails_alone(site: &Site) {
    let (users, auction) = (site.crowd(2, 100), site.long_auction(json!({})));
    let items = json!([
        {"userId": users[0], "amount": 10, "requestId": "a"},
        {"userId": users[0], "amount": 20},
        {"userId": users[0], "amount": 10, "requestId": "a"},
        {"userId": users[0], "amount": 15},
        {"userId": users[1], "amount": 101},
        {"userId": users[1], "amount": "ten"},
        {"userId": users[1], "amount": 5, "round": 1},
        {"amount": 5},
        null,
        {"userId": users[1], "amount": 5},
    ]);
    let invalid = json!({"error": {"code": "invalid_request"}});
    let expected = json!([
        {"userId": users[0], "amount": 10, "requestId": "a", "duplicate": false},
        {"amount": 20},
        {"amount": 10, "duplicate": true},
        {"error": {"code": "bid_too_low", "minAmount": 21}},
        {"error": {"code": "insufficient_balance", "message": "Insufficient available balance"}},
        invalid, invalid, invalid, invalid,
        {"userId": users[1], "amount": 5},
    ]);
    assert_has(&json!(site.batch(&auction, items.items().to_vec())), expected);
    assert_eq!([site.admin.wallet(&users[0]), site.admin.wallet(&users[1])], [[80, 20, 0], [95, 5, 0]]);
}

fn the_dashboard_has_all_that_a_page_needs(site: &Site) {
    let (alice, users, auction) = (site.bidder("alice", 100), site.crowd(15, 100), site.long_auction(json!({})));
    let read = || alice.get(&format!("/auctions/{auction}/dashboard")).ok();
    assert_has(&read(), json!({"auction": {"id": auction}, "top": [], "myBid": null, "wallet": {"available": 100}}));
    site.batch(&auction, users.iter().map(|user| json!({"userId": user, "amount": 50})));
    alice.bid(&auction, 40).ok();

    let (before, dashboard, after) = (now_ms(), read(), now_ms());
    assert_eq!(dashboard["auction"], site.admin.auction(&auction));
    assert_has(&dashboard, json!({"myBid": {"rank": 16, "amount": 40}, "wallet": {"available": 60, "locked": 40}}));
    assert_eq!(column(dashboard["top"].items(), "rank"), (1..=10).collect::<Value>());
    assert!((before - 1000..=after + 1000).contains(&dashboard["serverTime"].number()));
}
