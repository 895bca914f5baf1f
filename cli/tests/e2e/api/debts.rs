//! Frozen wallets, chargebacks and debt.

use super::*;

scenarios![a_frozen_wallet_neither_bids_nor_withdraws, a_chargeback_voids_the_newest_bids, a_debt_takes_what_comes_in];

fn a_frozen_wallet_neither_bids_nor_withdraws(site: &Site) {
    let (amy, auction, service) = (site.bidder("amy", 100), site.long_auction(json!({})), site.admin.as_service());
    let post = |action, body| service.post(&format!("/users/{}/{action}", amy.user), body);
    amy.bid(&auction, 40).ok();
    let mut socket = site.watch(&amy, &auction);
    let frozen = post("freeze", json!({"reason": "a stolen card"})).ok();
    assert_has(&frozen, json!({"frozen": true, "locked": 40, "version": 3}));
    assert_eq!(post("freeze", json!({})).ok(), frozen);
    socket.expect("wallet_update", json!({"frozen": true}));
    amy.bid(&auction, 50).refused(409, "account_frozen");
    let withdrawal = json!({"amount": 1, "requestId": "out"});
    post("withdrawals", withdrawal.clone()).refused(409, "account_frozen");
    site.admin.deposit(&amy.user, 5);

    assert_has(&post("freeze", json!({"voidBids": true})).ok(), json!({"available": 105, "locked": 0}));
    assert_has(&site.bid_of(&auction, &amy), json!({"status": "refunded", "reason": "voided"}));
    assert_has(&post("unfreeze", json!({})).ok(), json!({"frozen": false, "version": 6}));
    post("withdrawals", withdrawal).refused(409, "account_frozen");
    amy.bid(&auction, 50).ok();
    assert_eq!(site.statement(&amy.user), "DEPOSIT 100, LOCK 40, DEPOSIT 5, REFUND 40, LOCK 50");
}

fn a_chargeback_voids_the_newest_bids(site: &Site) {
    let (amy, auctions) = (site.bidder("amy", 100), [(); 3].map(|()| site.long_auction(json!({}))));
    auctions.iter().for_each(|auction| _ = amy.bid(auction, 30).ok());
    let charge = |amount, id| {
        site.admin.post(&format!("/users/{}/chargebacks", amy.user), json!({"amount": amount, "requestId": id}))
    };
    assert_has(&charge(4, "small").ok(), json!({"available": 6, "debt": 0, "frozen": false}));
    let after = json!({"available": 16, "locked": 30, "debt": 0, "frozen": true});
    assert_has(&charge(50, "large").ok(), with(after.clone(), json!({"duplicate": false})));
    assert_has(&charge(50, "large").ok(), with(after, json!({"duplicate": true})));
    charge(51, "large").refused(422, "idempotency_conflict");
    let bids = auctions.map(|auction| site.bid_of(&auction, &amy));
    assert_eq!(column(&bids, "status"), json!(["active", "refunded", "refunded"]));
    let end = "CHARGEBACK 4, CHARGEBACK 6, REFUND 30, CHARGEBACK 30, REFUND 30, CHARGEBACK 14";
    assert!(site.statement(&amy.user).ends_with(end), "{}", site.statement(&amy.user));
}

fn a_debt_takes_what_comes_in(site: &Site) {
    let user = site.name("stranger");
    let charged = site.admin.post(&format!("/users/{user}/chargebacks"), json!({"amount": 50, "requestId": "c"})).ok();
    assert_has(&charged, json!({"available": 0, "debt": 50, "frozen": true}));
    assert!(site.admin.get("/totals").ok()["debt"].text().parse::<u64>().unwrap() >= 50);
    assert_has(&site.admin.deposit(&user, 20), json!({"available": 0, "debt": 30}));
    assert_has(&site.admin.deposit(&user, 40), json!({"available": 10, "debt": 0, "frozen": true}));
    assert_eq!(site.statement(&user), "DEPOSIT 20, CHARGEBACK 20, DEPOSIT 40, CHARGEBACK 30");
}
