//! `outcry backup --final`: a store goes on elsewhere as it was, once.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Place, long_auction};
use crate::{
    faults::golden::{self, serve_command},
    support::*,
};

#[test]
fn only_the_first_whole_restore_of_a_final_archive_is_a_move() {
    let (place, mut serve) = (Place::folder(), Serve::start(&[]));
    let auction = serve.admin().create_auction(long_auction());
    let number = serve.admin().auction(&auction)["number"].number();
    place.back_up(&serve.dir, &["--final"]).failed("in use by another Outcry process");
    serve.server.process.stop();
    for _ in 0..2 {
        place.back_up(&serve.dir, &["--final"]).ok();
        run(&mut serve.command()).failed("was sealed by `outcry backup --final`");
    }
    serve.audit().ok();

    let later = (now_ms() + HOUR_MS).to_string();
    for (flags, is_moved) in [(&["--until", &later][..], false), (&[], true), (&[], false)] {
        let restored = place.restored(flags);
        let admin = restored.admin();
        assert_has(&admin.auction(&auction), json!({"status": "active", "paused": !is_moved}));
        let next = admin.auction(&admin.create_auction(long_auction()))["number"].number();
        assert_eq!(next < number + 100, is_moved, "{next} follows {number}");
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn the_released_store_moves_into_a_cluster_and_back() {
    let (there, back) = (Place::bucket(), Place::bucket());
    let (source, mut cluster) = (golden::RELEASED.unpack(), Cluster::start(0, 0));
    there.back_up(&source, &["--final"]).ok();
    run(&mut serve_command(&source)).failed("was sealed");

    let state = |admin: &Client| -> [Vec<Value>; 3] {
        golden::await_settled(admin);
        ["/awards", "/collections", "/ledger"].map(|path| admin.list(path))
    };
    assert!(there.run(&mut cluster.command("restore"), "--from").ok().contains("has moved here"));
    cluster.nodes.push(Server::start(cluster.node_command().args(["--shards", "2"])));
    let admin = cluster.add_router();
    for open in admin.list("/auctions?status=active") {
        assert_has(&open, json!({"paused": false}));
        // Its round is long overdue, and may just have closed.
        admin.post(&format!("/auctions/{}/cancel", open["id"].text()), json!({}));
    }
    let before = state(&admin);
    // What that release had given out is there under the same ids, and a cursor of its kind leads to the rest.
    let given = &golden::RELEASED.records().into_iter().find(|record| record["path"] == "/awards").unwrap()["answer"];
    let one_of_each_shard = outcry_api::cursor::encode("awards", &vec![1_u64, 1]);
    let rest = admin.get(&format!("/awards?limit=1000&cursor={one_of_each_shard}")).ok();
    assert_eq!(2 + rest["data"].items().len(), before[0].len());
    assert!(given["data"].items().iter().all(|old| before[0].iter().any(|award| has(award, old))));
    let cursor = admin.get("/awards?limit=1000").ok()["nextCursor"].clone();
    cluster.nodes[0].process.stop();
    cluster.audit().ok();

    back.run(cluster.command("backup").arg("--final"), "--to").ok();
    run(cluster.node_command().args(["--shards", "2"])).failed("was sealed");
    let dir = TempDir::new().unwrap();
    assert!(back.restore(&dir, &[]).ok().contains("has moved here"));
    let mut serve = Serve::start_in(dir, &["--shards", "2"]);
    assert_eq!(state(&serve.admin()), before);
    assert_has(&serve.admin().get(&format!("/awards?cursor={}", cursor.text())).ok(), json!({"data": []}));
    serve.server.process.stop();
    serve.audit().ok();
}
