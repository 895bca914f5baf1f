//! Which refusals are stored, and which leave no trace.

use std::fs;

use super::*;

#[test]
fn a_refused_withdrawal_stays_refused_across_a_restart() {
    let mut serve = Serve::start(&[]);
    let withdraw = |serve: &Serve, user, amount, id| {
        serve.admin().post(&format!("/users/{user}/withdrawals"), json!({"amount": amount, "requestId": id}))
    };
    serve.admin().deposit("alice", 10);
    // Bob has no wallet yet.
    for user in ["alice", "bob"] {
        withdraw(&serve, user, 50, "out").refused(409, "insufficient_balance");
        serve.admin().deposit(user, 100);
        withdraw(&serve, user, 50, "out").refused(409, "insufficient_balance");
    }
    serve.restart();
    for (user, left) in [("alice", 60), ("bob", 50)] {
        withdraw(&serve, user, 50, "out").refused(409, "insufficient_balance");
        withdraw(&serve, user, 5, "out").refused(422, "idempotency_conflict");
        assert_has(&withdraw(&serve, user, 50, "anew").ok(), json!({"available": left, "duplicate": false}));
    }
    assert_eq!(Site::of(&serve).statement("bob"), "DEPOSIT 100, WITHDRAWAL 50");
    serve.server.process.stop();
    serve.audit().ok();
}

#[test]
fn bids_on_missing_and_ended_auctions_store_nothing() {
    let mut serve = Serve::start(&[]);
    let site = Site::of(&serve);
    let (users, cancelled) = (site.crowd(12, 100), site.long_auction(json!({})));
    let (finished, first) =
        (site.short_auction(json!({})), json!({"userId": users[0], "amount": 10, "requestId": "a"}));
    let answers = [&finished, &cancelled].map(|auction| (auction, site.batch(auction, [first.clone()]).remove(0)));
    site.cancel(&cancelled);
    site.await_finish(&finished);

    // First on the router that saw them end, and then on one that never knew them.
    for _ in 0..2 {
        let site = Site::of(&serve);
        let before = eventually("the journals to rest", || {
            let journals = journals(&serve);
            sleep_until(now_ms() + 1000);
            (journals == self::journals(&serve)).then_some(journals)
        });
        let over = "auction_not_active";
        for (auction, code) in [(UNKNOWN_ID, "auction_not_found"), (&finished, over), (&cancelled, over)] {
            let bids = users.iter().map(|user| json!({"userId": user, "amount": 20, "requestId": "b"}));
            assert_has(&json!(site.batch(auction, bids)), json!(vec![json!({"error": {"code": code}}); users.len()]));
        }
        for (auction, answer) in &answers {
            assert_eq!(site.batch(auction, [first.clone()]), [with(answer.clone(), json!({"duplicate": true}))]);
        }
        assert!(journals(&serve) == before, "a journal has grown");
        serve.restart();
    }
}

/// Their contents, since a file may have room reserved.
fn journals(serve: &Serve) -> [Vec<u8>; 3] {
    [0, 1, 2].map(|shard| fs::read(serve.dir.path().join(format!("journal/{shard}/{:020}.journal", 0))).unwrap())
}
