//! Input as people write it, input that is wrong, and the limits on it.

use super::*;

scenarios![
    a_whole_number_has_several_spellings,
    a_bad_body_changes_nothing,
    users_text_stays_text,
    text_has_its_limits,
    requests_have_their_limits,
];

fn a_whole_number_has_several_spellings(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 1000), site.long_auction(json!({"totalGifts": "2", "minBid": 5.0})));
    assert_has(&alice.auction(&auction), json!({"totalGifts": 2, "minBid": 5}));
    let bid =
        |amount| alice.send("POST", &format!("/auctions/{auction}/bids"), &[], format!(r#"{{"amount": {amount}}}"#));
    for (spelling, amount) in [("100", 100), ("101.0", 101), (r#""102""#, 102), ("2e2", 200)] {
        assert_eq!(bid(spelling).ok()["amount"], amount);
    }
    let wrong = [
        "2.9999999999999996",
        "300.5",
        "0",
        "-5",
        "1e400",
        r#""ten""#,
        r#""""#,
        "true",
        "null",
        "[300]",
        "9007199254740992",
    ];
    for spelling in wrong.into_iter().chain(["300.00000000000000001", "18446744073709551916"]) {
        bid(spelling).invalid("amount");
    }
    assert_eq!(site.wallet(&alice), [800, 200, 0]);

    let id = 7_000_000_000 + site.tag;
    site.admin.post("/deposits/batch", json!({"items": [{"userId": id, "amount": 9, "requestId": "a"}]})).ok();
    assert_eq!(
        site.batch(&auction, [json!({"userId": id, "amount": 9, "requestId": null})])[0]["userId"],
        id.to_string()
    );
    assert_eq!(site.admin.wallet(&id.to_string()), [0, 9, 0]);
}

fn a_bad_body_changes_nothing(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 100), site.long_auction(json!({})));
    let paths = [
        "/collections".into(),
        "/auctions".into(),
        "/sequence".into(),
        "/deposits/batch".into(),
        format!("/auctions/{auction}/bids"),
        format!("/auctions/{auction}/bids/batch"),
        format!("/users/{}/deposits", alice.user),
        format!("/users/{}/withdrawals", alice.user),
    ];
    for path in &paths {
        for body in ["", "{", "null", "[5]", "amount=5", "{} {}", &"[".repeat(100_000)] {
            site.admin.send("POST", path, &[], body).refused(400, "invalid_request");
        }
        site.admin.post(path, json!({"surprise": 1})).invalid("surprise");
    }
    alice.send("POST", &paths[4], &[], r#"{"amount": 1, "amount": 99}"#).invalid("amount");
    alice.post(&paths[4], json!({})).invalid("amount");
    alice.bid("not-an-id", 5).refused(400, "invalid_request");
    assert_eq!(site.statement(&alice.user), "DEPOSIT 100");

    // What `curl -d` says it sends.
    alice.send("POST", &paths[4], &[("content-type", "application/x-www-form-urlencoded")], r#"{"amount": 5}"#).ok();
}

fn users_text_stays_text(site: &Site) {
    let name = "<img src=x onerror=alert(1)>";
    let collection = site.admin.post("/collections", json!({"name": name, "totalGifts": 9})).created();
    assert_eq!(collection["name"], name);
    let names = [r#"o'b"r\ien"#, "a/b/../c?d#e", "🎁 é", "100%25 + &", "'); DROP TABLE ledger; --", "batch", "A", "a"];
    let bidders = names.map(|name| site.bidder(name, 100));
    let auction = site.short_auction(json!({"collectionId": collection["id"], "totalGifts": 9}));
    let request_id = "\"quoted\" \\ 🎁";
    let accepted = site
        .batch(&auction, bidders.iter().map(|it| json!({"userId": it.user, "amount": 10, "requestId": request_id})));
    site.await_finish(&auction);
    for (bidder, accepted) in bidders.iter().zip(accepted) {
        assert_has(&accepted, json!({"userId": bidder.user, "requestId": request_id}));
        assert_eq!(bidder.wallet(&bidder.user), [90, 0, 10]);
        assert_eq!(site.statement(&bidder.user), "DEPOSIT 100, LOCK 10, CAPTURE 10");
        assert_has(&site.bid_of(&auction, bidder), json!({"userId": bidder.user, "status": "won"}));
        assert!(site.winners(&auction).iter().any(|award| award["userId"] == bidder.user));
    }
    // A user's name may be a word of the API.
    site.admin.get(&format!("/auctions/{auction}/bids/batch")).refused(404, "bid_not_found");
}

fn text_has_its_limits(site: &Site) {
    let collection = |name: &str| site.admin.post("/collections", json!({"name": name, "totalGifts": 1}));
    collection(&"é".repeat(100)).created();
    collection(&format!("x{}", "é".repeat(100))).invalid("name");
    collection("").invalid("name");
    site.admin
        .post("/collections", json!({"name": "x", "totalGifts": 1, "imageUrl": "javascript:alert(1)"}))
        .invalid("imageUrl");

    let deposit = |user: &str, id: &str| {
        site.admin.post(&format!("/users/{}/deposits", escape(user)), json!({"amount": 1, "requestId": id}))
    };
    let longest = format!("{:x<255}", site.name("long"));
    deposit(&longest, &"r".repeat(255)).ok();
    deposit(&longest, &"r".repeat(256)).invalid("requestId");
    deposit(&longest, "").invalid("requestId");
    for user in [&format!("{longest}x"), "line\nbreak", "nul\0", "del\u{7f}"] {
        deposit(user, "a").refused(400, "invalid_request");
    }
    site.admin.get("/users/%FF/wallet").refused(400, "invalid_request");
    let long_key = "r".repeat(256);
    let keyed = site.admin.send(
        "POST",
        &format!("/users/{longest}/deposits"),
        &[("Idempotency-Key", &long_key)],
        r#"{"amount": 1}"#,
    );
    keyed.invalid("Idempotency-Key");
}

fn requests_have_their_limits(site: &Site) {
    let (users, auction) = (site.crowd(10_000, 1), site.long_auction(json!({})));
    let mut items: Vec<_> = users.iter().map(|user| json!({"userId": user, "amount": 1})).collect();
    items.push(items[0].clone());
    site.admin.post(&format!("/auctions/{auction}/bids/batch"), json!({"items": items})).refused(413, "too_large");
    items.pop();
    assert_eq!(column(&site.batch(&auction, items), "userId"), json!(users));

    let padded = |bytes: usize| format!(r#"{{"items": []{}}}"#, " ".repeat(bytes - 13));
    site.admin.send("POST", "/deposits/batch", &[], padded(4 << 20)).ok();
    site.admin.send("POST", "/deposits/batch", &[], padded((4 << 20) + 1)).refused(413, "too_large");
}
