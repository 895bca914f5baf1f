//! The events of the WebSocket.

use super::*;

scenarios![
    a_subscriber_gets_the_present_state_and_then_ticks,
    round_events_come_once_and_in_order,
    a_single_bid_round_opens_after_the_last_has_settled,
    a_bidder_learns_of_their_place_and_wallet,
    the_ticker_can_be_turned_off_and_so_can_the_feed,
    a_subscriber_chooses_the_places_and_the_ladder,
    a_deep_rank_is_an_estimate_and_one_in_the_top_is_exact,
    the_list_of_auctions_is_followed,
    a_silent_feed_has_a_heartbeat,
];

/// The round and auction events so far, in short.
fn story(socket: &Socket) -> Vec<String> {
    let tell = |event: &Value| match event["type"].text() {
        "auction_update" => Some(event["data"]["auction"]["status"].text().to_owned()),
        "auction_finished" => Some("auction_finished".into()),
        kind => kind.starts_with("round_").then(|| format!("{kind} {}", event["data"]["roundNumber"])),
    };
    socket.seen.iter().filter_map(tell).collect()
}

/// Asserts that each of these was told exactly once, and in this order.
#[track_caller]
fn assert_order(story: &[String], steps: &[&str]) {
    let told: Vec<_> = story.iter().filter(|step| steps.contains(&step.as_str())).collect();
    assert_eq!(told, steps, "{story:?}");
}

fn a_subscriber_gets_the_present_state_and_then_ticks(site: &Site) {
    let (alice, users, auction) = (site.bidder("alice", 100), site.crowd(30, 100), site.long_auction(json!({})));
    alice.bid(&auction, 5).ok();
    let mut socket = site.socket(&site.bidder("watcher", 0));
    socket.send("subscribe", json!({"auctionId": auction.to_uppercase()}));
    let state = [(); 2].map(|()| socket.next().unwrap());
    let expected = json!([
        {"type": "auction_update", "data": {"auctionId": auction, "auction": site.admin.auction(&auction)}},
        {"type": "bid_update", "data": {
            "auctionId": auction, "top": [{"rank": 1, "paddle": 1, "amount": 5}], "activeBids": 1, "acceptedBids": 1, "priceToWin": 6,
        }},
    ]);
    assert_has(&json!(state), expected);
    assert!(
        state.iter().all(|event| event["data"]["serverTime"].number().abs_diff(now_ms()) < PATIENCE.as_millis() as u64)
    );

    site.batch(&auction, (10..).zip(&users).map(|(amount, user)| json!({"userId": user, "amount": amount})));
    let tick = socket.expect("bid_update", json!({"activeBids": 31, "acceptedBids": 31, "priceToWin": 40}));
    assert_eq!(tick["top"], alice.get(&format!("/auctions/{auction}/leaderboard?limit=10")).ok()["data"]);
    alice.bid(&auction, 77).ok();
    assert!(
        socket.expect("bid_placed", json!({"auctionId": auction, "paddle": 1, "amount": 77}))["timestamp"].is_u64()
    );
    socket.expect_ever("bid_update", json!({"activeBids": 31, "acceptedBids": 32}));
    let ticks = socket.all("bid_update");
    // The first tick may repeat the present state, if that was read between a change and its tick.
    assert!(ticks.is_sorted_by_key(|tick| tick["version"].number()));
    assert!(ticks[1..].is_sorted_by(|earlier, later| earlier["version"] != later["version"]));
    assert!(socket.all("bid_placed").len() <= 10 * (ticks.len() - 1));
}

