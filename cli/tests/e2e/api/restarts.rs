//! What a client may rely on when the server is stopped and started again.

use super::{lists::take_awards, *};

#[test]
fn cursors_ids_and_numbers_outlive_serve() {
    let mut serve = Serve::start(&[]);
    outlive_a_restart(Site::of(&serve), || {
        serve.server.process.stop();
        serve.restart();
        Site::of(&serve)
    });
}

#[test]
#[ignore = "needs scripts/services up"]
fn cursors_ids_and_numbers_outlive_a_clusters_nodes() {
    let mut cluster = Cluster::start(1, 1);
    let (admin, feed_url) = (cluster.routers[0].admin(), cluster.routers[0].url.clone());
    let site = || Site { admin: admin.clone(), feed_url: feed_url.clone(), round_ms: 6000, tag: 0 };
    outlive_a_restart(site(), || {
        cluster.nodes[0].process.stop();
        cluster.nodes[0] = Server::start(&mut cluster.node_command());
        cluster.await_balance();
        site()
    });
}

#[test]
fn an_outage_burns_no_rounds() {
    let mut serve = Serve::start(&[]);
    let site = Site::of(&serve);
    let alice = site.bidder("alice", 100);
    let rounds = [site.round_ms, 1000, HOUR_MS].map(|length| json!({"durationMs": length, "gifts": 1}));
    let auction = site.admin.create_auction(json!({"rounds": rounds}));
    alice.bid(&auction, 10).ok();
    let deadline = site.admin.auction(&auction)["roundEndTs"].number();
    serve.server.process.kill();
    sleep_until(deadline + 1500);
    serve.restart();

    let site = Site::of(&serve);
    let third = site.await_round(&auction, 3);
    let earliest = deadline + 1500 + site.round_ms + 1000;
    assert!(third["roundStartTs"].number() >= earliest, "round 1 got its time back, and round 2 had its full length");
    assert_eq!(site.wallet(&alice), [90, 0, 10]);
}

fn outlive_a_restart(site: Site, restart: impl FnOnce() -> Site) {
    let alice = site.bidder("alice", 0);
    let sell = |site: &Site| {
        let auctions = [(); 3].map(|()| site.short_auction(json!({})));
        auctions.iter().for_each(|auction| {
            drop(site.batch(auction, [json!({"userId": alice.user, "amount": 10, "requestId": "bid"})]))
        });
        auctions.iter().for_each(|auction| drop(site.await_finish(auction)));
        auctions
    };
    let key = |last| json!({"entity_type": "order", "uuid": format!("00000000-0000-4000-8000-00000000000{last}")});
    let mut requests = vec![
        (format!("/users/{}/deposits", alice.user), json!({"amount": 100, "requestId": "in"}), "userId"),
        ("/sequence".into(), key(1), "sequence_number"),
        ("/collections".into(), json!({"name": "Caps", "totalGifts": 1, "requestId": "caps"}), "id"),
        ("/auctions".into(), json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "requestId": "drop"}), "id"),
    ];
    let answer = |site: &Site, (path, body, field): &(String, Value, &str)| {
        Some(site.admin.post(path, body.clone()).body[field].clone()).filter(|value| !value.is_null()).unwrap()
    };
    let mut first: Vec<_> = requests.iter().map(|request| answer(&site, request)).collect();
    assert_eq!(first[1], "1");
    let (earlier, mut cursor) = (sell(&site), String::new());
    assert_eq!(take_awards(&site.admin, &mut cursor, &earlier).len(), 3);
    let repeat = json!({"userId": alice.user, "amount": 10, "requestId": "bid"});
    requests.push((format!("/auctions/{}/bids", earlier[0]), repeat, "duplicate"));
    first.push(json!(true));

    let site = restart();
    assert_eq!(requests.iter().map(|request| answer(&site, request)).collect::<Vec<_>>(), first);
    assert_eq!(site.wallet(&alice), [70, 0, 30]);
    let next: u64 = site.admin.post("/sequence", key(2)).ok()["sequence_number"].text().parse().unwrap();
    assert!(next > 5, "one key and four auctions had numbers before");
    let later = sell(&site);
    let awards = take_awards(&site.admin, &mut cursor, &[earlier, later.clone()].concat());
    assert!(awards.len() == 3 && later.iter().all(|auction| awards.iter().any(|award| award["auctionId"] == *auction)));
}
