//! Deposits, withdrawals, ledgers, totals and sequence numbers.

use std::collections::BTreeSet;

use super::*;

scenarios![
    money_comes_in_and_goes_out,
    a_payment_is_made_once,
    a_wallet_has_a_ceiling,
    a_bad_deposit_in_a_batch_fails_alone,
    a_key_keeps_its_sequence_number,
    no_sequence_number_is_given_twice,
];

#[test]
fn totals_on_serve() {
    super::on_serve(totals_cover_every_wallet);
}

/// It needs a site with no money yet, and nobody else there.
pub(super) fn totals_cover_every_wallet(site: &Site) {
    let users = site.crowd(3, MAX_AMOUNT);
    site.admin.post(&format!("/users/{}/withdrawals", users[0]), json!({"amount": 7, "requestId": "out"})).ok();
    let auctions = [(site.short_auction(json!({})), 100), (site.long_auction(json!({})), 30)];
    for (auction, amount) in &auctions {
        site.admin.as_bidder(&users[1]).bid(auction, *amount).ok();
    }
    site.await_finish(&auctions[0].0);
    let (deposited, available) = ((3 * MAX_AMOUNT).to_string(), (3 * MAX_AMOUNT - 137).to_string());
    assert_eq!(
        site.admin.get("/totals").ok(),
        json!({"deposited": deposited, "withdrawn": "7", "available": available, "locked": "30", "spent": "100", "debt": "0"})
    );
}

fn money_comes_in_and_goes_out(site: &Site) {
    let (alice, start) = (site.bidder("alice", 0), now_ms());
    let path = |part| format!("/users/{}/{part}", alice.user);
    let empty = alice.get(&path("wallet")).ok();
    assert_has(&empty, json!({"userId": alice.user, "available": 0, "locked": 0, "spent": 0}));
    assert_has(&alice.get(&path("ledger")).ok(), json!({"data": [], "nextCursor": null}));

    let paid = site.admin.post(&path("deposits"), json!({"amount": 100, "requestId": "in"})).ok();
    assert_has(&paid, json!({"userId": alice.user, "available": 100, "locked": 0, "spent": 0, "duplicate": false}));
    assert!(paid["version"].number() > empty["version"].number());
    let auction = site.long_auction(json!({}));
    alice.post(&format!("/auctions/{auction}/bids"), json!({"amount": 60, "requestId": "bid"})).ok();

    let withdraw = |amount, id| site.admin.post(&path("withdrawals"), json!({"amount": amount, "requestId": id}));
    assert_eq!(
        withdraw(41, "too much").refused(409, "insufficient_balance")["detail"],
        "Insufficient available balance"
    );
    assert_has(&withdraw(40, "out").ok(), json!({"available": 0, "locked": 60, "duplicate": false}));

    let ledger = alice.list(&path("ledger"));
    let expected = json!([
        {"number": 1, "type": "DEPOSIT", "amount": 100, "requestId": "in", "auctionId": null},
        {"number": 2, "type": "LOCK", "amount": 60, "auctionId": auction},
        {"number": 3, "type": "WITHDRAWAL", "amount": 40, "requestId": "out"},
    ]);
    assert_has(&json!(ledger), expected);
    assert!(ledger.iter().all(|entry| (start - 1000..=now_ms() + 1000).contains(&entry["time"].number())));
}

