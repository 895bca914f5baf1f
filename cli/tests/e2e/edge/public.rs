//! The ladder, and the view of an auction that needs no token.

use super::*;

const ANY_ORIGIN: &str = "access-control-allow-origin";

#[test]
fn the_ladder_has_the_first_hundred_and_then_round_ranks() {
    let serve = Serve::start(&[]);
    let (admin, alice, auction) = (serve.admin(), serve.admin().as_bidder("alice"), open_auction(&serve.admin()));
    let path = format!("/auctions/{auction}/ladder");
    assert_eq!(alice.get(&path).ok(), json!({"data": []}));
    let items: Value = (1..=2500).map(|user| json!({"userId": user, "amount": user, "requestId": "a"})).collect();
    admin.post("/deposits/batch", json!({"items": items})).ok();
    admin.post(&format!("/auctions/{auction}/bids/batch"), json!({"items": items})).ok();

    let ranks = (1..=100).chain((200..=1000).step_by(100)).chain([2000]);
    let ladder: Value = ranks.map(|rank| json!({"rank": rank, "amount": 2501 - rank})).collect();
    sleep_until(now_ms() + 1000);
    assert_eq!(alice.get(&path).ok(), json!({"data": ladder}));
    Client::new(&admin.url).get(&path).refused(401, "unauthorized");
    alice.get(&format!("/auctions/{}/ladder", "0".repeat(24))).refused(404, "auction_not_found");
}

#[test]
fn anybody_sees_a_public_auction_and_nothing_of_another() {
    let mut serve = Serve::start(&["--allow-origin", "https://shop.example"]);
    let (admin, anyone) = (serve.admin(), Client::new(&serve.server.url));
    let terms = |public| json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "public": public, "requestId": "drop"});
    let (auction, private) = (admin.create_auction(terms(true)), open_auction(&admin));
    assert_eq!(admin.auction(&private)["public"], false);
    let path = format!("/public/auctions/{auction}");
    let first = anyone.get(&path);
    let tag = first.header("etag").unwrap();
    assert_eq!((first.header("cache-control"), first.header(ANY_ORIGIN)), (Some("public, max-age=1"), Some("*")));

    // The tag outlasts the router's own copy, and what a CDN keeps is the same for every origin.
    sleep_until(now_ms() + 200);
    let unchanged = anyone.send("GET", &path, &[("if-none-match", tag), ("origin", "https://shop.example")], "");
    assert_eq!((unchanged.status, unchanged.header("etag"), unchanged.header(ANY_ORIGIN)), (304, Some(tag), Some("*")));
    let asked = [("origin", "https://blog.example"), ("access-control-request-method", "GET")];
    assert_eq!(anyone.send("OPTIONS", &path, &asked, "").header(ANY_ORIGIN), Some("*"));

    admin.deposit("alice", 70);
    admin.as_bidder("alice").bid(&auction, 70).ok();
    let changed = || Some(anyone.send("GET", &path, &[("if-none-match", tag)], "")).filter(|reply| reply.status != 304);
    let view = eventually("a new view", changed).ok();
    assert_has(&view["auction"], json!({"id": auction, "public": true, "activeBids": 1}));
    assert_eq!(view["top"], json!([{"rank": 1, "paddle": 1, "amount": 70}]));
    assert_eq!(view["ladder"], json!([{"rank": 1, "amount": 70}]));
    assert_eq!(admin.get(&path).ok(), view);

    let refusal = |id: &str| anyone.get(&format!("/public/auctions/{id}")).refused(404, "auction_not_found");
    assert_eq!(refusal(&private), refusal(&"0".repeat(24)));
    anyone.get("/public/auctions/%FF").invalid("auctionId");

    serve.restart();
    assert_has(&Client::new(&serve.server.url).get(&path).ok(), json!({"ladder": view["ladder"]}));
    assert_eq!(serve.admin().create_auction(terms(true)), auction);
    serve.admin().post("/auctions", terms(false)).refused(422, "idempotency_conflict");
}
