//! Raises: which bid one raises, how it ranks, and what it does to a reader of the leaderboard.

use super::*;

scenarios![
    a_paddle_names_the_bid_that_is_raised,
    a_raise_of_a_bid_that_has_won_is_no_second_bid,
    ties_go_to_the_first_to_enter_or_to_reach,
    only_an_amount_that_would_be_taken_is_offered,
    paging_during_bidding_shows_each_unchanged_bid_once,
];

fn a_paddle_names_the_bid_that_is_raised(site: &Site) {
    let [alice, bob] = ["alice", "bob"].map(|name| site.bidder(name, 100));
    let auction = site.long_auction(json!({"refundOutbid": true}));
    let raise = |body| alice.post(&format!("/auctions/{auction}/bids"), body);
    raise(json!({"amount": 10, "paddle": 1})).refused(409, "bid_closed");
    raise(json!({"amount": 10, "paddle": 0})).invalid("paddle");
    alice.bid(&auction, 10).ok();
    raise(json!({"amount": 20, "paddle": 2})).refused(409, "bid_closed");
    let named = json!({"amount": 20, "paddle": 1, "requestId": "raise"});
    assert_has(&raise(named.clone()).ok(), json!({"seq": 2, "paddle": 1}));
    let mut socket = alice.socket();
    socket.send("bid", json!({"auctionId": auction, "amount": 25, "paddle": 1}));
    socket.expect("bid_accepted", json!({"seq": 3, "paddle": 1}));

    bob.bid(&auction, 30).ok();
    raise(json!({"amount": 40, "paddle": 1})).refused(409, "bid_closed");
    socket.send("bid", json!({"auctionId": auction, "amount": 40, "paddle": 1, "requestId": "late"}));
    socket.expect("error", json!({"code": "bid_closed", "auctionId": auction, "requestId": "late"}));
    let results = site.batch(&auction, [json!({"userId": alice.user, "amount": 40, "paddle": 4})]);
    assert_eq!(results[0]["error"]["code"], "bid_closed", "it is bob's paddle");
    assert_has(&raise(named).ok(), json!({"seq": 2, "duplicate": true}));
    until("the refund", || site.wallet(&alice) == [100, 0, 0]);
    assert_has(&alice.bid(&auction, 40).ok(), json!({"paddle": 5}));
}

fn a_raise_of_a_bid_that_has_won_is_no_second_bid(site: &Site) {
    let alice = site.bidder("alice", 100);
    let rounds = [site.round_ms, HOUR_MS].map(|length| json!({"durationMs": length, "gifts": 1}));
    let auctions = [(1, "already_won"), (2, "bid_closed")].map(|(most_wins, code)| {
        let auction = site.admin.create_auction(json!({"rounds": rounds, "maxWinsPerUser": most_wins}));
        alice.bid(&auction, 10).ok();
        (auction, code)
    });
    for (auction, code) in auctions {
        site.await_round(&auction, 2);
        for amount in [12, 1000] {
            alice.post(&format!("/auctions/{auction}/bids"), json!({"amount": amount, "paddle": 1})).refused(409, code);
        }
    }
    assert_eq!(site.wallet(&alice), [80, 0, 20]);
}

fn ties_go_to_the_first_to_enter_or_to_reach(site: &Site) {
    let users = site.crowd(2, 1000);
    let [early, leader] = [&users[0], &users[1]];
    let unknown = json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "ties": "last"});
    site.admin.post("/auctions", unknown).invalid("ties");
    let auctions = [(json!({}), "first_to_enter", 1), (json!({"ties": "first_to_reach"}), "first_to_reach", 2)];
    at_once(auctions, |(terms, ties, paddle)| {
        let auction = site.short_auction(terms);
        for (user, amount) in [(early, 1), (leader, 100), (early, 100)] {
            site.admin.as_bidder(user).bid(&auction, amount).ok();
        }
        assert_eq!(site.await_finish(&auction)["ties"], ties);
        assert_has(&json!(site.winners(&auction)), json!([{"userId": users[paddle - 1], "paddle": paddle}]));
    });
}

fn only_an_amount_that_would_be_taken_is_offered(site: &Site) {
    let [alice, bob] = ["alice", "bob"].map(|name| site.bidder(name, 100));
    let auction = site.long_auction(json!({"maxBid": 50, "minRaise": 10, "refundOutbid": true}));
    alice.bid(&auction, 45).ok();
    assert_has(&site.bid_of(&auction, &alice), json!({"status": "active", "minAmount": null}));
    let problem = alice.bid(&auction, 50).refused(409, "bid_too_low");
    assert_eq!(problem.get("minAmount"), Some(&Value::Null));
    let offered = bob.bid(&auction, 45).refused(409, "bid_too_low");
    assert_eq!(offered["minAmount"], 46);
    assert_ne!(offered["detail"], problem["detail"]);

    bob.bid(&auction, 50).ok();
    let mut socket = alice.socket();
    socket.send("bid", json!({"auctionId": auction, "amount": 50}));
    assert_eq!(socket.expect("error", json!({"code": "bid_too_low"})).get("minAmount"), Some(&Value::Null));
}

/// Between pages, bids come in above the cursor, and the bid that it names moves to the top.
fn paging_during_bidding_shows_each_unchanged_bid_once(site: &Site) {
    let users = site.crowd(50, 10_000);
    for ties in ["first_to_enter", "first_to_reach"] {
        let (auction, (early, late)) = (site.long_auction(json!({"ties": ties})), users.split_at(30));
        site.batch(&auction, (0..).zip(early).map(|(index, user)| json!({"userId": user, "amount": 10 + index / 6})));
        let path = format!("/auctions/{auction}/leaderboard");
        let (before, mut read) = (site.admin.list(&path), Vec::new());
        let mut page = site.admin.get(&format!("{path}?limit=4")).ok();
        for newcomers in late.chunks(2) {
            read.extend_from_slice(page["data"].items());
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            let bidders = newcomers.iter().map(|user| json!(user)).chain([read.last().unwrap()["userId"].clone()]);
            site.batch(&auction, bidders.map(|user| json!({"userId": user, "amount": 1000})));
            page = site.admin.get(&format!("{path}?limit=4&cursor={cursor}")).ok();
        }
        assert_eq!(column(&read, "paddle"), column(&before, "paddle"));
        assert_eq!(read[29]["rank"], 30 + 7 * 2, "a rank is that of the moment");
    }
}