fn a_payment_is_made_once(site: &Site) {
    let (alice, bob) = (site.name("alice"), site.name("bob"));
    let pay = |user: &str, part, body| site.admin.post(&format!("/users/{user}/{part}"), body);
    let keyed = |key, body: &str| {
        site.admin.send("POST", &format!("/users/{alice}/deposits"), &[("Idempotency-Key", key)], body)
    };
    pay(&alice, "deposits", json!({"amount": 100})).invalid("requestId");
    pay(&alice, "withdrawals", json!({"amount": 100, "requestId": null})).invalid("requestId");

    let repeats = at_once(0..8, |_| pay(&alice, "deposits", json!({"amount": 100, "requestId": "a"})).ok());
    assert_eq!(repeats.iter().filter(|paid| paid["duplicate"] == false).count(), 1);
    assert_has(&keyed("a", r#"{"amount": 100}"#).ok(), json!({"available": 100, "duplicate": true}));
    assert_has(&keyed("a", r#"{"amount": 100, "requestId": "a"}"#).ok(), json!({"duplicate": true}));
    keyed("b", r#"{"amount": 100, "requestId": "c"}"#).invalid("requestId");
    pay(&alice, "deposits", json!({"amount": 101, "requestId": "a"})).refused(422, "idempotency_conflict");
    pay(&alice, "withdrawals", json!({"amount": 100, "requestId": "a"})).refused(422, "idempotency_conflict");
    assert_has(&pay(&bob, "deposits", json!({"amount": 5, "requestId": "a"})).ok(), json!({"duplicate": false}));

    for duplicate in [false, true] {
        let paid = pay(&alice, "withdrawals", json!({"amount": 100, "requestId": "w"})).ok();
        assert_has(&paid, json!({"available": 0, "duplicate": duplicate}));
    }
    assert_eq!(site.statement(&alice), "DEPOSIT 100, WITHDRAWAL 100");
}

fn a_wallet_has_a_ceiling(site: &Site) {
    let alice = site.bidder("alice", MAX_AMOUNT);
    alice.bid(&site.long_auction(json!({})), 10).ok();
    let one_more = json!({"amount": 1, "requestId": "more"});
    site.admin.post(&format!("/users/{}/deposits", alice.user), one_more).refused(409, "balance_limit");
    assert_eq!(site.wallet(&alice), [MAX_AMOUNT - 10, 10, 0]);
}

fn a_bad_deposit_in_a_batch_fails_alone(site: &Site) {
    let (alice, bob) = (site.name("alice"), site.name("bob"));
    let items = json!([
        {"userId": alice, "amount": 5, "requestId": "a"},
        {"userId": alice, "amount": 0, "requestId": "b"},
        {"userId": alice, "amount": 5, "requestId": "a"},
        {"userId": alice, "amount": 6, "requestId": "a"},
        {"userId": alice, "amount": 6},
        "nonsense",
        {"userId": bob, "amount": 7, "requestId": "a"},
    ]);
    let expected = json!([
        {"userId": alice, "available": 5, "duplicate": false},
        {"error": {"code": "invalid_request"}},
        {"userId": alice, "available": 5, "duplicate": true},
        {"error": {"code": "idempotency_conflict"}},
        {"error": {"code": "invalid_request"}},
        {"error": {"code": "invalid_request"}},
        {"userId": bob, "available": 7, "duplicate": false},
    ]);
    assert_has(&site.admin.post("/deposits/batch", json!({"items": items})).ok()["results"], expected);
}

fn a_key_keeps_its_sequence_number(site: &Site) {
    let (order, uuid) = (site.name("order"), "550e8400-e29b-41d4-a716-446655440000");
    let ask = |kind: &str, uuid: &str| site.admin.post("/sequence", json!({"entity_type": kind, "uuid": uuid}));
    let first = ask(&order, uuid).ok();
    assert_has(&first, json!({"status": "NEW", "entity_type": order, "uuid": uuid}));
    for spelling in [uuid.to_owned(), uuid.to_uppercase(), uuid.replace('-', "")] {
        assert_has(
            &ask(&order, &spelling).ok(),
            json!({"status": "EXISTING", "sequence_number": first["sequence_number"]}),
        );
    }
    let other = ask(&site.name("invoice"), uuid).ok();
    assert!(other["status"] == "NEW" && other["sequence_number"] != first["sequence_number"]);

    ask(&order, "550e8400").invalid("uuid");
    ask("", uuid).invalid("entity_type");
    ask(&"x".repeat(65), uuid).invalid("entity_type");
    ask(&"x".repeat(64), uuid).ok();
}

fn no_sequence_number_is_given_twice(site: &Site) {
    let routers = [site.admin.clone(), site.admin.at(&site.feed_url)];
    let answers = at_once(0..60, |index| {
        let key =
            json!({"entity_type": site.name("race"), "uuid": format!("00000000-0000-4000-8000-{:012}", index / 2)});
        routers[index % 2].post("/sequence", key).ok()
    });
    let mut numbers = BTreeSet::new();
    for pair in answers.chunks(2) {
        assert_eq!(pair[0]["sequence_number"], pair[1]["sequence_number"]);
        assert_ne!(pair[0]["status"], pair[1]["status"]);
        assert!(numbers.insert(pair[0]["sequence_number"].text().parse::<u64>().unwrap()));
    }
    for _ in 0..3 {
        assert!(numbers.insert(site.admin.auction(&site.long_auction(json!({})))["number"].number()));
    }
    assert!(!numbers.contains(&0));
}
