//! Collections, and creating, replacing and cancelling auctions.

use super::*;

scenarios![
    a_collection_is_made_once,
    an_auction_gets_its_defaults,
    an_auction_is_made_once,
    the_short_form_makes_a_single_bid_auction,
    contradictory_terms_are_refused,
    a_collection_has_one_auction_at_a_time,
    cancelling_refunds_bids_and_keeps_wins,
    serials_continue_across_auctions,
];

fn a_collection_is_made_once(site: &Site) {
    let id = site.name("collection");
    let terms = json!({"name": "Caps", "totalGifts": 10, "imageUrl": "https://example.com/cap.png"});
    let first = site.admin.post("/collections", with(terms.clone(), json!({"requestId": id}))).created();
    assert_eq!(first, with(terms.clone(), json!({"id": first["id"], "description": null, "soldGifts": 0})));
    assert_eq!(
        site.admin.send("POST", "/collections", &[("Idempotency-Key", &id)], terms.to_string()).created(),
        first
    );
    let changed = with(terms.clone(), json!({"requestId": id, "totalGifts": 11}));
    site.admin.post("/collections", changed).refused(422, "idempotency_conflict");
    assert_ne!(site.admin.post("/collections", terms).created()["id"], first["id"]);

    assert_eq!(site.admin.get(&format!("/collections/{}", first["id"].text().to_uppercase())).ok(), first);
    assert_eq!(site.admin.list("/collections").iter().filter(|&listed| *listed == first).count(), 1);
    site.admin.get(&format!("/collections/{UNKNOWN_ID}")).refused(404, "collection_not_found");
}

fn an_auction_gets_its_defaults(site: &Site) {
    let create = |terms| site.admin.post("/auctions", with(json!({"roundDurationMs": HOUR_MS}), terms)).created();
    let auction = create(json!({"totalGifts": 10, "totalRounds": 3, "name": "Drop", "maxBid": null}));
    let expected = json!({
        "name": "Drop", "mode": "carry_over", "status": "active", "settling": false, "roundNumber": 1, "totalRounds": 3,
        "giftsPerRound": 4, "giftsThisRound": 4, "giftsLeft": 10, "activeBids": 0, "acceptedBids": 0, "priceToWin": 1,
        "minBid": 1, "maxBid": null, "minRaise": 1, "extension": null, "refundOutbid": false, "maxWinsPerUser": 1,
    });
    assert_has(&auction, expected);
    assert_eq!(auction["roundEndTs"].number() - auction["roundStartTs"].number(), HOUR_MS);
    assert_eq!(site.admin.auction(&auction["id"].text().to_uppercase()), auction);
    let own = site.admin.get(&format!("/collections/{}", auction["collectionId"].text())).ok();
    assert_has(&own, json!({"totalGifts": 10, "soldGifts": 0}));

    let auction = create(json!({"collectionId": site.collection(7), "giftsPerRound": 2}));
    assert_has(&auction, json!({"totalGifts": 7, "totalRounds": 4, "giftsThisRound": 2}));
    // The last round offers all that is left.
    assert_has(&create(json!({"totalGifts": 5, "totalRounds": 1, "giftsPerRound": 2})), json!({"giftsThisRound": 5}));

    for part in ["", "/leaderboard", "/dashboard", "/rounds", "/winners", "/bids/alice"] {
        let problem = site.admin.get(&format!("/auctions/{UNKNOWN_ID}{part}")).refused(404, "auction_not_found");
        assert_eq!(problem["detail"], "Auction not found");
    }
    site.admin.post(&format!("/auctions/{UNKNOWN_ID}/cancel"), json!({})).refused(404, "auction_not_found");
}

fn an_auction_is_made_once(site: &Site) {
    let sources = [("own", json!({"totalGifts": 1})), ("shared", json!({"collectionId": site.collection(1)}))];
    for (id, source) in sources {
        let (id, terms) = (site.name(id), with(source, json!({"roundDurationMs": HOUR_MS})));
        let first = site.admin.create_auction(with(terms.clone(), json!({"requestId": id})));
        let repeat = site.admin.send("POST", "/auctions", &[("Idempotency-Key", &id)], terms.to_string());
        assert_eq!(repeat.created()["id"], first);
        let changed = with(terms, json!({"requestId": id, "minBid": 2}));
        site.admin.post("/auctions", changed).refused(422, "idempotency_conflict");
    }
}

fn the_short_form_makes_a_single_bid_auction(site: &Site) {
    let collection = site.collection(12);
    let short = json!({"collection_id": collection, "round_duration": 300, "gifts_per_round": 5});
    let expected = json!({
        "collectionId": collection, "mode": "single_bid", "roundDurationMs": 300_000, "totalGifts": 12, "totalRounds": 3,
    });
    assert_has(&site.admin.post("/auctions", short).created(), expected);
}

