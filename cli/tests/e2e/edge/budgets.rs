//! What one client may take of a router: sockets, connections, memory, reading and stored refusals.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::*;

const MIB: f64 = (1 << 20) as f64;

/// A client's frame of under 126 bytes, masked with zeros.
fn frame(first_byte: u8, payload: &str) -> Vec<u8> {
    [&[first_byte, 0x80 | payload.len() as u8, 0, 0, 0, 0], payload.as_bytes()].concat()
}

fn request(client: &Client, line: &str, rest: &str) -> String {
    format!("{line} HTTP/1.1\r\nHost: outcry\r\nAuthorization: Bearer {}\r\n{rest}", client.token.as_ref().unwrap())
}

#[track_caller]
fn assert_newcomer_can_bid(serve: &Serve) {
    let (admin, auction) = (serve.admin(), open_auction(&serve.admin()));
    admin.deposit("newcomer", 10);
    admin.as_bidder("newcomer").bid(&auction, 5).ok();
    let mut socket = admin.as_bidder("newcomer").socket();
    socket.send("bid", json!({"auctionId": auction, "amount": 10}));
    socket.expect("bid_accepted", json!({}));
}

#[test]
fn one_socket_too_many_closes_that_bidders_oldest() {
    for (flags, most) in [(&[][..], 16), (&["--bidder-sockets", "2"], 2)] {
        let serve = Serve::start(flags);
        let (admin, auction) = (serve.admin(), open_auction(&serve.admin()));
        let mut others = Vec::from_iter((0..20).map(|_| admin.socket()).chain([admin.as_bidder("zed").socket()]));
        let mut sockets = Vec::from_iter((0..most + 3).map(|_| admin.as_bidder("amy").socket()));
        assert!(sockets.drain(..3).all(|mut socket| socket.close_code() == Some(4000)));
        sockets.iter_mut().chain(&mut others).for_each(|socket| socket.subscribe(&auction));
        assert_eq!(serve.server.metric(r#"outcry_websocket_evictions_total{reason="replaced"}"#), 3.0);
    }
}

#[test]
fn idle_and_half_sent_requests_make_room_for_a_newcomer() {
    let serve = Serve::start(&["--max-connections", "20", "--request-timeout", "1h"]);
    let (hog, auction) = (serve.admin().as_bidder("hog"), open_auction(&serve.admin()));
    let mut socket = serve.admin().as_bidder("amy").socket();
    for start in [
        String::new(),
        request(&hog, "GET /auctions", ""),
        request(&hog, "GET /auctions", "\r\n"),
        request(&hog, &format!("POST /auctions/{auction}/bids"), "Content-Length: 20\r\n\r\n{"),
    ] {
        let mut held = Vec::from_iter((0..19).map(|_| raw(&serve, &start)));
        // A connection that has only just been accepted is not idle yet.
        until("a place", || serve.admin().try_send("GET", "/healthz", &[], "").is_ok_and(|reply| reply.status == 200));
        held.extend((0..19).map(|_| raw(&serve, &start)));
        until("a place", || serve.admin().try_send("GET", "/healthz", &[], "").is_ok_and(|reply| reply.status == 200));
    }
    socket.subscribe(&auction);
    assert!(serve.server.metric(r#"outcry_connections_evicted_total{limit="connections"}"#) >= 4.0);
}

#[test]
fn half_sent_heads_are_capped_and_the_largest_go_first() {
    let serve = Serve::start(&["--request-timeout", "1h"]);
    let mut small = raw(&serve, "GET /healthz HTTP/1.1\r\nConnection: close\r\n");
    let large = format!("GET /healthz HTTP/1.1\r\nX-Long: {}", "a".repeat(120_000));
    let _held = Vec::from_iter((0..400).map(|_| raw(&serve, &large)));
    until("evictions", || serve.server.metric(r#"outcry_connections_evicted_total{limit="memory"}"#) > 100.0);
    until("the cap to hold", || serve.server.metric("outcry_connections_held_bytes") <= 64.0 * MIB);
    assert_newcomer_can_bid(&serve);
    small.write_all(b"\r\n").unwrap();
    assert!(last_words(small).starts_with("HTTP/1.1 200"));
}

#[test]
fn subscribers_who_do_not_read_share_one_state_and_can_still_bid() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    let auction = admin.create_auction(json!({"rounds": vec![json!({"durationMs": HOUR_MS, "gifts": 1}); 10_000]}));
    admin.deposit("user0", 10);
    let mut sockets = Vec::from_iter((0..100).map(|user| admin.as_bidder(&format!("user{user}")).socket()));
    for socket in &mut sockets {
        [&*auction, "*"].iter().for_each(|subject| socket.send("subscribe", json!({"auctionId": subject})));
    }
    sockets.iter().for_each(|socket| assert!(socket.inner.get_ref().peek(&mut [0]).unwrap() > 0));
    sockets[0].send("bid", json!({"auctionId": auction, "amount": 10}));
    admin.await_auction(&auction, json!({"acceptedBids": 1}));
    // A copy of both states for each would be 60 MiB.
    until("the states to be shared", || {
        (1.0..10.0 * MIB).contains(&serve.server.metric("outcry_connections_held_bytes"))
    });
    sockets[0].expect("bid_accepted", json!({}));
    sockets[0].expect_ever("auctions_list_update", json!({}));
}

#[test]
fn every_kind_of_flood_is_paused() {
    let token = Client::new("").as_bidder("flood");
    let churn = ["subscribe", "unsubscribe"].map(|kind| json!({"type": kind, "data": {"auctionId": "*"}}).to_string());
    let on_sockets = [
        frame(0x82, ""),
        frame(0x89, ""),
        frame(0x8A, ""),
        [frame(0x01, ""), frame(0x00, "").repeat(1000), frame(0x80, &churn[1])].concat(),
        churn.map(|message| frame(0x81, &message)).concat(),
    ];
    let on_http = [
        request(&token, "GET /users/flood/wallet", "\r\n"),
        request(&token.with_token("wrong"), "GET /auctions", "\r\n"),
        format!("GET /healthz HTTP/1.1\r\nX-Long: {}\r\n\r\n", "a".repeat(100_000)),
    ];
    let floods = on_sockets.map(|unit| (true, unit)).into_iter().chain(on_http.map(|unit| (false, unit.into_bytes())));
    for (is_socket, unit) in floods {
        let serve = Serve::start(&[]);
        let mut stream =
            if is_socket { token.at(&serve.server.url).socket().inner.into_inner() } else { raw(&serve, "") };
        let (mut answers, what) = (stream.try_clone().unwrap(), unit[..unit.len().min(40)].escape_ascii().to_string());
        // Both end with the server.
        thread::spawn(move || std::io::copy(&mut answers, &mut std::io::sink()));
        thread::spawn(move || (0..100_000).try_for_each(|_| stream.write_all(&unit)));
        until(&what, || serve.server.metric("outcry_connections_paused_total") > 0.0);
        assert_newcomer_can_bid(&serve);
    }
}

#[test]
fn malformed_messages_are_answered_only_as_the_budget_allows_and_a_services_all_at_once() {
    let (serve, flood) = (Serve::start(&[]), frame(0x81, "{}").repeat(2000));
    let mut service = serve.admin().socket();
    service.inner.get_mut().write_all(&flood).unwrap();
    (0..2000).for_each(|_| drop(service.expect("error", json!({"code": "invalid_request"}))));
    assert_eq!(serve.server.metric("outcry_connections_paused_total"), 0.0);

    let (mut bidder, started) = (serve.admin().as_bidder("flood").socket(), Instant::now());
    bidder.inner.get_mut().write_all(&flood).unwrap();
    // One read takes 64. Of those, 19 are within the burst, and the rest are paid for at under 10 a second.
    (0..65).for_each(|_| drop(bidder.expect("error", json!({"code": "invalid_request"}))));
    assert!(started.elapsed() > Duration::from_secs(4));
}

#[test]
fn stored_refusals_run_out_on_sockets_and_on_http_alike() {
    let serve = Serve::start(&["--bidder-rate", "1000000"]);
    let admin = serve.admin();
    let auction = admin.create_auction(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "refundOutbid": true}));
    ["leader", "loser", "other"].iter().for_each(|user| drop(admin.deposit(user, 1000)));
    admin.as_bidder("leader").bid(&auction, 100).ok();
    let too_low = |client: &Client, count: usize, bid: Value| {
        let mut socket = client.socket();
        (0..count).for_each(|_| socket.send("bid", bid.clone()));
        (0..count).for_each(|_| drop(socket.expect("error", json!({"code": "bid_too_low"}))));
        socket
    };

    let (loser, started) = (admin.as_bidder("loser"), Instant::now());
    let mut socket = too_low(&loser, 980, json!({"auctionId": auction, "amount": 50}));
    let over_http = (0..100).take_while(|_| loser.bid(&auction, 50).body["code"] == "bid_too_low").count() as u64;
    assert!((20..=21 + started.elapsed().as_secs() / 4).contains(&over_http), "{over_http}");
    // One more may have been earned meanwhile.
    until("the socket to be refused too", || {
        socket.send("bid", json!({"auctionId": auction, "amount": 50}));
        socket.expect("error", json!({}))["code"] == "rate_limited"
    });
    assert_eq!(loser.wallet("loser"), [1000, 0, 0]);

    too_low(&admin, 1100, json!({"auctionId": auction, "userId": "other", "amount": 50}));
    admin.as_bidder("other").bid(&auction, 200).ok();
}

#[test]
fn a_client_that_has_finished_sending_is_still_answered() {
    let serve = Serve::start(&[]);
    let stream = raw(&serve, &request(&serve.admin(), "GET /users/amy/ledger", "\r\n"));
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert!(last_words(stream).starts_with("HTTP/1.1 200"));
}
