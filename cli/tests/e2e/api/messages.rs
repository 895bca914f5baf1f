//! What a client sends on the WebSocket.

use tungstenite::Message;

use super::*;

scenarios![
    a_socket_bid_is_answered_like_any_other,
    pipelined_bids_of_one_user_apply_in_order,
    a_bad_message_gets_an_error_and_the_connection_lives,
    a_connection_has_its_limits,
];

fn a_socket_bid_is_answered_like_any_other(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 100), site.long_auction(json!({"minBid": 10})));
    let mut socket = alice.socket();
    let bid = |amount, id| json!({"auctionId": auction, "amount": amount, "requestId": id});
    socket.send("bid", bid(9, "low"));
    socket.expect("error", json!({"code": "bid_too_low", "minAmount": 10, "auctionId": auction, "requestId": "low"}));
    socket.send("bid", bid(101, "dear"));
    socket.expect("error", json!({"code": "insufficient_balance", "message": "Insufficient available balance"}));
    socket.send("bid", with(bid(10, "later"), json!({"roundNumber": 2})));
    socket.expect("error", json!({"code": "round_not_open", "requestId": "later"}));

    socket.send("bid", bid(10, "good"));
    let accepted = socket.expect("bid_accepted", json!({"userId": alice.user, "seq": 1, "duplicate": false}));
    assert_eq!(site.wallet(&alice), [90, 10, 0]);
    let repeat = alice.post(&format!("/auctions/{auction}/bids"), json!({"amount": 10, "requestId": "good"}));
    assert_eq!(repeat.ok(), with(accepted, json!({"duplicate": true})));
    socket.send("bid", bid(11, "good"));
    socket.expect("error", json!({"code": "idempotency_conflict"}));
}

fn pipelined_bids_of_one_user_apply_in_order(site: &Site) {
    let (users, auction) = (site.crowd(50, 100), site.long_auction(json!({})));
    let mut socket = site.admin.as_service().socket();
    for amount in 1..=6 {
        for user in &users {
            socket.send("bid", json!({"auctionId": auction, "userId": user, "amount": amount}));
        }
    }
    while socket.all("bid_accepted").len() + socket.all("error").len() < 300 {
        socket.next().unwrap();
    }
    // A bid that overtook another would make that one too low. Each raise waits for the commits of the one before,
    // so on a starved machine the last ones may run out of time.
    let errors = socket.all("error");
    assert!(errors.iter().all(|error| error["code"] == "outcome_unknown"), "{errors:?}");
    let mut accepted = socket.all("bid_accepted");
    assert!(accepted.len() > users.len(), "no raise was accepted");
    accepted.sort_by_key(|bid| bid["seq"].number());
    for user in &users {
        let amounts = accepted.iter().filter(|bid| bid["userId"] == *user).map(|bid| bid["amount"].number());
        assert!(amounts.zip(1..).all(|(amount, sent)| amount == sent), "{user}");
    }
}

fn a_bad_message_gets_an_error_and_the_connection_lives(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 100), site.long_auction(json!({})));
    let mut socket = alice.socket();
    let message = |kind, data| Message::text(json!({"type": kind, "data": data}).to_string());
    let cases = [
        (Message::text("hello"), ""),
        (Message::text(""), ""),
        (Message::text("[]"), ""),
        (Message::text(r#"{"type": "bid"}"#), "data"),
        (message("shout", json!({})), "type"),
        (message("subscribe", json!({"auctionId": "7"})), "auctionId"),
        (message("subscribe", json!({"auctionId": auction, "tickers": false})), "tickers"),
        (message("bid", json!({"auctionId": "*", "amount": 5})), "auctionId"),
        (message("bid", json!({"auctionId": auction, "amount": 1.5, "requestId": "half"})), "amount"),
    ];
    for (message, field) in cases {
        socket.inner.send(message).unwrap();
        let error = socket.expect("error", json!({}));
        assert!(error["code"] == "invalid_request" && error["message"].text().contains(field), "{error}");
    }
    assert_eq!(socket.all("error").last().unwrap()["requestId"], "half");
    for (kind, data) in [("subscribe", json!({})), ("bid", json!({"amount": 5}))] {
        socket.send(kind, with(data, json!({"auctionId": UNKNOWN_ID})));
        socket.expect(
            "error",
            json!({"code": "auction_not_found", "message": "Auction not found", "auctionId": UNKNOWN_ID}),
        );
    }
    // The order of fields is free.
    let reordered = format!(r#" {{ "data": {{"amount": "5", "auctionId": "{auction}"}}, "type": "bid" }} "#);
    socket.inner.send(Message::text(reordered)).unwrap();
    socket.expect("bid_accepted", json!({"amount": 5, "seq": 1}));
}

fn a_connection_has_its_limits(site: &Site) {
    let auctions = at_once(0..101, |_| site.long_auction(json!({})));
    let mut socket = site.socket(&site.admin);
    auctions[..100].iter().for_each(|auction| socket.subscribe(auction));
    socket.subscribe(&auctions[0]);
    socket.send("subscribe", json!({"auctionId": auctions[100]}));
    assert!(socket.expect("error", json!({"auctionId": auctions[100]}))["message"].text().contains("100"));
    socket.send("unsubscribe", json!({"auctionId": auctions[0]}));
    socket.subscribe(&auctions[100]);

    let subscribe = json!({"type": "subscribe", "data": {"auctionId": auctions[1]}}).to_string();
    socket.inner.send(Message::text(format!("{subscribe:16384}"))).unwrap();
    socket.expect("auction_update", json!({"auctionId": auctions[1]}));
    socket.inner.send(Message::text(format!("{subscribe:16385}"))).unwrap();
    assert_eq!(socket.close_code(), Some(1009));
}
