//! Connections that are silent, slow, too many, or open when the server stops.

use rustix::process::Signal;

use super::*;

/// The head of a deposit whose body is `BODY`.
fn deposit_head(serve: &Serve) -> String {
    let (token, length) = (serve.admin().token.unwrap(), BODY.len());
    format!(
        "POST /users/alice/deposits HTTP/1.1\r\nHost: outcry\r\nAuthorization: Bearer {token}\r\n\
         Expect: 100-continue\r\nContent-Length: {length}\r\n\r\n"
    )
}

const BODY: &str = r#"{"amount": 5, "requestId": "slow"}"#;

#[test]
fn silent_and_half_sent_connections_are_dropped() {
    let serve = Serve::start(&["--idle-timeout", "3s", "--request-timeout", "1s"]);
    let (silent, half_head) = (raw(&serve, ""), raw(&serve, "GET /healthz HTTP/1.1\r\nHost:"));
    let half_body = raw(&serve, &(deposit_head(&serve) + &BODY[..10]));
    let kept_alive = raw(&serve, "GET /healthz HTTP/1.1\r\nHost: outcry\r\n\r\n");
    let (mut dead, mut alive) = (serve.admin().socket(), serve.admin().socket());

    // It sends nothing but the pongs that reading brings about, for longer than the idle time-out.
    alive.expect("heartbeat", json!({}));
    alive.subscribe(&open_auction(&serve.admin()));
    assert_eq!(last_words(silent), "");
    assert!(!last_words(half_head).contains("200 OK"));
    assert!(last_words(half_body).contains("request_timeout"));
    assert!(last_words(kept_alive).starts_with("HTTP/1.1 200"));
    last_words(dead.inner.get_mut());
    assert_eq!(serve.admin().wallet("alice"), [0, 0, 0]);
}

#[test]
fn the_longest_time_outs_mean_never() {
    let never = u64::MAX.to_string();
    let serve = Serve::start(&["--idle-timeout", &never, "--request-timeout", &never]);
    serve.admin().socket().subscribe(&open_auction(&serve.admin()));
}

#[test]
fn connections_over_the_cap_are_told_to_come_back() {
    let serve = Serve::start(&["--max-connections", "3"]);
    let mut sockets: Vec<_> = (0..3).map(|_| serve.admin().socket()).collect();
    let refusal = serve.admin().get("/auctions");
    assert!(refusal.header("retry-after").is_some());
    refusal.refused(503, "unavailable");
    assert_eq!(serve.server.metric("outcry_connections_refused_total"), 1.0);

    sockets[0].send("subscribe", json!({"auctionId": "*"}));
    sockets[0].expect("auctions_list_update", json!({}));
    sockets.pop();
    until("a free place", || serve.admin().get("/auctions").status == 200);
}

#[test]
fn a_subscriber_that_stops_reading_skips_ticks_but_no_event() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    let users: Vec<_> = (0..10).map(|index| format!("user{index}")).collect();
    users.iter().for_each(|user| drop(admin.deposit(user, 1 << 40)));
    let auctions: Vec<_> = (0..30).map(|_| open_auction(&admin)).collect();
    let (mut stalled, mut reader) = (admin.as_bidder("stalled").socket(), admin.as_bidder("reader").socket());
    auctions.iter().for_each(|auction| stalled.subscribe(auction));
    reader.subscribe(&auctions[0]);

    // Ticks flow until the stalled socket's buffers are full. The other one keeps getting its own.
    let (mut bidding, mut rounds) = (admin.socket(), 0);
    let mut raise_all = || {
        rounds += 1;
        for (auction, user) in auctions.iter().flat_map(|auction| users.iter().map(move |user| (auction, user))) {
            bidding.send("bid", json!({"auctionId": auction, "userId": user, "amount": rounds}));
        }
        (0..auctions.len() * users.len()).for_each(|_| drop(bidding.expect("bid_accepted", json!({}))));
        reader.expect("bid_update", json!({"acceptedBids": rounds * users.len()}));
    };
    (0..20).for_each(|_| raise_all());
    let last = json!({"auctionId": auctions[0], "acceptedBids": rounds * users.len()});
    admin.post(&format!("/auctions/{}/cancel", auctions[1]), json!({})).ok();
    admin.await_auction(&auctions[1], json!({"status": "cancelled"}));

    stalled.expect_ever("bid_update", last);
    stalled.expect_ever("auction_finished", json!({"auctionId": auctions[1], "status": "cancelled"}));
    let ticks = stalled.all("bid_update").iter().filter(|tick| tick["auctionId"] == auctions[0]).count();
    assert!(ticks < reader.all("bid_update").len(), "none of {ticks} ticks was skipped");
    assert!(serve.server.metric("outcry_websocket_skipped_ticks_total") > 0.0);
}

#[test]
fn sigterm_answers_what_was_begun_and_exits_0() {
    let mut serve = Serve::start(&["--request-timeout", "60s"]);
    let (admin, auction) = (serve.admin(), open_auction(&serve.admin()));
    let deposits: Value = (0..1000).map(|user| json!({"userId": user, "amount": 1, "requestId": "funds"})).collect();
    admin.post("/deposits/batch", json!({"items": deposits})).ok();
    let (idle, mut socket, mut begun) = (raw(&serve, ""), admin.socket(), raw(&serve, &deposit_head(&serve)));
    begun.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    (0..1000).for_each(|user| socket.send("bid", json!({"auctionId": auction, "userId": user, "amount": 1})));
    socket.expect("bid_accepted", json!({}));

    serve.server.process.signal(Signal::TERM);
    assert_eq!(socket.close_code(), Some(1001));
    begun.write_all(BODY.as_bytes()).unwrap();
    let answer = last_words(begun);
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    last_words(idle);
    assert!(serve.server.process.wait().success());

    serve.restart();
    assert_eq!(serve.admin().wallet("alice"), [5, 0, 0]);
    let accepted = socket.all("bid_accepted").len();
    assert_eq!(serve.admin().auction(&auction)["acceptedBids"], accepted, "every bid that was read was answered");
}
