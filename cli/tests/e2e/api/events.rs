//! The event log.

use std::collections::BTreeSet;

use super::{books::take, *};

scenarios![
    a_drop_is_told_once_to_a_kept_cursor,
    every_action_of_an_operator_is_told_with_its_actor,
    a_long_poll_ends_with_an_event_or_its_wait,
];

#[test]
fn events_and_their_cursors_outlive_a_crash_and_the_loss_of_history() {
    let mut serve = Serve::start(&[]);
    let (site, mut cursor) = (Site::of(&serve), String::new());
    let (users, auction) = (site.crowd(41, 1000), site.long_auction(json!({})));
    for (amount, user) in (1..).zip(&users[..40]) {
        site.batch(&auction, [json!({"userId": user, "amount": amount})]);
    }
    let path = "/events?types=outbid&limit=7";
    let told = take(&site.admin, path, &mut cursor);
    assert_eq!(column(&told, "userId"), json!(users[..39]));

    serve.server.process.kill();
    std::fs::remove_dir_all(serve.dir.path().join("history")).unwrap();
    serve.restart();
    let site = Site::of(&serve);
    assert_eq!(take(&site.admin, path, &mut String::new()), told);
    site.batch(&auction, [json!({"userId": users[40], "amount": 100})]);
    assert_eq!(column(&take(&site.admin, path, &mut cursor), "userId"), json!([users[39]]));
}

fn a_drop_is_told_once_to_a_kept_cursor(site: &Site) {
    let [amy, bob] = ["amy", "bob"].map(|name| site.bidder(name, 100));
    let auction = site.short_auction(json!({}));
    let (path, mut cursor) = (format!("/events?auctionId={auction}&limit=2"), String::new());
    amy.bid(&auction, 10).ok();
    bob.bid(&auction, 20).ok();
    let mut events = take(&site.admin.as_service(), &path, &mut cursor);
    site.await_finish(&auction);
    events.extend(take(&site.admin.at(&site.feed_url), &path, &mut cursor));
    assert_eq!(BTreeSet::from_iter(events.iter().map(|event| event["id"].text())).len(), events.len());

    // The payer's shard tells of a win, by a clock of its own.
    let won = events.extract_if(.., |event| event["type"] == "won").collect::<Value>();
    let award = site.winners(&auction).remove(0);
    assert_has(&won, json!([{"userId": bob.user, "amount": 20, "awardId": award["id"], "serial": 1}]));
    let expected = json!([
        {"type": "auction_created", "actor": "operator", "reason": null},
        {"type": "auction_started"},
        {"type": "outbid", "auctionId": auction, "userId": amy.user, "amount": 10, "priceToWin": 21},
        {"type": "round_closed", "roundNumber": 1, "winnerCount": 1, "lowestWinningAmount": 20, "revenue": "20"},
        {"type": "auction_finished", "cancelled": false, "revenue": "20"},
    ]);
    assert_has(&json!(events), expected);
    assert!(events.is_sorted_by_key(|event| event["time"].number()));

    let first = site.admin.get(&format!("/events?auctionId={auction}&types=auction_finished,outbid&limit=1")).ok();
    assert_eq!(first["data"], json!([events[2]]));
    site.admin.get("/events?types=outbid,lost").invalid("types");
    amy.get("/events").refused(403, "forbidden");
}

fn every_action_of_an_operator_is_told_with_its_actor(site: &Site) {
    let (amy, path) = (site.bidder("amy", 100), format!("/events?from={}", now_ms() - 1000));
    let collection = site.collection(1);
    let auction = site.long_auction(json!({"collectionId": collection}));
    amy.bid(&auction, 10).ok();
    let (of_auction, of_user) = (format!("/auctions/{auction}"), format!("/users/{}", amy.user));
    let actions = [
        (
            "PATCH",
            format!("/collections/{collection}"),
            json!({"name": "Owls"}),
            json!({"type": "collection_edited", "fields": ["name"]}),
        ),
        ("PATCH", of_auction.clone(), json!({"name": "Owl"}), json!({"type": "auction_edited", "fields": ["name"]})),
        ("POST", format!("{of_auction}/pause"), json!({}), json!({"type": "auction_paused", "auctionId": auction})),
        ("POST", format!("{of_auction}/resume"), json!({}), json!({"type": "auction_resumed"})),
        (
            "POST",
            format!("{of_auction}/bids/{}/void", amy.user),
            json!({}),
            json!({"type": "bid_voided", "amount": 10, "paddle": 1}),
        ),
        ("POST", format!("{of_user}/freeze"), json!({}), json!({"type": "user_frozen", "userId": amy.user})),
        ("POST", format!("{of_user}/unfreeze"), json!({}), json!({"type": "user_unfrozen"})),
        (
            "POST",
            format!("{of_user}/chargebacks"),
            json!({"amount": 130, "requestId": "c"}),
            json!({"type": "chargeback", "amount": 130, "debt": 30}),
        ),
        ("POST", format!("{of_auction}/cancel"), json!({}), json!({"type": "auction_cancelled"})),
    ];
    let mut cursor = String::new();
    let created = take(&site.admin, &format!("{path}&types=collection_created"), &mut cursor);
    assert_eq!(created.iter().filter(|event| event["collectionId"] == collection).count(), 1);
    for (index, (method, route, body, expected)) in actions.into_iter().enumerate() {
        let reason = site.name(&format!("reason {index}"));
        let body = with(body, json!({"reason": reason})).to_string();
        (0..2).for_each(|_| drop(site.admin.send(method, &route, &[], &body).ok()));
        let mut told = take(&site.admin, &path, &mut cursor);
        told.retain(|event| event["reason"] == reason && event["type"] == expected["type"]);
        assert_has(&json!(told), json!([with(expected, json!({"actor": "operator"}))]));
    }
}

fn a_long_poll_ends_with_an_event_or_its_wait(site: &Site) {
    let auction = site.long_auction(json!({}));
    let poll = |wait| site.admin.get(&format!("/events?auctionId={auction}&types=auction_paused&wait={wait}"));
    let started_at = now_ms();
    assert_has(&poll(1).ok(), json!({"data": [], "complete": true}));
    assert!(now_ms() - started_at >= 1000);
    thread::scope(|scope| {
        let polled = scope.spawn(|| poll(60).ok());
        thread::sleep(std::time::Duration::from_millis(300));
        site.admin.post(&format!("/auctions/{auction}/pause"), json!({})).ok();
        assert_has(&polled.join().unwrap(), json!({"data": [{"type": "auction_paused"}]}));
    });
    poll(61).invalid("wait");
}
