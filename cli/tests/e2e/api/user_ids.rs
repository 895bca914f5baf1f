//! Any user id reaches every route, and never another user.

use super::*;

scenarios![any_id_reaches_every_route_by_the_query, an_unclear_user_is_refused];

fn any_id_reaches_every_route_by_the_query(site: &Site) {
    let longest = format!("{:|<253}é", site.name("samlp|"));
    let users = [longest, "..".into(), ".".into(), "-".into(), site.name("a/../b"), site.name("a+b &userId=c%41")];
    let auction = site.short_auction(json!({"totalGifts": users.len()}));
    let by_query = |path: &str, user: &str| format!("{path}?userId={}", escape(user));
    for user in &users {
        let pay = |part, amount| {
            let path = by_query(&format!("/users/-/{part}"), user);
            site.admin.post(&path, json!({"amount": amount, "requestId": part})).ok()
        };
        pay("deposits", 60);
        assert_has(&pay("withdrawals", 10), json!({"userId": user, "available": 50}));
    }
    let deposits: Value = users.iter().map(|user| json!({"userId": user, "amount": 50, "requestId": "more"})).collect();
    site.admin.post("/deposits/batch", json!({"items": deposits})).ok();
    site.batch(&auction, users.iter().map(|user| json!({"userId": user, "amount": 10})));
    let long = site.admin.as_bidder(&users[0]);
    long.bid(&auction, 20).ok();
    let mut socket = site.watch(&long, &auction);
    socket.send("bid", json!({"auctionId": auction, "amount": 30, "requestId": "r".repeat(255)}));
    socket.expect("bid_accepted", json!({"userId": long.user}));
    assert_eq!(site.admin.get(&format!("/auctions/{auction}/leaderboard")).ok()["data"][0]["userId"], long.user);
    socket.expect("wallet_update", json!({"userId": long.user, "spent": 30}));
    site.await_finish(&auction);

    let (winners, awards) = (site.winners(&auction), site.admin.list("/awards"));
    for (user, spent) in users.iter().zip([30, 10, 10, 10, 10, 10]) {
        let (wallet, won) =
            (json!({"userId": user, "available": 100 - spent}), json!({"userId": user, "amount": spent}));
        for client in [site.admin.clone(), site.admin.as_bidder(user)] {
            let get = |path: &str| client.get(&by_query(path, user)).ok();
            let list = |path: &str| json!(client.list(&by_query(path, user)));
            assert_has(&get("/users/-/wallet"), wallet.clone());
            assert_has(&get(&format!("/auctions/{auction}/bids/-")), won.clone());
            assert_has(&get(&format!("/auctions/{auction}/dashboard")), json!({"wallet": wallet, "myBid": won}));
            assert_has(&list("/users/-/bids"), json!([won]));
            assert_has(&list("/users/-/gifts"), json!([won]));
            assert_has(list("/users/-/ledger").items().last().unwrap(), json!({"type": "CAPTURE", "amount": spent}));
        }
        assert!([&winners, &awards].iter().all(|list| list.iter().any(|award| has(award, &won))), "{user}");
    }
    assert_eq!(site.wallet(&long), [70, 0, 30]);
    assert_has(&site.bid_of(&auction, &long), json!({"status": "won"}));
    assert_has(&site.admin.get("/users/-/wallet").ok(), json!({"userId": "-", "spent": 10}));
}

fn an_unclear_user_is_refused(site: &Site) {
    let (alice, bob, auction) = (site.bidder("alice", 5), site.name("bob"), site.long_auction(json!({})));
    let user = &alice.user;
    for address in [
        format!("{user}/deposits?userId={bob}"),
        format!("-/deposits?userId={user}&userId={bob}"),
        "-/deposits?userId=".into(),
        "-/deposits?userId=%FF".into(),
        format!("-/deposits?userId={}", "x".repeat(256)),
    ] {
        site.admin.post(&format!("/users/{address}"), json!({"amount": 1, "requestId": "a"})).invalid("userId");
    }
    site.admin
        .post(&format!("/users/-/deposits?userid={user}"), json!({"amount": 1, "requestId": "a"}))
        .invalid("userid");
    alice.get(&format!("/users/-/wallet?userId={bob}")).refused(403, "forbidden");
    assert_eq!(alice.get(&format!("/users/{user}/wallet?userId={user}")).ok()["available"], 5);

    // What a proxy that decodes paths makes of a user whose id ends in a slash.
    alice.bid(&auction, 5).ok();
    site.admin.get(&format!("/auctions/{auction}/bids/{user}/")).refused(404, "not_found");
}
