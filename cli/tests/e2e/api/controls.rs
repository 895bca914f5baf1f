//! An operator's controls over an auction: pausing it, editing it, and voiding a bid.

use super::*;

scenarios![
    a_pause_stops_the_clock_and_gives_the_time_back,
    a_paused_auction_opens_no_round,
    a_scheduled_auction_takes_any_setting,
    an_active_auction_keeps_its_terms,
    a_collection_is_edited,
    a_dry_run_makes_nothing,
    a_void_refunds_one_bid,
    a_viewer_reads_and_changes_nothing,
];

fn a_pause_stops_the_clock_and_gives_the_time_back(site: &Site) {
    let (amy, auction) = (site.bidder("amy", 100), site.short_auction(json!({"outageGraceMs": 500, "public": true})));
    let (path, first) = (|action| format!("/auctions/{auction}/{action}"), json!({"amount": 10, "requestId": "first"}));
    amy.post(&path("bids"), first.clone()).ok();
    let paused = site.admin.post(&path("pause"), json!({"reason": "a secret"})).ok();
    assert_has(&paused, json!({"status": "active", "paused": true}));
    let mut socket = site.watch(&amy, &auction);
    assert_eq!(site.admin.post(&path("pause"), json!({})).ok(), paused);
    amy.bid(&auction, 20).refused(409, "auction_paused");
    amy.bid(&auction, 1000).refused(409, "auction_paused");
    assert_has(&amy.post(&path("bids"), first).ok(), json!({"duplicate": true}));
    let left = paused["roundEndTs"].number().saturating_sub(paused["pausedAt"].number());
    eventually("the deadline to pass", || (now_ms() > paused["roundEndTs"].number() + 200).then_some(()));
    assert_eq!(amy.auction(&auction), paused);
    assert!(!amy.get(&format!("/public/auctions/{auction}")).text.contains("secret"));

    let before = now_ms();
    let resumed = site.admin.send("POST", &path("resume"), &[], "").ok();
    let resumed_at = resumed["roundEndTs"].number() - left.max(500);
    assert!((before - 50..now_ms() + 50).contains(&resumed_at), "{resumed}");
    socket.expect("auction_update", json!({"auction": {"paused": false, "roundEndTs": resumed["roundEndTs"]}}));
    assert_has(&site.await_finish(&auction), json!({"revenue": "10", "pausedAt": null}));
    site.admin.post(&path("pause"), json!({})).refused(409, "auction_not_active");
}

fn a_paused_auction_opens_no_round(site: &Site) {
    let auction = site.long_auction(json!({"startsAt": now_ms() + HOUR_MS}));
    let path = format!("/auctions/{auction}");
    site.admin.post(&format!("{path}/pause"), json!({})).ok();
    assert_has(
        &site.admin.patch(&path, json!({"startsAt": null})).ok(),
        json!({"status": "scheduled", "paused": true}),
    );
    site.bidder("amy", 10).bid(&auction, 1).refused(409, "auction_not_active");
    let resumed = site.admin.post(&format!("{path}/resume"), json!({})).ok();
    assert_has(&resumed, json!({"status": "active", "roundNumber": 1}));
}

fn a_scheduled_auction_takes_any_setting(site: &Site) {
    let starts_at = now_ms() + HOUR_MS;
    let auction = site.long_auction(json!({"totalGifts": 10, "giftsPerRound": 5, "maxBid": 50, "startsAt": starts_at}));
    let edit = |body| site.admin.patch(&format!("/auctions/{auction}"), body);
    let rounds = json!([{"durationMs": 2000, "gifts": 1}, {"durationMs": 3000, "gifts": 3}]);
    let steps = [
        (json!({"totalGifts": 20}), json!({"totalRounds": 4, "giftsPerRound": 5, "giftsLeft": 20, "maxBid": 50})),
        (json!({"maxBid": null, "requiredTag": "vip"}), json!({"maxBid": null, "requiredTag": "vip"})),
        (json!({"rounds": rounds}), json!({"totalGifts": 4, "totalRounds": 2, "giftsPerRound": null})),
        (json!({"roundDurationMs": 5000}), json!({"rounds": null, "totalGifts": 4, "giftsPerRound": 2})),
        (json!({"mode": "single_bid", "pricing": "uniform"}), json!({"pricing": "uniform", "startsAt": starts_at})),
    ];
    for (body, fields) in steps {
        let edited = edit(body.clone()).ok();
        assert_has(&edited, fields);
        assert_eq!(edit(body).ok(), edited);
    }
    let before = site.admin.auction(&auction);
    edit(json!({"name": "New", "minBid": 9, "maxBid": 8})).invalid("minBid");
    edit(json!({"refundOutbid": true})).invalid("refundOutbid");
    edit(json!({"collectionId": UNKNOWN_ID})).invalid("collectionId");
    edit(json!({"name": null})).invalid("name");
    edit(json!({"roundEndTs": starts_at})).invalid("roundEndTs");
    assert_eq!(site.admin.auction(&auction), before);
    assert_eq!(site.admin.get(&format!("/collections/{}", before["collectionId"].text())).ok()["totalGifts"], 4);

    let limited = site.long_auction(json!({"collectionId": site.collection(3), "startsAt": starts_at}));
    site.admin.patch(&format!("/auctions/{limited}"), json!({"totalGifts": 4})).refused(409, "sold_out");
}

