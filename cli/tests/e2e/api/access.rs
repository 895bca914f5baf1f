//! Who may do what.

use super::*;

scenarios![
    each_route_needs_its_role,
    a_bidder_acts_only_as_themselves,
    bidders_see_each_other_only_as_paddles,
    some_routes_need_no_token,
];

fn each_route_needs_its_role(site: &Site) {
    let (alice, auction, collection) = (site.bidder("alice", 100), site.long_auction(json!({})), site.collection(1));
    let user = &alice.user;
    let payment = |id| json!({"amount": 1, "requestId": id});
    let key = json!({"entity_type": site.name("role"), "uuid": "00000000-0000-4000-8000-000000000001"});
    let callers = [alice.clone(), site.admin.as_service(), site.admin.clone()];
    let (bidder, service, admin) = (0, 1, 2);
    let routes = [
        (bidder, "/collections".into(), None),
        (bidder, format!("/collections/{collection}"), None),
        (bidder, "/auctions".into(), None),
        (bidder, format!("/auctions/{auction}"), None),
        (bidder, format!("/auctions/{auction}/bids"), Some(json!({"amount": 5, "userId": user, "requestId": "b"}))),
        (bidder, format!("/auctions/{auction}/bids/{user}"), None),
        (bidder, format!("/auctions/{auction}/leaderboard"), None),
        (bidder, format!("/auctions/{auction}/dashboard"), None),
        (bidder, format!("/auctions/{auction}/rounds"), None),
        (bidder, format!("/auctions/{auction}/winners"), None),
        (bidder, format!("/users/{user}/wallet"), None),
        (bidder, format!("/users/{user}/ledger"), None),
        (bidder, format!("/users/{user}/bids"), None),
        (bidder, format!("/users/{user}/gifts"), None),
        (service, format!("/auctions/{auction}/bids/batch"), Some(json!({"items": []}))),
        (service, format!("/users/{user}/deposits"), Some(payment("in"))),
        (service, format!("/users/{user}/withdrawals"), Some(payment("out"))),
        (service, "/deposits/batch".into(), Some(json!({"items": []}))),
        (service, "/awards".into(), None),
        (service, "/totals".into(), None),
        (service, "/sequence".into(), Some(key)),
        (service, format!("/users/{user}/chargebacks"), Some(payment("back"))),
        (service, format!("/users/{user}/freeze"), Some(json!({}))),
        (service, format!("/users/{user}/unfreeze"), Some(json!({}))),
        (admin, format!("/auctions/{auction}/bids/{user}/void"), Some(json!({}))),
        (admin, format!("/auctions/{auction}/pause"), Some(json!({}))),
        (admin, format!("/auctions/{auction}/resume"), Some(json!({}))),
        (admin, "/collections".into(), Some(json!({"name": "Caps", "totalGifts": 1}))),
        (admin, "/auctions".into(), Some(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS}))),
        (admin, format!("/auctions/{auction}/cancel"), Some(json!({}))),
    ];
    for (least, path, body) in routes {
        let call = |client: &Client| body.clone().map_or_else(|| client.get(&path), |body| client.post(&path, body));
        let anonymous = call(&Client::new(&alice.url));
        assert!(anonymous.header("www-authenticate").is_some_and(|scheme| scheme.starts_with("Bearer")), "{path}");
        anonymous.refused(401, "unauthorized");
        for (rank, caller) in callers.iter().enumerate() {
            let reply = call(caller);
            if rank < least {
                reply.refused(403, "forbidden");
            } else {
                assert!(matches!(reply.status, 200 | 201), "{path} as {}: {}", caller.user, reply.text);
            }
        }
    }
}

fn a_bidder_acts_only_as_themselves(site: &Site) {
    let (alice, bob, auction) = (site.bidder("alice", 100), site.bidder("bob", 100), site.long_auction(json!({})));
    let bids = format!("/auctions/{auction}/bids");
    bob.bid(&auction, 10).ok();
    for part in ["wallet", "ledger", "bids", "gifts"] {
        alice.get(&format!("/users/{}/{part}", bob.user)).refused(403, "forbidden");
    }
    alice.get(&format!("/users/{}/wallet", alice.user.to_uppercase())).refused(403, "forbidden");
    alice.get(&format!("{bids}/{}", bob.user)).refused(403, "forbidden");
    alice.post(&bids, json!({"amount": 50, "userId": bob.user})).refused(403, "forbidden");
    let mut socket = alice.socket();
    socket.send("bid", json!({"auctionId": auction, "amount": 50, "userId": bob.user}));
    socket.expect("error", json!({"code": "forbidden"}));
    assert_eq!([site.wallet(&alice), site.wallet(&bob)], [[100, 0, 0], [90, 10, 0]]);

    let service = site.admin.as_service();
    service.bid(&auction, 50).invalid("userId");
    site.admin.bid(&auction, 50).invalid("userId");
    assert_has(&service.post(&bids, json!({"amount": 50, "userId": bob.user})).ok(), json!({"userId": bob.user}));
}

fn bidders_see_each_other_only_as_paddles(site: &Site) {
    let (alice, bob) = (site.bidder("alice", 100), site.bidder("bob", 100));
    let auction = site.short_auction(json!({}));
    bob.bid(&auction, 60).ok();
    let mut socket = site.watch(&alice, &auction);
    let read = |client: &Client, part| client.get(&format!("/auctions/{auction}/{part}")).ok();
    assert_eq!(read(&alice, "leaderboard")["data"], json!([{"rank": 1, "paddle": 1, "amount": 60}]));
    assert_eq!(read(&alice, "dashboard")["top"], json!([{"rank": 1, "paddle": 1, "amount": 60}]));
    assert_has(&read(&site.admin.as_service(), "leaderboard")["data"], json!([{"userId": bob.user}]));

    socket.expect("auction_finished", json!({}));
    assert!(!json!(socket.seen).to_string().contains(&bob.user));
    assert_has(&json!(site.winners(&auction)), json!([{"userId": bob.user}]));
    assert_has(&read(&alice, "winners")["data"], json!([{"paddle": 1, "amount": 60, "serial": 1, "userId": null}]));
}

fn some_routes_need_no_token(site: &Site) {
    let anyone = Client::new(&site.admin.url);
    anyone.get("/healthz").ok();
    anyone.get("/readyz").ok();
    assert!(anyone.get("/openapi.json").ok()["paths"]["/auctions"]["post"].is_object());
    let page = anyone.get("/");
    assert!(page.status == 200 && page.header("content-type").unwrap().starts_with("text/html"));

    site.admin.get("/metrics").refused(404, "not_found");
    let wrong_method = site.admin.send("DELETE", "/auctions", &[], "");
    assert!(wrong_method.header("allow").unwrap().contains("POST"));
    wrong_method.refused(405, "method_not_allowed");
}
