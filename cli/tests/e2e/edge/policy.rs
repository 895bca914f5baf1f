//! Other origins, and the bidders' rate limit.

use super::*;

const SHOP: &str = "https://shop.example";
const HEADERS: &str = "authorization,baggage,content-type,idempotency-key,sentry-trace,traceparent,x-requested-with";
const ALLOWED: &str = "access-control-allow-origin";

#[test]
fn only_named_origins_are_let_in() {
    let serve = Serve::start(&["--allow-origin", &format!("https://other.example, {SHOP}")]);
    let anyone = Client::new(&serve.server.url);
    let ask_first = |origin| {
        let asked = [
            ("origin", origin),
            ("access-control-request-method", "POST"),
            ("access-control-request-headers", HEADERS),
        ];
        anyone.send("OPTIONS", "/auctions", &asked, "")
    };
    let preflight = ask_first(SHOP);
    assert!(preflight.status == 204 && preflight.header(ALLOWED) == Some(SHOP), "{preflight:?}");
    assert_eq!(preflight.header("access-control-allow-headers"), Some(HEADERS));

    // A page must be able to read a refusal too.
    for client in [&serve.admin(), &anyone] {
        let reply = client.send("GET", "/auctions", &[("origin", SHOP)], "");
        assert_eq!((reply.header(ALLOWED), reply.header("vary")), (Some(SHOP), Some("origin")));
    }
    for origin in ["https://shop.example.net", "http://shop.example", "null"] {
        assert_eq!(ask_first(origin).header(ALLOWED), None);
        assert_eq!(serve.admin().send("GET", "/auctions", &[("origin", origin)], "").header(ALLOWED), None);
    }
    assert_eq!(Serve::start(&[]).admin().send("GET", "/auctions", &[("origin", SHOP)], "").header(ALLOWED), None);
}

#[test]
fn a_bidder_is_held_to_their_rate_and_nobody_else_is() {
    let serve = Serve::start(&["--bidder-rate", "2"]);
    let (admin, auction) = (serve.admin(), open_auction(&serve.admin()));
    let alice = admin.as_bidder("alice");
    let (taken, refusal) =
        (0..1000).map(|_| alice.get("/auctions")).enumerate().find(|(_, reply)| reply.status != 200).unwrap();
    assert!(taken >= 4, "a burst is twice the rate");
    let pause_seconds: u64 = refusal.header("retry-after").unwrap().parse().unwrap();
    refusal.refused(429, "rate_limited");
    admin.as_bidder("bob").get("/auctions").ok();
    (0..50).for_each(|_| drop(admin.as_service().get("/auctions").ok()));
    sleep_until(now_ms() + pause_seconds * 1000);
    alice.get("/auctions").ok();

    admin.deposit("carol", 100);
    let mut socket = admin.as_bidder("carol").socket();
    (1..=50).for_each(|amount| {
        socket.send("bid", json!({"auctionId": auction, "amount": amount, "requestId": format!("{amount}")}))
    });
    while socket.all("bid_accepted").len() + socket.all("error").len() < 50 {
        socket.next().unwrap();
    }
    let errors = socket.all("error");
    assert!(
        !errors.is_empty()
            && errors.iter().all(|error| error["code"] == "rate_limited" && error["requestId"].is_string())
    );
    assert_eq!(admin.auction(&auction)["acceptedBids"], 50 - errors.len());
}
