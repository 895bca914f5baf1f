//! Who may bid, what winners pay, and whom a gift is for.

use super::*;

scenarios![a_tag_admits_bidders, winners_pay_the_best_losing_bid, a_dedication_needs_the_auctions_leave];

fn a_tag_admits_bidders(site: &Site) {
    let (amy, auction) = (site.bidder("amy", 100), site.long_auction(json!({"requiredTag": "vip"})));
    let tagged = |tags| {
        amy.with_token(&token::hs256(
            token::SECRET,
            &with(token::claims(&amy.user, None), json!({"outcry_tags": tags})),
        ))
    };
    let (path, bid) = (format!("/auctions/{auction}/bids"), json!({"amount": 10, "requestId": "first"}));
    amy.post(&path, bid.clone()).refused(403, "not_eligible");
    tagged(json!(["VIP", "new"])).bid(&auction, 1000).refused(403, "not_eligible");
    tagged(json!(["new", "vip"])).post(&path, bid.clone()).ok();
    assert_has(&amy.post(&path, bid).ok(), json!({"duplicate": true}));
    site.admin.as_service().post(&path, json!({"amount": 20, "userId": amy.user})).ok();
    let mut socket = site.socket(&tagged(json!("vip")));
    socket.send("bid", json!({"auctionId": auction, "amount": 30}));
    socket.expect("bid_accepted", json!({"amount": 30}));

    site.admin.post(&format!("/auctions/{auction}/pause"), json!({})).ok();
    site.admin.post(&format!("/users/{}/freeze", amy.user), json!({})).ok();
    amy.bid(&auction, 40).refused(403, "not_eligible");
    tagged(json!(["vip"])).bid(&auction, 40).refused(409, "account_frozen");
}

fn winners_pay_the_best_losing_bid(site: &Site) {
    let bidders = ["amy", "bob", "cy"].map(|name| site.bidder(name, 100));
    let uniform = json!({"totalGifts": 2, "pricing": "uniform"});
    site.admin
        .post("/auctions", with(uniform.clone(), json!({"roundDurationMs": 1000, "refundOutbid": true})))
        .invalid("pricing");
    let auction = site.short_auction(uniform);
    let mut socket = site.watch(&site.admin, &auction);
    bidders.iter().zip([90, 40, 40]).for_each(|(bidder, amount)| _ = bidder.bid(&auction, amount).ok());
    socket.expect("round_closed", json!({"winners": [{"amount": 40}, {"amount": 40}]}));
    let finished = site.await_finish(&auction);
    assert!(
        finished["revenue"] == "80" && finished["endedAt"].number() >= finished["roundEndTs"].number(),
        "{finished}"
    );
    let rounds = site.admin.list(&format!("/auctions/{auction}/rounds"));
    assert_has(&json!(rounds), json!([{"revenue": "80", "lowestWinningAmount": 40}]));
    assert_eq!(site.statement(&bidders[0].user), "DEPOSIT 100, LOCK 90, CAPTURE 40, REFUND 50");
    assert_eq!(site.statement(&bidders[1].user), "DEPOSIT 100, LOCK 40, CAPTURE 40");
    assert_has(&site.bid_of(&auction, &bidders[0]), json!({"status": "won", "amount": 90}));
    assert_has(&site.bid_of(&auction, &bidders[2]), json!({"status": "refunded", "reason": "lost"}));
}

fn a_dedication_needs_the_auctions_leave(site: &Site) {
    let (amy, auction) = (site.bidder("amy", 100), site.long_auction(json!({})));
    let bid =
        |auction: &str, fields| amy.post(&format!("/auctions/{auction}/bids"), with(json!({"amount": 5}), fields));
    for fields in [json!({"recipient": "bob"}), json!({"note": "Hi"}), json!({"anonymous": true})] {
        bid(&auction, fields).invalid("allowRecipient");
    }
    bid(&auction, json!({"recipient": null, "note": "", "anonymous": false})).ok();
    let open = site.long_auction(json!({"allowRecipient": true}));
    bid(&open, json!({"note": "é".repeat(128)})).invalid("note");
    let to = |recipient| json!({"recipient": recipient, "requestId": "once"});
    bid(&open, to("mum")).ok();
    bid(&open, to("dad")).refused(422, "idempotency_conflict");
    assert_has(&bid(&open, to("mum")).ok(), json!({"duplicate": true}));

    // The longest texts, in more bids than one message to a shard can hold.
    let (users, text) = (site.crowd(1500, 5), "x".repeat(255));
    let items = users
        .iter()
        .map(|user| json!({"userId": user, "amount": 5, "requestId": text, "recipient": text, "note": text}));
    assert!(site.batch(&open, items).iter().all(|result| result["seq"].is_u64()));
    site.cancel(&open);
}
