//! How rounds close in the two modes.

use super::*;

scenarios![
    losing_bids_carry_over,
    a_single_bid_auction_refunds_each_round_and_runs_on,
    a_single_bid_auction_stops_at_its_given_rounds,
    ties_go_to_the_first_accepted,
    selling_out_ends_the_auction_early,
];

fn losing_bids_carry_over(site: &Site) {
    let [a, b, c] = ["a", "b", "c"].map(|name| site.bidder(name, 2000));
    let auction = site.short_auction(json!({"totalGifts": 3, "totalRounds": 3}));
    let path = format!("/auctions/{auction}/bids");
    a.bid(&auction, 1000).ok();
    let winning = json!({"amount": 1500, "requestId": "winning"});
    let accepted = b.post(&path, winning.clone()).ok();

    assert_has(&site.await_round(&auction, 2), json!({"giftsLeft": 2, "activeBids": 1, "priceToWin": 1001}));
    c.post(&path, json!({"amount": 1200, "roundNumber": 1})).refused(409, "round_not_open");
    assert_has(&c.post(&path, json!({"amount": 1200, "roundNumber": 2})).ok(), json!({"roundNumber": 2, "paddle": 3}));
    assert_has(&site.bid_of(&auction, &a), json!({"status": "active", "roundNumber": 2, "rank": 2}));
    assert_eq!([site.wallet(&a), site.wallet(&b)], [[1000, 1000, 0], [500, 0, 1500]]);
    for amount in [1, 9000] {
        b.bid(&auction, amount).refused(409, "already_won");
    }

    let finished = site.await_finish(&auction);
    assert_has(
        &finished,
        json!({"giftsLeft": 0, "activeBids": 0, "acceptedBids": 3, "priceToWin": null, "settling": false}),
    );
    assert_eq!([&a, &b, &c].map(|bidder| site.wallet(bidder)), [[1000, 0, 1000], [500, 0, 1500], [800, 0, 1200]]);
    let award = |serial, bidder: &Client, paddle, amount| {
        let gift = json!({"auctionId": auction, "collectionId": finished["collectionId"], "serial": serial});
        with(gift, json!({"roundNumber": serial, "userId": bidder.user, "paddle": paddle, "amount": amount}))
    };
    let winners = site.winners(&auction);
    assert_has(&json!(winners), json!([award(1, &b, 2, 1500), award(2, &c, 3, 1200), award(3, &a, 1, 1000)]));
    assert_eq!(a.list(&format!("/users/{}/gifts", a.user)), winners[2..]);
    assert_has(&site.bid_of(&auction, &b), json!({"status": "won", "serial": 1, "roundNumber": 1, "rank": null}));
    let capture = a.list(&format!("/users/{}/ledger", a.user)).pop().unwrap();
    assert_has(&capture, json!({"number": 3, "type": "CAPTURE", "amount": 1000, "serial": 3, "auctionId": auction}));
    assert_eq!(b.post(&path, winning).ok(), with(accepted, json!({"duplicate": true})));

    let rounds = a.list(&format!("/auctions/{auction}/rounds"));
    let round =
        |number, price| json!({"roundNumber": number, "gifts": 1, "winnerCount": 1, "lowestWinningAmount": price});
    assert_has(&json!(rounds), json!([round(1, 1500), round(2, 1200), round(3, 1000)]));
    for pair in rounds.windows(2) {
        // A round starts at the deadline before it, unless that close was over a second late.
        let gap = pair[1]["startedAt"].number() - pair[0]["startedAt"].number() - site.round_ms;
        assert!(gap == 0 || gap > 1000, "{pair:?}");
    }
}

fn a_single_bid_auction_refunds_each_round_and_runs_on(site: &Site) {
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| site.bidder(name, 100));
    let auction = site.short_auction(json!({"mode": "single_bid", "totalGifts": 2, "giftsPerRound": 1}));
    alice.bid(&auction, 30).ok();
    bob.bid(&auction, 40).ok();

    assert_has(&site.await_round(&auction, 2), json!({"totalRounds": 2, "activeBids": 0, "giftsLeft": 1}));
    assert_eq!([site.wallet(&alice), site.wallet(&bob)], [[100, 0, 0], [60, 0, 40]]);
    alice.bid(&auction, 50).refused(409, "already_bid");
    bob.bid(&auction, 50).refused(409, "already_bid");
    assert_has(&site.bid_of(&auction, &alice), json!({"status": "refunded", "roundNumber": 1}));

    assert_has(&site.await_round(&auction, 3), json!({"totalRounds": 3}));
    carol.bid(&auction, 1).ok();
    site.await_finish(&auction);
    let expected =
        json!([{"userId": bob.user, "roundNumber": 1}, {"userId": carol.user, "roundNumber": 3, "serial": 2}]);
    assert_has(&json!(site.winners(&auction)), expected);
    let rounds = alice.list(&format!("/auctions/{auction}/rounds?limit=1"));
    assert_eq!(
        [column(&rounds, "winnerCount"), column(&rounds, "lowestWinningAmount")],
        [json!([1, 0, 1]), json!([40, null, 1])]
    );
}

fn a_single_bid_auction_stops_at_its_given_rounds(site: &Site) {
    let users = site.crowd(3, 100);
    let auction =
        site.short_auction(json!({"mode": "single_bid", "totalGifts": 5, "giftsPerRound": 2, "totalRounds": 1}));
    site.batch(&auction, (1..).zip(&users).map(|(amount, user)| json!({"userId": user, "amount": amount})));
    assert_has(&site.await_finish(&auction), json!({"giftsLeft": 3, "roundNumber": 1}));
    assert_eq!(column(&site.winners(&auction), "amount"), json!([3, 2]));
    assert_eq!(site.statement(&users[0]), "DEPOSIT 100, LOCK 1, REFUND 1");
}

fn ties_go_to_the_first_accepted(site: &Site) {
    let (zed, amy, users) = (site.bidder("zed", 500), site.bidder("amy", 500), site.crowd(200, 500));
    let (pair, crowded) = (site.short_auction(json!({})), site.short_auction(json!({"totalGifts": 3})));
    zed.bid(&pair, 500).ok();
    amy.bid(&pair, 500).ok();
    let mut accepted = site.batch(&crowded, users.iter().rev().map(|user| json!({"userId": user, "amount": 500})));
    accepted.sort_by_key(|bid| bid["seq"].number());
    assert_eq!(column(&accepted, "seq"), (1..=200).collect::<Value>());

    site.await_finish(&pair);
    assert_eq!(column(&site.winners(&pair), "userId"), json!([zed.user]));
    site.await_finish(&crowded);
    for bid in &accepted {
        let expected = if bid["seq"].number() <= 3 { [0, 0, 500] } else { [500, 0, 0] };
        assert_eq!(site.admin.wallet(bid["userId"].text()), expected);
    }
    assert_eq!(column(&site.winners(&crowded), "userId"), column(&accepted[..3], "userId"));
}

fn selling_out_ends_the_auction_early(site: &Site) {
    let users = site.crowd(3, 100);
    let auction = site.short_auction(json!({"totalGifts": 2, "giftsPerRound": 2, "totalRounds": 5}));
    site.batch(&auction, (1..).zip(&users).map(|(amount, user)| json!({"userId": user, "amount": amount})));
    assert_has(&site.await_finish(&auction), json!({"roundNumber": 1, "giftsLeft": 0}));
    assert_eq!(site.admin.wallet(&users[0]), [100, 0, 0]);
}
