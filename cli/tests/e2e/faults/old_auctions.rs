//! Auctions that have left memory give every answer that they gave before, and still take an edit and a revocation.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_old_auction_answers_as_it_did() {
    let mut serve = Serve::start(&[]);
    let admin = serve.admin();
    admin.deposit("amy", 100);
    let terms = json!({"rounds": [{"durationMs": 2000, "gifts": 1}], "description": "Owls", "requestId": "once"});
    let [won, cancelled] = [terms.clone(), json!({"totalGifts": 1, "roundDurationMs": HOUR_MS})].map(|terms| {
        let auction = admin.create_auction(terms);
        admin.as_bidder("amy").bid(&auction, 40).ok();
        auction
    });
    admin.post(&format!("/auctions/{cancelled}/cancel"), json!({})).ok();
    admin.await_auction(&won, json!({"status": "finished"}));
    let answers = |admin: &Client| -> Vec<Value> {
        let own = ["", "/rounds", "/winners", "/leaderboard", "/ladder", "/bids/amy"];
        let paths = [&won, &cancelled].into_iter().flat_map(|id| own.map(|path| format!("/auctions/{id}{path}")));
        let lists = ["/auctions", "/auctions?status=cancelled&order=newest", "/users/amy/bids"].map(String::from);
        let read = |path: String| {
            eventually(&path, || Some(admin.get(&path)).filter(|it| it.status != 503 && it.body["complete"] != false))
                .ok()
        };
        paths.chain(lists).map(read).collect()
    };
    let restart = |serve: &mut Serve, expected: &[Value]| {
        serve.restart();
        until("the auctions to leave memory", || {
            assert_eq!(answers(&serve.admin()), expected);
            serve.server.metric("outcry_old_auctions_read_total") >= 10.0
        });
    };
    let before = answers(&admin);
    serve.server.process.stop();
    serve.flags.extend(["--recent-auctions=0".into(), "--snapshot-facts=1".into()]);
    restart(&mut serve, &before);

    let admin = serve.admin();
    admin.as_bidder("amy").bid(&won, 50).refused(409, "auction_not_active");
    assert_eq!(admin.create_auction(terms), won);
    admin.socket().subscribe(&won);
    let award = before[2]["data"][0]["id"].text();
    admin.post(&format!("/awards/{award}/revoke"), json!({"refund": true})).ok();
    admin.patch(&format!("/auctions/{cancelled}"), json!({"name": "Renamed"})).ok();
    let after = answers(&admin);
    assert_eq!((&after[0]["revenue"], &after[6]["name"]), (&json!("0"), &json!("Renamed")));

    serve.server.process.kill();
    fs::remove_dir_all(serve.dir.path().join("history")).unwrap();
    restart(&mut serve, &after);
    serve.server.process.stop();
    serve.audit().ok();
}