fn an_active_auction_keeps_its_terms(site: &Site) {
    let auction = site.long_auction(json!({"minBid": 5, "description": "Old"}));
    let (mut socket, shown) = (site.watch(&site.admin, &auction), site.admin.auction(&auction));
    let edit = |body| site.admin.patch(&format!("/auctions/{auction}"), body);
    edit(json!({"name": "New", "minBid": 6})).invalid("minBid");
    edit(json!({"roundEndTs": shown["roundEndTs"].number() - 1})).invalid("roundEndTs");
    let later = shown["roundEndTs"].number() + 1000;
    let body = json!({"name": "New", "description": null, "minBid": 5, "minRaise": 1, "roundEndTs": later});
    let edited = edit(body.clone()).ok();
    assert_has(&edited, json!({"name": "New", "description": null, "roundEndTs": later, "extensions": 0}));
    assert_eq!(edit(body).ok(), edited);
    socket.expect("auction_update", json!({"auction": {"name": "New"}}));
    socket.expect("round_extended", json!({"roundEndTs": later, "reason": "operator"}));
}

fn a_collection_is_edited(site: &Site) {
    let path = format!("/collections/{}", site.collection(3));
    let fields = json!({"imageUrl": "https://shop.example/a.png", "description": "Two\nlines"});
    assert_has(&site.admin.patch(&path, fields.clone()).ok(), with(fields, json!({"name": "Gifts"})));
    site.admin.patch(&path, json!({"name": "Owls", "imageUrl": null, "reason": "a typo"})).ok();
    assert_has(&site.admin.get(&path).ok(), json!({"name": "Owls", "imageUrl": null, "description": "Two\nlines"}));
    site.admin.patch(&path, json!({"totalGifts": 4})).invalid("totalGifts");
}

fn a_dry_run_makes_nothing(site: &Site) {
    let (collection, path) = (site.collection(7), "/auctions?dryRun=true");
    let terms = json!({"collectionId": collection, "totalRounds": 3, "roundDurationMs": HOUR_MS, "requestId": site.name("dry")});
    let planned = json!({"totalGifts": 7, "giftsPerRound": 3, "totalRounds": 3, "name": "Gifts"});
    assert_has(&site.admin.post(path, terms.clone()).ok(), planned.clone());
    site.admin.post("/auctions?dryRun", terms.clone()).invalid("dryRun");
    site.admin.post(path, with(terms.clone(), json!({"totalGifts": 8}))).refused(409, "sold_out");
    assert_eq!(site.admin.list(&format!("/auctions?collectionId={collection}")).len(), 0);
    assert_has(&site.admin.post("/auctions?dryRun=false", terms).created(), planned);
}

fn a_void_refunds_one_bid(site: &Site) {
    let (amy, auction) = (site.bidder("amy", 100), site.long_auction(json!({})));
    let void = |auction: &str, body| site.admin.post(&format!("/auctions/{auction}/bids/{}/void", amy.user), body);
    void(&auction, json!({})).refused(404, "bid_not_found");
    let paddle = amy.bid(&auction, 60).ok()["paddle"].clone();
    let voided = json!({"paddle": paddle, "amount": 60, "status": "refunded", "reason": "voided"});
    assert_has(&void(&auction, json!({"paddle": paddle, "reason": "a shill"})).ok(), voided.clone());
    assert_eq!((site.wallet(&amy), site.admin.auction(&auction)["activeBids"].number()), ([100, 0, 0], 0));

    amy.bid(&auction, 30).ok();
    assert_has(&void(&auction, json!({"paddle": paddle})).ok(), voided);
    void(&auction, json!({"paddle": 99})).refused(404, "bid_not_found");
    assert_eq!(site.wallet(&amy), [70, 30, 0]);

    let single = site.long_auction(json!({"mode": "single_bid"}));
    amy.bid(&single, 5).ok();
    void(&single, json!({})).ok();
    amy.bid(&single, 5).refused(409, "already_bid");
}

fn a_viewer_reads_and_changes_nothing(site: &Site) {
    let (amy, auction, viewer) = (site.bidder("amy", 100), site.long_auction(json!({})), site.admin.as_viewer());
    amy.bid(&auction, 5).ok();
    for path in ["/totals", "/awards", "/ledger", &format!("/users/{}/wallet", amy.user)] {
        viewer.get(path).ok();
    }
    assert_has(&viewer.get(&format!("/auctions/{auction}/leaderboard")).ok()["data"], json!([{"userId": amy.user}]));
    let bid = json!({"amount": 9, "userId": amy.user});
    let writes = viewer.get("/openapi.json").ok()["paths"].as_object().unwrap().clone();
    for (path, method) in
        writes.iter().flat_map(|(path, item)| ["post", "patch"].map(|it| item.get(it).map(|_| (path, it)))).flatten()
    {
        let path = path.split('/').map(|part| if part.starts_with('{') { &auction } else { part }).collect::<Vec<_>>();
        viewer.send(&method.to_uppercase(), &path.join("/"), &[], "").refused(403, "forbidden");
    }
    let mut socket = site.socket(&viewer);
    socket.send("bid", with(bid, json!({"auctionId": auction})));
    socket.expect("error", json!({"code": "forbidden"}));
}