fn a_subscriber_chooses_the_places_and_the_ladder(site: &Site) {
    let (users, auction) = (site.crowd(250, 1000), site.long_auction(json!({})));
    let mut sockets = [(0, false), (100, false), (3, true)].map(|(top, ladder)| {
        let mut socket = site.socket(&site.admin);
        socket.send("subscribe", json!({"auctionId": auction, "top": top, "ticker": false, "ladder": ladder}));
        socket.expect("bid_update", json!({"top": []}));
        socket
    });
    for (first, some) in (1..).step_by(50).zip(users.chunks(50)) {
        site.batch(&auction, (first..).zip(some).map(|(amount, user)| json!({"userId": user, "amount": amount})));
    }
    let ticks = sockets.each_mut().map(|socket| socket.expect("bid_update", json!({"activeBids": 250})));
    assert_eq!(ticks.each_ref().map(|tick| tick["top"].items().len()), [0, 100, 3]);
    assert!(json!({"type": "bid_update", "data": ticks[0]}).to_string().len() < 220);

    let rungs: Value = (1..=100).chain([200]).map(|rank| json!({"rank": rank, "amount": 251 - rank})).collect();
    sockets[2]
        .expect_ever("ladder_update", json!({"auctionId": auction, "version": ticks[2]["version"], "ladder": rungs}));
    assert_eq!(sockets[2].all("ladder_update")[0]["ladder"], json!([]));
    assert!(sockets[1].all("ladder_update").is_empty());
    sockets[0].send("subscribe", json!({"auctionId": auction, "top": 101}));
    assert!(sockets[0].expect("error", json!({"code": "invalid_request"}))["message"].text().contains("top"));
}

fn a_deep_rank_is_an_estimate_and_one_in_the_top_is_exact(site: &Site) {
    let (alice, users) = (site.bidder("alice", 1000), site.crowd(350, 1000));
    let auction = site.long_auction(json!({"ties": "first_to_reach"}));
    let mut socket = site.watch(&alice, &auction);
    alice.bid(&auction, 200).ok();
    socket.expect("position_update", json!({"rank": 1, "winning": true}));
    let bid = |amounts: std::ops::RangeInclusive<usize>| {
        site.batch(&auction, amounts.map(|amount| json!({"userId": users[amount - 1], "amount": amount})));
    };
    bid(1..=201);
    socket.expect("position_update", json!({"rank": 2, "winning": false}));
    bid(202..=350);
    let deep = socket.expect("position_update", json!({"rankEstimated": true, "winning": false}));
    assert!(deep["rank"].number().abs_diff(151) <= 2, "{deep}");

    // She reaches 300 after the one who has bid that already.
    alice.bid(&auction, 300).ok();
    let near = socket.expect("position_update", json!({"amount": 300}));
    assert_eq!((&near["rank"], &near["minAmount"], near.get("rankEstimated")), (&json!(52), &json!(301), None));
}

fn round_events_come_once_and_in_order(site: &Site) {
    let users = site.crowd(105, 1000);
    let rounds = json!([{"durationMs": site.round_ms, "gifts": 102}, {"durationMs": 1000, "gifts": 1}]);
    let auction = site.admin.create_auction(json!({"rounds": rounds}));
    let mut socket = site.watch(&site.admin, &auction);
    site.batch(&auction, (1..).zip(&users).map(|(amount, user)| json!({"userId": user, "amount": amount})));

    let closed = socket.expect("round_closed", json!({"auctionId": auction, "roundNumber": 1, "winnerCount": 102}));
    assert_eq!(column(closed["winners"].items(), "serial"), (1..=100).collect::<Value>());
    assert_eq!(column(closed["winners"].items(), "amount"), (6..=105).rev().collect::<Value>());
    assert_eq!(socket.expect("round_settled", json!({})), closed);
    assert_eq!(site.admin.wallet(&users[3]), [996, 0, 4]);
    socket.expect("auction_finished", json!({"auctionId": auction, "status": "finished"}));
    assert_eq!(site.admin.wallet(&users[0]), [1000, 0, 0]);

    socket.expect_ever("auction_update", json!({"auction": {"status": "finished"}}));
    socket.expect_ever("round_started", json!({"auctionId": auction, "roundNumber": 2, "gifts": 1}));
    let story = story(&socket);
    assert_order(
        &story,
        &["active", "round_closed 1", "round_started 2", "round_closed 2", "round_settled 2", "auction_finished"],
    );
    assert_order(&story, &["round_closed 1", "round_settled 1", "round_settled 2"]);
    assert_order(&story, &["active", "finalizing", "finished"]);

    let late = site.watch(&site.admin, &auction);
    assert_eq!(late.seen[0]["data"]["auction"]["status"], "finished");
}

fn a_single_bid_round_opens_after_the_last_has_settled(site: &Site) {
    let alice = site.bidder("alice", 100);
    let auction = site.short_auction(json!({"mode": "single_bid", "totalGifts": 2, "giftsPerRound": 1}));
    let mut socket = site.watch(&alice, &auction);
    alice.bid(&auction, 10).ok();
    socket.expect("round_started", json!({"roundNumber": 2}));
    assert_eq!(story(&socket), ["active", "round_closed 1", "round_settled 1", "round_started 2"]);
    socket.expect_ever("position_update", json!({"status": "won", "serial": 1}));
    socket.expect_ever("wallet_update", json!({"available": 90, "locked": 0, "spent": 10}));
    site.cancel(&auction);
    socket.expect_ever("auction_finished", json!({"status": "cancelled"}));
}

