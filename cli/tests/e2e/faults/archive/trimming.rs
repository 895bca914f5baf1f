//! `--keep-journal`: whatever needs a trimmed batch gets it from the archive, and refuses without one.

use std::fs;

use serde_json::json;

use super::{Place, flip_last_byte, on};
use crate::{faults::golden::serve_command, support::*};

const FLAGS: [&str; 4] = ["--snapshot-facts", "10", "--keep-journal", "1s"];

/// Writes facts and no rows, which brings on snapshots, until `is_done`.
fn churn(admin: &Client, is_done: impl Fn() -> bool) {
    let auction = admin.create_auction(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "minBid": 2}));
    let refused = json!({"items": vec![json!({"userId": "alice", "amount": 1}); 5]});
    until("the journal to be trimmed", || {
        admin.post(&format!("/auctions/{auction}/bids/batch"), refused.clone()).ok();
        is_done()
    });
}

#[test]
fn a_trimmed_data_directory_is_whole_with_its_archive() {
    let place = Place::folder();
    let mut serve = place.serve(&[&FLAGS[..], &["--shards", "1"]].concat());
    serve.admin().deposit("alice", 100);
    let first_segment = serve.dir.path().join(format!("journal/0/{:020}.journal", 0));
    churn(&serve.admin(), || !first_segment.exists());
    let ledger = serve.admin().list("/users/alice/ledger");
    serve.server.process.stop();

    serve.audit().failed("batch 0 of the journal of shard 0 was trimmed: give the store's archive with --archive");
    place.run(&mut on(&serve.dir, "audit"), "--archive").ok();
    let second = Place::folder();
    second.back_up(&serve.dir, &[]).failed("--archive");
    second.back_up(&serve.dir, &["--archive", &place.url]).ok();
    assert_eq!(second.audit().ok(), place.audit().ok());

    // First the archive's snapshots stand in for the store's, and then its batches stand in for those.
    for archived_snapshots_work in [true, false] {
        for derived in ["snapshots", "history"] {
            let _ = fs::remove_dir_all(serve.dir.path().join(derived));
        }
        run(&mut serve_command(&serve.dir)).failed("was trimmed");
        if !archived_snapshots_work {
            let folders = fs::read_dir(place.path("snapshots/0")).unwrap().map(|entry| entry.unwrap().path());
            folders.filter(|path| path.is_dir()).for_each(|folder| flip_last_byte(&folder.join("0.part")));
        }
        serve.restart();
        assert_eq!(serve.admin().list("/users/alice/ledger"), ledger);
        assert_eq!(
            serve.server.process.stderr().contains("using a snapshot from the archive"),
            archived_snapshots_work
        );
        serve.server.process.stop();
    }
}

#[test]
#[ignore = "needs scripts/services"]
fn a_trimmed_keyspace_is_whole_with_its_bucket() {
    let (place, mut cluster) = (Place::bucket(), Cluster::start(0, 0));
    let mut node = cluster.node_command();
    node.envs(place.variables.clone()).args(FLAGS).args(["--shards", "1", "--archive", &place.url]);
    cluster.nodes.push(Server::start(&mut node));
    let admin = cluster.add_router();
    admin.deposit("alice", 100);
    churn(&admin, || cluster.nodes[0].process.stderr().contains("trimmed the journal"));

    cluster.audit().failed("was trimmed");
    cluster.nodes[0].process.stop();
    assert!(place.run(&mut cluster.command("audit"), "--archive").ok().contains("payments  100 deposited"));
}
