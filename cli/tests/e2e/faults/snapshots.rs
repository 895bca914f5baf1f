//! What keeps a restart short: a snapshot is taken when it is due, and read when it can be.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use crate::support::*;

/// Far fewer than `--snapshot-facts`, at two facts each.
const DEPOSITS: u64 = 150;

#[test]
fn tiny_batches_bring_a_snapshot_and_a_passing_error_does_not_void_it() {
    let mut serve = Serve::start(&["--shards", "1", "--snapshot-facts", "2000"]);
    let admin = serve.admin();
    (0..DEPOSITS).for_each(|_| drop(admin.deposit("alice", 1)));
    let position = serve.server.process.log("took a snapshot")["position"].number();
    serve.server.process.stop();

    // A link to a folder in its place makes each read fail.
    let [part, aside] = [&format!("snapshots/0/{position}/0.part"), "aside"].map(|name| serve.dir.path().join(name));
    fs::rename(&part, &aside).unwrap();
    symlink(".", &part).unwrap();
    let mut server = Server { process: Process::spawn(&mut serve.command()), url: String::new() };
    until("a read to fail twice", || server.metric("outcry_store_errors_total{operation=\"read_snapshot\"") >= 2.0);
    fs::rename(&aside, &part).unwrap();

    server.url = server.process.line(0);
    assert_has(&server.admin().deposit("alice", 1), json!({"available": DEPOSITS + 1}));
    assert!(!server.process.stderr().contains("snapshot cannot be used"));
}
