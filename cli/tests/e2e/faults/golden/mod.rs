//! Stores that earlier builds wrote, and what they answered then. `tests/golden/README.md` describes them.

mod files;
mod write;

use std::{env, fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use self::files::Golden;
pub use self::files::await_settled;
use crate::support::*;

pub const RELEASED: Golden = Golden("0.1.0");
const YEAR_2200: Golden = Golden("year-2200");
/// What a return to true time changes in an open auction and its bids.
const MOVED_FIELDS: [&str; 3] = ["roundStartTs", "roundEndTs", "version"];

#[test]
fn the_store_of_0_1_0_opens_whole() {
    opens_whole(RELEASED, "2");
}

#[test]
fn the_store_of_2200_opens_whole_at_its_own_time() {
    opens_whole(YEAR_2200, "3");
}

#[test]
fn the_store_of_2200_returns_to_true_time() {
    let started_at = now_ms();
    let mut serve = Serve::start_in(unpack(), &[]);
    let open = serve.admin().list("/auctions?status=active").pop().unwrap();
    assert!((started_at..=now_ms()).contains(&(open["roundEndTs"].number() - 60_000)), "its round had just begun");
    assert_eq!(unanswered(&serve.admin()), [""; 0]);
    carry_on(&serve.admin());
    serve.server.process.stop();
    serve.audit().ok();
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

/// A copy of the store of 2200.
pub fn unpack() -> TempDir {
    YEAR_2200.unpack()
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

/// Asks the store of 2200, at true time, all that was asked of it. Gives the paths that fail with a 5xx.
pub fn unanswered(admin: &Client) -> Vec<String> {
    let mut records = YEAR_2200.records();
    for record in &mut records {
        files::visit_objects(record, &|object| {
            if object.get("status") == Some(&json!("active")) {
                object.retain(|field, _| !MOVED_FIELDS.contains(&field.as_str()));
            }
        });
    }
    files::compare(admin, &records)
}

fn opens_whole(golden: Golden, shards: &str) {
    if env::var("OUTCRY_WRITE_GOLDEN").is_ok_and(|name| name == golden.0) {
        write::run(golden);
    }
    let written_at = golden.written_at();
    for derived in [&[][..], &["history", "snapshots"]] {
        let (dir, machine) = (golden.unpack(), Machine::new());
        derived.iter().for_each(|part| fs::remove_dir_all(dir.path().join(part)).unwrap());
        machine.set_clock_ahead((written_at as i64 - now_ms() as i64) / 1000 + 1);
        let mut serve = Serve::start_with(machine.variables(), dir, &["--shards", shards]);
        let admin = serve.admin().as_admin_until(written_at + HOUR_MS);
        files::await_settled(&admin);
        assert_eq!(files::compare(&admin, &golden.records()), [""; 0]);
        let log = serve.server.process.stderr();
        assert_eq!(log.contains("replaying the whole journal"), derived.is_empty(), "{log}");
        assert!(!log.contains("damaged") && !log.contains("set it back"), "{log}");

        let awards = golden.records().into_iter().find(|record| record["path"] == "/awards").unwrap();
        let rest = admin.get(&format!("/awards?cursor={}", awards["answer"]["nextCursor"].text()));
        match golden.0 {
            // Its captures were in flight when it was packed, so it is a copy from before that cursor.
            "0.1.0" => _ = rest.refused(410, "cursor_gone"),
            _ => assert_has(&rest.ok(), json!({"data": [], "complete": true})),
        }
        let deposits = admin.list("/ledger?type=DEPOSIT");
        let deposited: u128 = deposits.iter().map(|entry| u128::from(entry["amount"].number())).sum();
        assert_eq!(admin.get("/totals").ok()["deposited"], deposited.to_string());
        assert_eq!(admin.list("/events?types=won").len(), admin.list("/awards").len());

        // Now each journal has new batches behind the old ones.
        carry_on(&admin);
        let state = |admin: &Client| {
            ["/auctions", "/collections", "/awards", "/ledger", "/events"].map(|path| admin.list(path))
        };
        let before = (state(&admin), admin.get("/totals").ok());
        serve.restart();
        let admin = admin.at(&serve.server.url);
        assert_eq!((state(&admin), admin.get("/totals").ok()), before);
        serve.server.process.stop();
        serve.audit().ok();
    }
}

/// The store is not only read: its open auctions take a raise and end, and new ones follow the old.
fn carry_on(admin: &Client) {
    for open in admin.list("/auctions?status=active") {
        let (id, seq) = (open["id"].text(), open["acceptedBids"].number() + 1);
        let last = admin.list(&format!("/auctions/{id}/leaderboard")).pop().unwrap();
        let raise = json!({"userId": last["userId"], "amount": 5000, "paddle": last["paddle"]});
        let accepted = admin.post(&format!("/auctions/{id}/bids"), raise).ok();
        assert_has(&accepted, json!({"seq": seq, "paddle": last["paddle"], "duplicate": false}));
        admin.post(&format!("/auctions/{id}/cancel"), json!({})).ok();
        admin.await_auction(id, json!({"status": "cancelled"}));
    }
    assert_has(&admin.get("/totals").ok(), json!({"locked": "0"}));

    let id = admin.create_auction(json!({"totalGifts": 1, "roundDurationMs": HOUR_MS, "ties": "first_to_reach"}));
    let auctions = admin.list("/auctions");
    assert_eq!(auctions.last().unwrap()["id"], id);
    assert_eq!(auctions.iter().max_by_key(|auction: &&Value| auction["number"].number()).unwrap()["id"], id);
}
