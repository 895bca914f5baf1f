//! Everyone's ledger, lists from their newest end, and downloads.

use super::*;

scenarios![
    every_entry_comes_once_to_a_kept_cursor,
    the_ledger_is_filtered_by_time_type_and_auction,
    a_ledger_and_the_auctions_page_from_the_newest,
    downloads_are_whole_and_run_nothing_in_a_spreadsheet,
];

/// Reads a lasting list on from the cursor to its end. `path` has a query.
pub(super) fn take(client: &Client, path: &str, cursor: &mut String) -> Vec<Value> {
    let mut items = Vec::new();
    loop {
        let page = client.get(&format!("{path}&cursor={cursor}")).ok();
        *cursor = page["nextCursor"].text().into();
        items.extend_from_slice(page["data"].items());
        if page["complete"] == true && page["data"].items().is_empty() {
            return items;
        }
    }
}

/// The lines of a download, after its byte order mark.
#[track_caller]
pub(super) fn download(client: &Client, path: &str) -> Vec<String> {
    let reply = client.send("GET", path, &[("accept", "text/csv")], "");
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("text/csv; charset=utf-8")), "{}", reply.text);
    reply.text.strip_prefix('\u{feff}').unwrap().split_terminator("\r\n").map(Into::into).collect()
}

#[test]
fn a_cursor_from_past_a_copy_that_was_put_back_is_gone_for_good() {
    let mut serve = Serve::start(&["--shards", "1"]);
    let cursors = |admin: &Client| {
        ["/ledger", "/awards"].map(|path| format!("{path}?cursor={}", admin.get(path).ok()["nextCursor"].text()))
    };
    serve.admin().deposit("amy", 1);
    let early = cursors(&serve.admin());
    serve.server.process.stop();
    let copy = tempfile::TempDir::new().unwrap();
    run(std::process::Command::new("cp").arg("-a").arg(serve.dir.path().join(".")).arg(copy.path())).ok();
    serve.restart();
    serve.admin().deposit("amy", 2);
    let late = cursors(&serve.admin());

    let restored = Serve::start_in(copy, &["--shards", "1"]);
    for amount in 3..6 {
        late.iter().for_each(|path| drop(restored.admin().get(path).refused(410, "cursor_gone")));
        restored.admin().deposit("amy", amount);
    }
    let [entries, awards] = early.map(|path| column(restored.admin().get(&path).ok()["data"].items(), "amount"));
    assert_eq!((entries, awards), (json!([3, 4, 5]), json!([])));
}

#[test]
fn a_bidders_download_keeps_to_their_rate_and_may_outlast_the_idle_time_out() {
    let serve = Serve::start(&["--bidder-rate", "1", "--idle-timeout", "3s"]);
    let items: Vec<_> = (0..7000).map(|id| json!({"userId": "amy", "amount": 1, "requestId": id})).collect();
    serve.admin().post("/deposits/batch", json!({"items": items})).ok();
    let started_at = now_ms();
    assert_eq!(download(&serve.admin().as_bidder("amy"), "/users/amy/ledger").len(), 7001);
    assert!(now_ms() - started_at > 4000, "seven parts, of which two are free");
}

fn every_entry_comes_once_to_a_kept_cursor(site: &Site) {
    let (path, mut cursor) = (format!("/ledger?limit=17&from={}", now_ms() - 1000), String::new());
    let (users, auction) = (site.crowd(20, 100), site.long_auction(json!({})));
    let mut entries = Vec::new();
    for (amount, url) in [(10, &site.feed_url), (20, &site.admin.url)] {
        site.batch(&auction, users.iter().map(|user| json!({"userId": user, "amount": amount})));
        entries.extend(take(&site.admin.as_service().at(url), &path, &mut cursor));
    }
    site.cancel(&auction);
    entries.extend(take(&site.admin, &path, &mut cursor));
    for user in &users {
        let own: Vec<_> = entries.iter().filter(|entry| entry["userId"] == *user).cloned().collect();
        assert_eq!(column(&own, "type"), json!(["DEPOSIT", "LOCK", "LOCK", "REFUND"]));
        assert_eq!(own, site.admin.list(&format!("/users/{user}/ledger")));
    }
    site.bidder("amy", 0).get("/ledger").refused(403, "forbidden");
}

