//! A store that an earlier build wrote, and what it answered then. `tests/golden/README.md` says when to write it anew.

mod write;

use std::{env, fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const STORE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/store.tar.gz");
const ANSWERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/answers.jsonl");

#[test]
fn the_golden_store_opens_whole() {
    if env::var_os("OUTCRY_WRITE_GOLDEN").is_some() {
        write::run();
    }
    for derived in [&[][..], &["history", "snapshots"]] {
        let dir = unpack();
        derived.iter().for_each(|part| fs::remove_dir_all(dir.path().join(part)).unwrap());
        let mut serve = Serve::start_in(dir, &[]);
        assert_eq!(unanswered(&serve.admin()), [""; 0]);
        carry_on(&serve.admin());
        serve.server.process.stop();
        assert!(!serve.server.process.stderr().contains("damaged"), "{}", serve.server.process.stderr());
        serve.audit().ok();
    }
}

#[test]
fn a_store_of_a_newer_format_is_refused_by_name() {
    let dir = unpack();
    let meta = [&[99, 3][..], &crc32fast::hash(&[99, 3]).to_le_bytes()].concat();
    fs::write(dir.path().join("meta"), meta).unwrap();
    for mut command in [serve_command(&dir), audit_command(&dir)] {
        run(&mut command).failed("format 99");
    }
}

/// A copy of the store.
pub fn unpack() -> TempDir {
    let dir = TempDir::new().unwrap();
    run(Command::new("tar").args(["-xzf", STORE, "-C"]).arg(dir.path())).ok();
    dir
}

pub fn serve_command(dir: &TempDir) -> Command {
    let mut command = outcry(&["serve", "--listen", "127.0.0.1:0", "--jwt-secret", token::SECRET, "--data-dir"]);
    command.arg(dir.path());
    command
}

pub fn audit_command(dir: &TempDir) -> Command {
    let mut command = outcry(&["audit", "--data-dir"]);
    command.arg(dir.path());
    command
}

/// Asks all that was asked of the store, and gives the paths that fail with a 5xx. No answer may differ, though it may
/// have gained fields.
pub fn unanswered(admin: &Client) -> Vec<String> {
    let check = |line| {
        let recorded: Value = serde_json::from_str(line).unwrap();
        let (path, expected) = (recorded["path"].text(), &recorded["answer"]);
        let reply = ask(admin, path, &recorded["body"]);
        assert!(reply.status >= 500 || has(&reply.body, expected), "{path}: expected {expected}\n  got {}", reply.text);
        (reply.status >= 500).then(|| path.to_owned())
    };
    fs::read_to_string(ANSWERS).unwrap().lines().filter_map(check).collect()
}

/// A `GET` if there is no body. It waits for history.
fn ask(admin: &Client, path: &str, body: &Value) -> Reply {
    let send = || if body.is_null() { admin.get(path) } else { admin.post(path, body.clone()) };
    eventually(path, || Some(send()).filter(|reply| reply.body["complete"] != false && reply.status != 503))
}

/// The store is not only read: its open auction takes a raise and ends, and its counter goes on.
fn carry_on(admin: &Client) {
    let open = admin.list("/auctions?status=active").pop().unwrap();
    let (id, seq) = (open["id"].text(), open["acceptedBids"].number() + 1);
    let raise = admin.post(&format!("/auctions/{id}/bids"), json!({"userId": "bob", "amount": 5000}));
    assert_has(&raise.ok(), json!({"seq": seq, "paddle": 2, "duplicate": false}));
    admin.post(&format!("/auctions/{id}/cancel"), json!({})).ok();
    admin.await_auction(id, json!({"status": "cancelled"}));
    assert_has(&admin.get("/totals").ok(), json!({"locked": "0"}));

    let key = json!({"entity_type": "order", "uuid": "ffffffff-0000-4000-8000-000000000000"});
    let number: u64 = admin.post("/sequence", key).ok()["sequence_number"].text().parse().unwrap();
    assert!(admin.list("/auctions").iter().all(|auction| auction["number"].number() < number));
}
