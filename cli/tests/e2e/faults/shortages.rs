//! Near its memory limit or a full disk, a server takes on nothing new and finishes what it has.

use serde_json::json;

use crate::support::*;

#[test]
fn only_what_is_new_is_refused_and_a_running_auction_finishes() {
    for (resource, flag) in [("memory", "--memory-limit=1MiB"), ("disk", "--disk-reserve=1000 PB")] {
        let mut serve = Serve::start(&[]);
        let terms = |id| json!({"totalGifts": 1, "totalRounds": 1, "roundDurationMs": HOUR_MS, "requestId": id});
        let collection = |id| json!({"name": "Owls", "totalGifts": 1, "requestId": id});
        let payment = |id| json!({"amount": 100, "requestId": id});
        let admin = serve.admin();
        let auction = admin.create_auction(terms("first"));
        let owls = admin.post("/collections", collection("first")).created();
        admin.post("/users/alice/deposits", payment("first")).ok();
        assert_eq!(serve.server.metric("outcry_shortage"), 0.0);

        serve.server.process.kill();
        serve.server = Server::start(serve.command().arg(flag));
        let admin = serve.admin();
        assert_eq!(serve.server.metric(&format!("outcry_shortage{{resource=\"{resource}\"}}")), 1.0);
        for (path, body) in [
            ("/users/bob/deposits", payment("second")),
            ("/users/bob/withdrawals", payment("third")),
            ("/auctions", terms("second")),
            ("/collections", collection("second")),
        ] {
            let problem = admin.post(path, body).refused(503, "unavailable");
            assert!(problem.to_string().contains(resource), "{path}: {problem}");
        }

        assert_has(&admin.post("/users/alice/deposits", payment("first")).ok(), json!({"duplicate": true}));
        assert_eq!(admin.post("/auctions", terms("first")).body["id"], *auction);
        assert_eq!(admin.post("/collections", collection("first")).body["id"], owls["id"]);
        let item = |user| json!({"userId": user, "amount": 100, "requestId": "batch"});
        let batch = admin.post("/deposits/batch", json!({"items": [item("bob"), item("alice")]})).ok();
        assert_has(&batch["results"], json!([{"error": {"code": "unavailable"}}, {"available": 200}]));

        admin.as_bidder("alice").bid(&auction, 150).ok();
        admin.post(&format!("/auctions/{auction}/cancel"), json!({})).ok();
        admin.await_auction(&auction, json!({"status": "cancelled"}));
        assert_eq!(admin.wallet("alice"), [200, 0, 0]);

        // A refusal did nothing, so its request id is still good.
        serve.restart();
        assert_has(&serve.admin().post("/users/bob/deposits", payment("second")).ok(), json!({"duplicate": false}));
        serve.server.process.kill();
        serve.audit().ok();
    }
}

#[test]
fn deposits_for_new_users_end_at_the_memory_limit_and_the_store_opens_again() {
    /// Far more than the limit has room for.
    const MOST_BATCHES: u64 = 2000;
    const BATCH: u64 = 1000;
    let mut serve = Serve::start(&[]);
    let limit = format!("--memory-limit={}", serve.server.metric("process_resident_memory_bytes") as u64 + (32 << 20));
    serve.server.process.kill();
    serve.server = Server::start(serve.command().arg(&limit));

    let mut wallets = 0;
    let refused = (0..MOST_BATCHES).any(|batch| {
        let item = |index| json!({"userId": format!("{batch:030}-{index:030}"), "amount": 1, "requestId": "first"});
        let answer = serve.admin().post("/deposits/batch", json!({"items": Vec::from_iter((0..BATCH).map(item))})).ok();
        wallets += answer["results"].items().iter().filter(|result| result["available"] == 1).count() as u64;
        wallets < (batch + 1) * BATCH
    });
    assert!(refused && wallets > 0, "{wallets} wallets");
    assert_eq!(serve.server.process.log("refusing new wallets and auctions")["resource"], "memory");

    serve.server.process.kill();
    serve.server = Server::start(serve.command().arg(&limit));
    assert_has(&serve.admin().get("/totals").ok(), json!({"deposited": wallets.to_string()}));
}
