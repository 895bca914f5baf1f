//! Paging, cursors, and the lists that come from history.

use super::*;

scenarios![
    a_leaderboard_pages_by_cursor_or_offset,
    auctions_and_collections_page_without_loss,
    a_users_history_pages_in_order,
    bids_and_gifts_are_found_in_a_long_ledger,
    awards_come_once_to_a_kept_cursor,
    bad_paging_is_refused,
];

/// Reads `/awards` on from the cursor until history has no more, and gives those of these auctions.
pub(super) fn take_awards(client: &Client, cursor: &mut String, auctions: &[String]) -> Vec<Value> {
    let mut awards = Vec::new();
    until("the end of the awards", || {
        let query = if cursor.is_empty() { String::new() } else { format!("&cursor={cursor}") };
        let page = client.get(&format!("/awards?limit=7{query}")).ok();
        assert!(page["data"].items().len() <= 7);
        *cursor = page["nextCursor"].text().into();
        awards.extend_from_slice(page["data"].items());
        page["complete"] == true && page["data"].items().is_empty()
    });
    awards.retain(|award| auctions.iter().any(|auction| award["auctionId"] == *auction));
    awards
}

fn a_leaderboard_pages_by_cursor_or_offset(site: &Site) {
    let (users, auction) = (site.crowd(250, 100), site.long_auction(json!({})));
    let mut bids = site
        .batch(&auction, (0..).zip(&users).map(|(index, user)| json!({"userId": user, "amount": 1 + index * 7 % 20})));
    bids.sort_by_key(|bid| (std::cmp::Reverse(bid["amount"].number()), bid["paddle"].number()));
    let place = |(rank, bid): (u64, &Value)| json!({"rank": rank, "paddle": bid["paddle"], "amount": bid["amount"], "userId": bid["userId"]});
    let expected: Vec<_> = (1..).zip(&bids).map(place).collect();

    let path = format!("/auctions/{auction}/leaderboard");
    let page = |query| site.admin.get(&format!("{path}{query}")).ok();
    assert_eq!(page("")["data"].items(), &expected[..100]);
    assert_eq!(site.admin.list(&format!("{path}?limit=33")), expected);
    assert_eq!(page("?offset=120&limit=5")["data"].items(), &expected[120..125]);
    assert_has(&page("?limit=1000"), json!({"data": expected, "nextCursor": null}));
    assert_has(&page("?offset=250"), json!({"data": [], "nextCursor": null}));
}

fn auctions_and_collections_page_without_loss(site: &Site) {
    let auctions: Vec<_> = (0..12).map(|_| site.admin.auction(&site.long_auction(json!({})))).collect();
    for (path, field) in [
        ("/auctions?limit=5", "id"),
        ("/auctions?status=active&limit=5", "id"),
        ("/collections?limit=5", "collectionId"),
    ] {
        assert_eq!(site.admin.get(path).ok()["data"].items().len(), 5);
        let listed = site.admin.list(path);
        for auction in &auctions {
            assert_eq!(listed.iter().filter(|item| item["id"] == auction[field]).count(), 1, "{path}");
        }
    }
}

fn a_users_history_pages_in_order(site: &Site) {
    let (alice, bob) = (site.bidder("alice", 1000), site.bidder("bob", 1000));
    let auctions = [(); 3].map(|()| site.short_auction(json!({})));
    for auction in &auctions {
        alice.bid(auction, 10).ok();
    }
    bob.bid(&auctions[1], 20).ok();
    let open = site.long_auction(json!({}));
    site.batch(&open, (1..=25).map(|amount| json!({"userId": alice.user, "amount": amount})));
    auctions.iter().for_each(|auction| drop(site.await_finish(auction)));

    let list = |part, limit| alice.list(&format!("/users/{}/{part}?limit={limit}", alice.user));
    assert_eq!(column(&list("ledger", 4), "number"), (1..=32).collect::<Value>());
    let tail = alice.get(&format!("/users/{}/ledger?offset=30", alice.user)).ok();
    assert_eq!(column(tail["data"].items(), "number"), json!([31, 32]));
    for part in ["ledger", "bids", "gifts"] {
        assert_eq!(list(part, 2), list(part, 1000), "{part}");
    }
    let bids = list("bids", 1);
    assert_eq!((bids.len(), list("gifts", 1).len()), (4, 2));
    let ends = [("won", 10), ("refunded", 10), ("won", 10), ("active", 25)];
    for (auction, (status, amount)) in auctions.iter().chain([&open]).zip(ends) {
        let listed = bids.iter().find(|bid| bid["auctionId"] == *auction).unwrap();
        assert_has(listed, json!({"userId": alice.user, "status": status, "amount": amount, "paddle": 1}));
    }
}