fn contradictory_terms_are_refused(site: &Site) {
    let extension = json!({"top": 1, "windowMs": 1000, "maxCount": 1});
    let rounds = json!([{"durationMs": 1000, "gifts": 4}]);
    let cases = [
        (json!({"mode": "dutch"}), "mode"),
        (json!({"mode": "single_bid", "minRaise": 5}), "minRaise"),
        (json!({"mode": "single_bid", "extension": extension}), "extension"),
        (json!({"mode": "single_bid", "refundOutbid": true}), "refundOutbid"),
        (json!({"mode": "single_bid", "maxWinsPerUser": 2}), "maxWinsPerUser"),
        (json!({"mode": "single_bid", "roundDurationMs": null, "rounds": rounds}), "rounds"),
        (json!({"rounds": rounds}), "roundDurationMs"),
        (json!({"rounds": rounds, "roundDurationMs": null, "totalGifts": 5}), "totalGifts"),
        (json!({"rounds": rounds, "roundDurationMs": null, "totalRounds": 2}), "totalRounds"),
        (json!({"rounds": [], "roundDurationMs": null}), "rounds"),
        (json!({"minBid": 10, "maxBid": 9}), "maxBid"),
        (json!({"minRaise": 0}), "minRaise"),
        (json!({"totalGifts": null}), "totalGifts"),
        (json!({"totalGifts": 10_000_001}), "totalGifts"),
        (json!({"totalRounds": 10_001}), "totalRounds"),
        (json!({"totalGifts": 10_001, "giftsPerRound": 1}), "giftsPerRound"),
        (json!({"roundDurationMs": null}), "roundDurationMs"),
        (json!({"roundDurationMs": 999}), "roundDurationMs"),
        (json!({"roundDurationMs": 30 * 24 * HOUR_MS + 1}), "roundDurationMs"),
        (json!({"startsAt": "tomorrow"}), "startsAt"),
        (json!({"refundOutbids": true}), "refundOutbids"),
        (json!({"extension": {"top": 1, "window": 1000, "maxCount": 1}}), "window"),
    ];
    let create =
        |terms| site.admin.post("/auctions", with(json!({"totalGifts": 4, "roundDurationMs": HOUR_MS}), terms));
    for (terms, field) in cases {
        create(terms).invalid(field);
    }
    create(json!({"collectionId": UNKNOWN_ID})).refused(404, "collection_not_found");
    create(json!({"totalGifts": 10_000_000, "totalRounds": 10_000, "roundDurationMs": 30 * 24 * HOUR_MS})).created();
}

fn a_collection_has_one_auction_at_a_time(site: &Site) {
    let (alice, collection) = (site.bidder("alice", 100), site.collection(3));
    let terms = json!({"collectionId": collection, "roundDurationMs": HOUR_MS});
    let create = |more| site.admin.post("/auctions", with(terms.clone(), more));
    create(json!({"totalGifts": 4})).refused(409, "sold_out");
    let scheduled = create(json!({"startsAt": now_ms() + HOUR_MS})).created();
    create(json!({})).refused(409, "collection_busy");

    let first = site.admin.create_auction(with(terms.clone(), json!({"replaceActive": true})));
    site.admin.await_auction(scheduled["id"].text(), json!({"status": "cancelled"}));
    alice.bid(&first, 100).ok();
    create(json!({})).refused(409, "collection_busy");
    // A replacement that is refused cancels nothing.
    create(json!({"replaceActive": true, "totalGifts": 4})).refused(409, "sold_out");
    assert_eq!(site.admin.auction(&first)["status"], "active");

    let second = create(json!({"replaceActive": true})).created();
    site.admin.await_auction(&first, json!({"status": "cancelled"}));
    assert_eq!(site.wallet(&alice), [100, 0, 0]);
    let listed = |query| column(&alice.list(&format!("/auctions?collectionId={collection}{query}")), "id");
    assert_eq!(listed("&status=active"), json!([second["id"]]));
    assert_eq!([listed("").items().len(), listed("&status=cancelled").items().len()], [3, 2]);
    assert!(column(&alice.list("/auctions?status=active"), "id").items().contains(&second["id"]));
}

fn cancelling_refunds_bids_and_keeps_wins(site: &Site) {
    let (alice, bob) = (site.bidder("alice", 100), site.bidder("bob", 100));
    let rounds = json!([{"durationMs": site.round_ms, "gifts": 1}, {"durationMs": HOUR_MS, "gifts": 1}]);
    let auction = site.admin.create_auction(json!({"rounds": rounds}));
    alice.bid(&auction, 70).ok();
    bob.bid(&auction, 60).ok();
    site.await_round(&auction, 2);
    site.cancel(&auction);

    assert_eq!([site.wallet(&alice), site.wallet(&bob)], [[30, 0, 70], [100, 0, 0]]);
    assert_has(&site.bid_of(&auction, &bob), json!({"status": "refunded", "amount": 60}));
    assert_has(&json!(site.winners(&auction)), json!([{"userId": alice.user, "serial": 1}]));
    assert_has(&site.admin.auction(&auction), json!({"activeBids": 0, "priceToWin": null}));
    assert_eq!(bob.bid(&auction, 61).refused(409, "auction_not_active")["detail"], "Auction is not active");
    // An operator whose answer was lost cancels again.
    site.cancel(&auction);
    assert_eq!(site.statement(&bob.user), "DEPOSIT 100, LOCK 60, REFUND 60");
}

fn serials_continue_across_auctions(site: &Site) {
    let (alice, bob, collection) = (site.bidder("alice", 100), site.bidder("bob", 100), site.collection(3));
    let terms = json!({"collectionId": collection, "roundDurationMs": site.round_ms});
    let first = site.admin.create_auction(terms.clone());
    alice.bid(&first, 10).ok();
    site.await_finish(&first);
    assert_eq!(alice.get(&format!("/collections/{collection}")).ok()["soldGifts"], 1);
    site.admin.post(&format!("/auctions/{first}/cancel"), json!({})).refused(409, "auction_not_active");

    let second = site.admin.create_auction(terms.clone());
    alice.bid(&second, 20).ok();
    bob.bid(&second, 30).ok();
    assert_has(&site.await_finish(&second), json!({"totalGifts": 2, "giftsLeft": 0}));
    let expected = json!([{"userId": bob.user, "serial": 2}, {"userId": alice.user, "serial": 3}]);
    assert_has(&json!(site.winners(&second)), expected);
    assert_eq!(column(&alice.list(&format!("/users/{}/gifts", alice.user)), "serial"), json!([1, 3]));
    site.admin.post("/auctions", terms).refused(409, "sold_out");
}