fn the_ledger_is_filtered_by_time_type_and_auction(site: &Site) {
    let (amy, [first, second]) = (site.bidder("amy", 1000), [(); 2].map(|()| site.long_auction(json!({}))));
    amy.bid(&first, 10).ok();
    // Enough batches for some spans to be passed over.
    (1..=80).for_each(|amount| drop(amy.bid(&second, amount).ok()));
    site.cancel(&first);
    let all = site.admin.list(&format!("/users/{}/ledger", amy.user));
    let found = |query: &str| {
        let mut entries = take(&site.admin, &format!("/ledger?{query}"), &mut String::new());
        entries.retain(|entry| entry["userId"] == amy.user);
        entries
    };
    assert_eq!(found(&format!("auctionId={first}&limit=1")), [all[1].clone(), all[82].clone()]);
    assert_eq!(found(&format!("auctionId={second}")), all[2..82]);
    assert_eq!(found("type=REFUND,DEPOSIT"), [all[0].clone(), all[82].clone()]);
    assert_eq!(found(&format!("type=REFUND&auctionId={second}")), [Value::Null; 0]);
    let (from, to) = (all[20]["time"].number(), all[70]["time"].number());
    let within: Vec<_> = all.iter().filter(|entry| (from..to).contains(&entry["time"].number())).cloned().collect();
    assert_eq!(found(&format!("from={from}&to={to}")), within);
    assert_eq!(found("to=2020-01-01T00:00:00Z"), [Value::Null; 0]);

    for (query, field) in
        [("type=LOCK,lock", "type"), ("from=today", "from"), ("from=2&to=1", "to"), ("auctionId=7", "auctionId")]
    {
        site.admin.get(&format!("/ledger?{query}")).invalid(field);
    }
    site.admin
        .get(&format!("/ledger?cursor={}", site.admin.get("/awards").ok()["nextCursor"].text()))
        .invalid("cursor");
}

fn a_ledger_and_the_auctions_page_from_the_newest(site: &Site) {
    let amy = site.bidder("amy", 0);
    let path = format!("/users/{}/ledger?order=newest", amy.user);
    assert_has(&amy.get(&path).ok(), json!({"data": [], "nextCursor": null, "complete": true}));
    (1..=7).for_each(|amount| drop(site.admin.deposit(&amy.user, amount)));
    for (query, numbers) in
        [("limit=3", json!([7, 6, 5, 4, 3, 2, 1])), ("limit=2&offset=4", json!([3, 2, 1])), ("offset=9", json!([]))]
    {
        assert_eq!(column(&amy.list(&format!("{path}&{query}")), "number"), numbers);
    }
    let cursor = amy.get(&format!("{path}&limit=1")).ok()["nextCursor"].text().to_owned();
    amy.get(&format!("/users/{}/ledger?cursor={cursor}", amy.user)).invalid("cursor");

    let made: Vec<_> = (0..7).map(|_| site.long_auction(json!({}))).collect();
    let listed = |query| {
        let mut auctions = amy.list(&format!("/auctions?limit=3&{query}"));
        auctions.retain(|auction| made.iter().any(|id| auction["id"] == *id));
        auctions.iter().map(|auction| auction["id"].text().to_owned()).collect::<Vec<_>>()
    };
    let mut expected = listed("order=oldest");
    expected.reverse();
    assert_eq!(
        (expected.len(), &listed("order=newest"), &listed("order=newest&status=active")),
        (7, &expected, &expected)
    );
    amy.get("/auctions?order=best").invalid("order");
}

fn downloads_are_whole_and_run_nothing_in_a_spreadsheet(site: &Site) {
    let (amy, tag) = (site.bidder("amy", 10_000), site.tag);
    let names = ["=1+1", " @x", "'q", "Зоя, \"z\""].map(|name| site.bidder(name, 100));
    let (long, short) = (site.long_auction(json!({})), site.short_auction(json!({"totalGifts": 4})));
    (0..).zip(&names).for_each(|(index, bidder)| drop(bidder.bid(&short, 50 - index).ok()));
    site.batch(&long, (1..=2500).map(|amount| json!({"userId": amy.user, "amount": amount})));

    let own = download(&amy, &format!("/users/{}/ledger?limit=1", amy.user));
    assert!(own[0].starts_with("time,userId,number,type,amount,auctionId,"), "{}", own[0]);
    let numbers: Vec<u64> = own[1..].iter().map(|line| line.split(',').nth(2).unwrap().parse().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter(1..=2501));
    assert_eq!(own[1].find("Z,"), Some("2030-01-01T00:00:00.000".len()), "{}", own[1]);
    assert!(download(&amy, &format!("/users/{}/ledger?order=newest", amy.user))[1..].iter().eq(own[1..].iter().rev()));
    assert_eq!(download(&site.admin, &format!("/ledger?auctionId={long}"))[1..], own[2..]);

    site.await_finish(&short);
    let path = format!("/auctions/{short}/winners");
    let cells =
        [format!("'=1+1-{tag}"), format!("' @x-{tag}"), format!("''q-{tag}"), format!("\"Зоя, \"\"z\"\"-{tag}\"")];
    let (shown, hidden) = (download(&site.admin, &path), download(&amy, &path));
    assert_eq!((shown.len(), hidden.len()), (5, 5));
    for (index, cell) in (1..).zip(cells) {
        assert!(shown[index].contains(&format!(",{cell},")), "{}", shown[index]);
        assert_eq!(shown[index].replace(&cell, ""), hidden[index]);
    }
    for accept in ["*/*", "text/csv;q=0", "text/csv;q=0.5, application/json"] {
        assert_eq!(amy.send("GET", &path, &[("accept", accept)], "").ok()["data"].items().len(), 4);
    }
    let unknown = format!("/auctions/{UNKNOWN_ID}/winners");
    amy.send("GET", &unknown, &[("accept", "text/csv")], "").refused(404, "auction_not_found");
}