fn bids_and_gifts_are_found_in_a_long_ledger(site: &Site) {
    let (alice, bob) = (site.bidder("alice", 10_000), site.bidder("bob", 1000));
    let [early, raised, late] = [(); 3].map(|()| site.long_auction(json!({"minBid": 5})));
    let won_early = site.short_auction(json!({}));
    alice.bid(&won_early, 10).ok();
    alice.bid(&early, 4).refused(409, "bid_too_low");
    alice.bid(&early, 11).ok();
    site.await_finish(&won_early);
    // From here on, her entries are indexed.
    site.batch(&raised, (5..=600).map(|amount| json!({"userId": alice.user, "amount": amount})));
    let [won_late, lost] = [(); 2].map(|()| site.short_auction(json!({})));
    alice.bid(&won_late, 12).ok();
    alice.bid(&lost, 13).ok();
    bob.bid(&lost, 20).ok();
    alice.bid(&late, 4).refused(409, "bid_too_low");
    alice.bid(&late, 14).ok();
    site.cancel(&early);
    [&won_late, &lost].into_iter().for_each(|auction| drop(site.await_finish(auction)));

    let path = |part| format!("/users/{}/{part}", alice.user);
    let bid = |auction: &str, status, amount| json!({"auctionId": auction, "status": status, "amount": amount});
    let bids = json!([
        bid(&won_early, "won", 10),
        bid(&early, "refunded", 11),
        bid(&raised, "active", 600),
        bid(&won_late, "won", 12),
        bid(&lost, "refunded", 13),
        bid(&late, "active", 14),
    ]);
    for limit in [1, 2, 1000] {
        let list = |part| alice.list(&format!("{}?limit={limit}", path(part)));
        assert_has(&list("bids").into(), bids.clone());
        assert_eq!(column(&list("gifts"), "auctionId"), json!([won_early, won_late]));
    }

    // A cursor of 0.1.0 holds a journal position after the entry's number.
    let after_entry_300 = |part: &'static str| {
        let cursor = outcry_api::cursor::encode(&format!("{part} {}", alice.user), &(300_u64, 77_u64));
        alice.get(&format!("{}?limit=3&cursor={cursor}", path(part))).ok()["data"].items().to_vec()
    };
    assert_eq!(column(&after_entry_300("ledger"), "number"), json!([301, 302, 303]));
    assert_eq!(column(&after_entry_300("bids"), "auctionId"), json!([won_late, lost, late]));
    assert_eq!(column(&after_entry_300("gifts"), "auctionId"), json!([won_late]));
}

fn awards_come_once_to_a_kept_cursor(site: &Site) {
    let (users, mut cursor) = (site.crowd(10, 100), String::new());
    take_awards(&site.admin, &mut cursor, &[]);
    let start = cursor.clone();
    let auctions: Vec<_> = (0..4).map(|_| site.short_auction(json!({"totalGifts": 8}))).collect();
    for auction in &auctions {
        site.batch(auction, users.iter().map(|user| json!({"userId": user, "amount": 10})));
    }

    // It reads while they are being paid for, and at both routers.
    let (readers, mut awards) = ([site.admin.clone(), site.admin.at(&site.feed_url)], Vec::new());
    until("every award", || {
        readers.iter().for_each(|reader| awards.extend(take_awards(reader, &mut cursor, &auctions)));
        awards.len() >= 32
    });
    let sorted = |mut awards: Vec<Value>| {
        awards.sort_by_key(|award| award["id"].to_string());
        awards
    };
    let winners = sorted(
        auctions.iter().flat_map(|auction| site.admin.list(&format!("/auctions/{auction}/winners?limit=3"))).collect(),
    );
    assert_eq!(sorted(awards), winners);
    assert_eq!(take_awards(&site.admin, &mut cursor, &auctions), [Value::Null; 0]);
    assert_eq!(sorted(take_awards(&site.admin, &mut start.clone(), &auctions)), winners);
}

fn bad_paging_is_refused(site: &Site) {
    let auction = site.long_auction(json!({}));
    let of_auction = ["leaderboard", "rounds", "winners"].map(|part| format!("/auctions/{auction}/{part}"));
    let others = [
        "/auctions",
        "/collections",
        "/awards",
        "/ledger",
        "/events",
        "/users/a/ledger",
        "/users/a/bids",
        "/users/a/gifts",
    ];
    for path in of_auction.iter().map(String::as_str).chain(others) {
        for limit in ["0", "1001", "-1", "many"] {
            site.admin.get(&format!("{path}?limit={limit}")).invalid("limit");
        }
        site.admin.get(&format!("{path}?cursor=nonsense")).invalid("cursor");
    }
    let of_awards = site.admin.get("/awards").ok()["nextCursor"].clone();
    site.admin.get(&format!("/auctions?cursor={}", of_awards.text())).invalid("cursor");
    site.admin.get(&format!("{}?offset=-1", of_auction[0])).invalid("offset");
    site.admin.get("/auctions?status=open").invalid("status");
    site.admin.get("/auctions?collectionId=7").invalid("collectionId");
}