fn a_bidder_learns_of_their_place_and_wallet(site: &Site) {
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| site.bidder(name, 100));
    let auction = site.long_auction(json!({}));
    let mut socket = site.watch(&alice, &auction);
    alice.bid(&auction, 10).ok();
    let own = json!({"auctionId": auction, "userId": alice.user, "paddle": 1, "amount": 10, "status": "active"});
    socket.expect_ever("position_update", with(own.clone(), json!({"rank": 1, "winning": true})));
    socket.expect_ever("wallet_update", json!({"userId": alice.user, "available": 90, "locked": 10}));
    bob.bid(&auction, 20).ok();
    socket.expect("position_update", with(own.clone(), json!({"rank": 2, "winning": false})));
    carol.bid(&auction, 30).ok();
    socket.expect("position_update", with(own, json!({"rank": 3, "winning": false})));
    alice.bid(&auction, 40).ok();
    socket.expect("position_update", json!({"amount": 40, "rank": 1, "winning": true}));
    site.admin.deposit(&alice.user, 5);
    socket.expect("wallet_update", json!({"available": 65, "locked": 40}));

    // One who subscribes after bidding is told too.
    let mut late = site.watch(&bob, &auction);
    site.cancel(&auction);
    for socket in [&mut socket, &mut late] {
        socket.expect("position_update", json!({"status": "refunded", "winning": false}));
    }
    socket.expect_ever("wallet_update", json!({"available": 105, "locked": 0}));
    for kind in ["position_update", "wallet_update"] {
        assert!(socket.all(kind).iter().all(|data| data["userId"] == alice.user));
        assert!(socket.all(kind).is_sorted_by_key(|data| data["version"].number()));
    }
}

fn the_ticker_can_be_turned_off_and_so_can_the_feed(site: &Site) {
    let (alice, quiet, left) = (site.bidder("alice", 100), site.long_auction(json!({})), site.long_auction(json!({})));
    let mut socket = site.watch(&site.bidder("watcher", 0), &left);
    socket.send("unsubscribe", json!({"auctionId": left}));
    socket.send("subscribe", json!({"auctionId": quiet, "ticker": false}));
    socket.expect("bid_update", json!({"auctionId": quiet}));
    socket.seen.clear();
    for amount in 1..=3 {
        alice.bid(&left, amount).ok();
        alice.bid(&quiet, amount).ok();
        socket.expect("bid_update", json!({"auctionId": quiet, "acceptedBids": amount}));
    }
    assert!(
        socket.all("bid_placed").is_empty() && !json!(socket.seen).to_string().contains(&left),
        "{:?}",
        socket.seen
    );
}

fn the_list_of_auctions_is_followed(site: &Site) {
    let (alice, first) = (site.bidder("alice", 100), site.long_auction(json!({})));
    let mut socket = site.socket(&alice);
    let await_listed = |socket: &mut Socket, fields: Value| {
        until("a listed auction", || {
            socket.expect("auctions_list_update", json!({}))["auctions"].items().iter().any(|it| has(it, &fields))
        })
    };
    socket.send("subscribe", json!({"auctionId": "*"}));
    let present = socket.expect("auctions_list_update", json!({}));
    assert!(column(present["auctions"].items(), "id").items().contains(&json!(first)));
    let second = site.long_auction(json!({}));
    await_listed(&mut socket, json!({"id": second, "status": "active"}));
    alice.bid(&second, 10).ok();
    await_listed(&mut socket, json!({"id": second, "activeBids": 1}));
    site.cancel(&first);
    await_listed(&mut socket, json!({"id": first, "status": "cancelled"}));
}

fn a_silent_feed_has_a_heartbeat(site: &Site) {
    let (mut socket, start) = (site.watch(&site.admin, &site.long_auction(json!({}))), now_ms());
    let heartbeat = socket.expect("heartbeat", json!({}));
    assert!((start..=now_ms()).contains(&heartbeat["serverTime"].number()));
}
