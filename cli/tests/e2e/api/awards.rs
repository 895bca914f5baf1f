//! Awards as each reader sees them: gifts for others, uniform prices and revocations.

use super::{books::download, lists::take_awards, *};

scenarios![
    a_gift_reaches_its_recipient_and_no_other_bidder,
    a_uniform_price_makes_one_won_bid,
    an_award_is_revoked_and_refunded_once,
];

fn a_gift_reaches_its_recipient_and_no_other_bidder(site: &Site) {
    let [amy, bob, cat, dan] = ["amy", "bob", "cat", "dan"].map(|name| site.bidder(name, 100));
    let (eve, started_at) = (site.bidder("eve", 0), now_ms());
    let auction = site.short_auction(json!({"totalGifts": 4, "allowRecipient": true}));
    let bid = |bidder: &Client, body| bidder.post(&format!("/auctions/{auction}/bids"), body).ok();
    bid(&amy, json!({"amount": 40, "recipient": bob.user, "note": "=With love", "anonymous": true}));
    bid(&bob, json!({"amount": 30, "recipient": bob.user}));
    bid(&cat, json!({"amount": 20, "recipient": bob.user}));
    bid(&dan, json!({"amount": 10, "recipient": eve.user}));
    site.await_finish(&auction);

    let winners = site.winners(&auction);
    let first =
        json!({"userId": amy.user, "recipient": bob.user, "note": "=With love", "anonymous": true, "revoked": false});
    assert_has(&winners[0], first);
    assert!((started_at..now_ms() + 1000).contains(&winners[0]["time"].number()));
    let mut paid = take_awards(&site.admin, &mut String::new(), std::slice::from_ref(&auction));
    paid.sort_by_key(|award| award["serial"].number());
    assert_eq!(paid, winners);

    let gifts = |reader: &Client, of: &Client, limit| {
        let mut gifts = reader.list(&format!("/users/{}/gifts?limit={limit}", of.user));
        gifts.sort_by_key(|award| award["serial"].number());
        gifts
    };
    assert_eq!((gifts(&amy, &amy, 9), gifts(&site.admin, &bob, 9)), (winners[..1].into(), winners[..3].into()));
    assert_eq!(gifts(&eve, &eve, 9), winners[3..], "she has no wallet");
    let mut unsigned = winners[..3].to_vec();
    unsigned[0].as_object_mut().unwrap().remove("userId");
    for limit in [1, 2, 3] {
        assert_eq!(gifts(&bob, &bob, limit), unsigned);
    }

    let path = format!("/auctions/{auction}/winners");
    for award in dan.list(&path) {
        assert!(["userId", "recipient", "note", "anonymous"].iter().all(|field| award.get(field).is_none()), "{award}");
    }
    assert!(download(&site.admin, &path)[1].ends_with(&format!(",false,{},'=With love,true", bob.user)));
    assert!(download(&dan, &path)[1].ends_with(",false,,,"));
}

fn a_uniform_price_makes_one_won_bid(site: &Site) {
    // Her bid is in the indexes of a long ledger, and his among the first entries.
    let [amy, bob, cat] = ["amy", "bob", "cat"].map(|name| site.bidder(name, 1000));
    let long = site.long_auction(json!({}));
    site.batch(&long, (1..=300).map(|amount| json!({"userId": amy.user, "amount": amount})));
    site.cancel(&long);
    let auction = site.short_auction(json!({"totalGifts": 2, "pricing": "uniform"}));
    for (bidder, amount) in [(&amy, 90), (&bob, 70), (&cat, 30)] {
        bidder.bid(&auction, amount).ok();
    }
    site.await_finish(&auction);

    let list = |user: &Client, part| json!(user.list(&format!("/users/{}/{part}", user.user)));
    let won = |amount| json!({"auctionId": auction, "status": "won", "amount": amount});
    assert_has(&list(&amy, "bids"), json!([{"status": "refunded", "reason": "cancelled"}, won(90)]));
    assert_has(&list(&bob, "bids"), json!([won(70)]));
    assert_has(&list(&cat, "bids"), json!([{"status": "refunded", "amount": 30, "reason": "lost"}]));
    assert_has(&list(&amy, "gifts"), json!([{"amount": 30, "bidAmount": 90}]));
    assert_has(&list(&bob, "gifts"), json!([{"amount": 30, "bidAmount": 70}]));
    assert_eq!(site.statement(&bob.user), "DEPOSIT 1000, LOCK 70, CAPTURE 30, REFUND 40");
    let (own, seen) = (list(&bob, "ledger"), site.admin.list(&format!("/users/{}/ledger", bob.user)));
    assert_eq!(column(own.items(), "reason"), json!([null, null, null, "price_difference"]));
    assert_eq!((&own[0]["actor"], &seen[0]["actor"]), (&Value::Null, &json!("operator")));
}

fn an_award_is_revoked_and_refunded_once(site: &Site) {
    let ([amy, bob, cat], collection) = (["amy", "bob", "cat"].map(|name| site.bidder(name, 100)), site.collection(3));
    let terms = json!({"collectionId": collection, "allowRecipient": true, "roundDurationMs": site.round_ms / 2});
    let auctions = [(&amy, 10), (&bob, 20)].map(|(bidder, amount)| {
        let auction = site.long_auction(terms.clone());
        bidder.post(&format!("/auctions/{auction}/bids"), json!({"amount": amount, "recipient": cat.user})).ok();
        site.await_finish(&auction);
        auction
    });
    let revoke = |id: &str, body| site.admin.post(&format!("/awards/{id}/revoke"), body);
    let id = format!("{collection}-1");
    let revoked = revoke(&id, json!({"refund": false, "reason": "fraud"})).ok();
    assert_has(&revoked, json!({"id": id, "userId": amy.user, "amount": 10, "revoked": true}));
    assert_eq!(site.wallet(&amy), [90, 0, 10]);
    for refund in [true, true, false] {
        assert_eq!(revoke(&id, json!({"refund": refund})).ok(), revoked);
        assert_eq!(site.wallet(&amy), [100, 0, 0]);
    }
    assert_eq!(site.statement(&amy.user), "DEPOSIT 100, LOCK 10, CAPTURE 10, REVERSAL 10");

    let gifts = |user: &Client| user.list(&format!("/users/{}/gifts", user.user));
    let mut paid = take_awards(&site.admin, &mut String::new(), &auctions);
    paid.sort_by_key(|award| award["serial"].number());
    assert_eq!((column(&paid, "revoked"), gifts(&cat)), (json!([true, false]), paid.clone()));
    assert_eq!((site.winners(&auctions[0]), gifts(&amy)), (vec![revoked.clone()], vec![revoked]));

    for id in
        [format!("{collection}-3"), format!("{collection}-0"), format!("{collection}-2-7"), format!("{UNKNOWN_ID}-1")]
    {
        revoke(&id, json!({})).refused(404, "award_not_found");
    }
    revoke(&collection, json!({})).invalid("awardId");
    site.admin.as_service().post(&format!("/awards/{collection}-2/revoke"), json!({})).refused(403, "forbidden");
}
