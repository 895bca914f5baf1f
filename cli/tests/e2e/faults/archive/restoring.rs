//! `outcry backup` and `outcry restore`: what comes back, and why it is safe to go on with.

use std::{fs, process::Command, slice};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Place, copy_of, flip_last_byte, long_auction, on};
use crate::{
    faults::{
        golden::{self, serve_command},
        load::{Failures, Load},
    },
    support::*,
};

fn total(admin: &Client, name: &str) -> u64 {
    admin.get("/totals").ok()[name].text().parse().unwrap()
}

/// The restored store has all that was acknowledged before the backup, and its auctions can be brought to an end.
fn check_restored(admin: &Client, deposited_before: u64) {
    assert!(total(admin, "deposited") >= deposited_before);
    for auction in admin.list("/auctions?status=active") {
        assert_has(&auction, json!({"paused": true}));
        admin.post(&format!("/auctions/{}/cancel", auction["id"].text()), json!({})).ok();
    }
    until("every lock to end", || total(admin, "locked") == 0);
}

#[test]
fn a_backup_made_during_bidding_outlives_its_store() {
    let (place, serve) = (Place::folder(), Serve::start(&[]));
    let (load, mut deposited) = (Load::start(slice::from_ref(&serve.server), Failures::Forbidden), 0);
    for _ in 0..3 {
        deposited = total(&serve.admin(), "deposited");
        place.back_up(&serve.dir, &[]).ok();
    }
    load.check();
    drop(serve);

    let mut restored = place.restored(&[]);
    check_restored(&restored.admin(), deposited);
    restored.server.process.stop();
    restored.audit().ok();
    place.back_up(&restored.dir, &[]).failed("belongs to another store");
}

#[test]
#[ignore = "needs scripts/services"]
fn a_clusters_bucket_outlives_its_keyspace() {
    let (place, mut cluster) = (Place::bucket(), Cluster::start(0, 0));
    let start = || Server::start(cluster.node_command().envs(place.variables.clone()).args(["--archive", &place.url]));
    cluster.nodes = vec![start(), start()];
    let admin = cluster.add_router();
    let load = Load::start(&cluster.routers, Failures::Retried);
    // Beside the nodes, which write the same archive.
    let deposited = total(&admin, "deposited");
    place.run(&mut cluster.command("backup"), "--to").ok();
    place.run(cluster.command("backup").arg("--final"), "--to").failed("the cluster is running");
    load.check();
    drop(cluster);

    let mut cluster = Cluster::start(0, 0);
    place.run(&mut cluster.command("restore"), "--from").ok();
    place.run(&mut cluster.command("restore"), "--from").failed("there is a store there already");
    cluster.nodes.push(Server::start(&mut cluster.node_command()));
    check_restored(&cluster.add_router(), deposited);
    cluster.audit().ok();
}

/// Lets `user` win the next serial of the collection, and returns the cursor of `/awards` after it.
fn award(admin: &Client, collection: &Value, user: &str) -> String {
    admin.deposit(user, 100);
    until("an auction that is long enough to take the bid", || {
        let terms =
            json!({"collectionId": collection["id"], "totalGifts": 1, "totalRounds": 1, "roundDurationMs": 1000});
        let auction = admin.create_auction(terms);
        let is_taken = admin.as_bidder(user).bid(&auction, 100).status == 200;
        admin.await_auction(&auction, json!({"status": "finished"}));
        is_taken
    });
    end_of(admin, "/awards")
}

fn end_of(admin: &Client, list: &str) -> String {
    let page =
        eventually(list, || Some(admin.get(&format!("{list}?limit=1000")).ok()).filter(|it| it["complete"] != false));
    page["nextCursor"].text().into()
}

#[test]
fn a_restored_store_gives_nothing_twice_and_disowns_later_cursors() {
    let (place, mut serve) = (Place::folder(), Serve::start(&[]));
    let admin = serve.admin();
    let collection = admin.post("/collections", json!({"name": "Caps", "totalGifts": 10})).created();
    award(&admin, &collection, "alice");
    let open = admin.create_auction(long_auction());
    let scheduled =
        admin.create_auction(json!({"totalGifts": 1, "roundDurationMs": 1000, "startsAt": now_ms() + HOUR_MS}));
    let cursors =
        |admin: &Client| ["/awards", "/ledger", "/events"].map(|list| format!("{list}?cursor={}", end_of(admin, list)));
    let earlier = cursors(&admin);
    place.back_up(&serve.dir, &[]).ok();
    award(&admin, &collection, "bob");
    let later = cursors(&admin);
    let number = |admin: &Client, key: u8| -> u64 {
        let key = json!({"entity_type": "order", "uuid": format!("00000000-0000-4000-8000-0000000000{key:02x}")});
        admin.post("/sequence", key).ok()["sequence_number"].text().parse().unwrap()
    };
    let mut last_number = number(&admin, 0);
    serve.server.process.kill();

    // Twice from one archive, since a restored store may be lost too.
    let mut ids = Vec::new();
    for winner in ["carol", "dave"] {
        let mut restored = place.restored(&[]);
        let admin = restored.admin();
        assert_has(&admin.auction(&open), json!({"status": "active", "paused": true}));
        assert_has(&admin.auction(&scheduled), json!({"status": "scheduled", "paused": true}));
        assert!(std::mem::replace(&mut last_number, number(&admin, 1)) < last_number);
        later.iter().for_each(|path| drop(admin.get(path).refused(410, "cursor_gone")));

        award(&admin, &collection, winner);
        (0..30).for_each(|user| drop(admin.deposit(&format!("user-{user}"), 1)));
        restored.restart();
        let admin = restored.admin();
        later.iter().for_each(|path| drop(admin.get(path).refused(410, "cursor_gone")));
        earlier.iter().for_each(|path| drop(admin.get(path).ok()));
        let mut awards = admin.list("/awards");
        awards.sort_by_key(|award| award["serial"].number());
        let first_id = format!("{}-1", collection["id"].text());
        assert_has(&json!(awards), json!([{"id": first_id, "userId": "alice"}, {"serial": 2, "userId": winner}]));
        assert_eq!(admin.list(&format!("/users/{winner}/gifts"))[0]["id"], awards[1]["id"]);
        assert!(awards[1]["id"].text().starts_with(&format!("{}-2-", collection["id"].text())));
        ids.push(awards[1]["id"].clone());

        assert_has(&admin.post(&format!("/auctions/{open}/resume"), json!({})).ok(), json!({"paused": false}));
        admin.as_bidder("user-0").bid(&open, 1).ok();
        restored.server.process.stop();
        restored.audit().ok();
    }
    assert_ne!(ids[0], ids[1]);
}

#[test]
fn until_leaves_out_what_came_later_even_if_that_is_damaged() {
    let (place, serve) = (Place::folder(), Serve::start(&[]));
    let mut times = Vec::new();
    for amount in [1, 20, 300] {
        serve.admin().deposit("alice", amount);
        times.push(now_ms() + 50);
        sleep_until(now_ms() + 100);
        if amount > 1 {
            place.back_up(&serve.dir, &[]).ok();
        }
    }
    flip_last_byte(&place.path("journal/000000/000000001"));
    for (time, available) in [(times[0], 1), (times[1], 21)] {
        assert_eq!(place.restored(&["--until", &time.to_string()]).admin().wallet("alice"), [available, 0, 0]);
    }
    let dir = TempDir::new().unwrap();
    place.restore(&dir, &["--until", "2020-01-01T00:00:00Z"]).failed("nothing from before --until");
    place.restore(&dir, &["--until", "1800000000"]).failed("Unix milliseconds");
}

#[test]
fn a_damaged_or_incomplete_archive_is_refused_with_its_place() {
    let (place, serve, dir) = (Place::folder(), Serve::start(&[]), TempDir::new().unwrap());
    for _ in 0..3 {
        serve.admin().deposit("alice", 1);
        place.back_up(&serve.dir, &[]).ok();
    }
    let harms: [fn(&std::path::Path); 3] = [
        flip_last_byte,
        |path| fs::remove_file(path).unwrap(),
        |path| {
            fs::write(path, &fs::read(path).unwrap()[..9]).unwrap();
        },
    ];
    for name in ["head", "journal/000000/000000000", "journal/000000/000000001", "journal/000000/000000002"] {
        let (path, contents) = (place.path(name), fs::read(place.path(name)).unwrap());
        for harm in harms {
            harm(&path);
            place.restore(&dir, &[]).failed(&format!("is damaged at {name}"));
            fs::write(&path, &contents).unwrap();
        }
    }
    assert!(place.restore(&dir, &[]).ok().contains("Restored"), "the refusals left nothing behind");
    place.restore(&dir, &[]).failed("there is a store there already");
    place.restore(&serve.dir, &[]).failed("there is a store there already");
}

#[test]
fn an_interrupted_restore_is_no_store() {
    let (place, dir) = (Place::folder(), TempDir::new().unwrap());
    place.back_up(&golden::unpack(), &[]).ok();
    // The system kills it once a file passes a few kilobytes.
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        r#"ulimit -c 0; ulimit -f 4; exec "$0" restore --data-dir "$@""#,
        env!("CARGO_BIN_EXE_outcry"),
    ]);
    assert_eq!(place.run(limited.arg(dir.path()), "--from").status.code(), None);

    run(&mut serve_command(&dir)).failed("a restore that has not finished");
    run(&mut on(&dir, "audit")).failed("a restore that has not finished");
    Place::folder().back_up(&dir, &[]).failed("a restore that has not finished");
    place.restore(&dir, &[]).failed("an interrupted restore");
}

#[test]
fn a_copy_put_back_by_hand_disowns_later_cursors() {
    let mut serve = Serve::start(&[]);
    let collection = serve.admin().post("/collections", json!({"name": "Caps", "totalGifts": 10})).created();
    serve.server.process.stop();
    let old = copy_of(&serve.dir);
    serve.restart();
    let later = award(&serve.admin(), &collection, "alice");

    let put_back = Serve::start_in(old, &[]);
    award(&put_back.admin(), &collection, "alice");
    put_back.admin().get(&format!("/awards?cursor={later}")).refused(410, "cursor_gone");
}

#[test]
#[ignore = "needs python3"]
fn the_example_backend_holds_a_serial_that_is_awarded_anew() {
    let (place, serve, shop) = (Place::folder(), Serve::start(&[]), TempDir::new().unwrap());
    let deliver = |serve: &Serve| {
        let script = "import backend, sys; \
            backend.deliver(backend.Client(*sys.argv[1:], 'backend', 'service'), backend.open_shop())";
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/../examples")).current_dir(&shop);
        run(python.args(["-Bc", script, &serve.server.url, token::SECRET])).ok()
    };
    let collection = serve.admin().post("/collections", json!({"name": "Caps", "totalGifts": 10})).created();
    award(&serve.admin(), &collection, "alice");
    assert_eq!(deliver(&serve), "delivered #1 to alice for 100");
    place.back_up(&serve.dir, &[]).ok();
    award(&serve.admin(), &collection, "bob");
    assert_eq!(deliver(&serve), "delivered #2 to bob for 100");

    let restored = place.restored(&[]);
    award(&restored.admin(), &collection, "carol");
    assert_eq!(deliver(&restored), "held for a person: #2 to carol for 100");
    assert_eq!(deliver(&restored), "");
}

#[test]
fn a_cursor_of_format_1_from_past_the_cut_stays_gone() {
    let (place, dir, records) = (Place::folder(), TempDir::new().unwrap(), golden::RELEASED.records());
    let answer = |path: &str| &records.iter().find(|record| record["path"] == path).unwrap()["answer"];
    place.back_up(&golden::RELEASED.unpack(), &[]).ok();
    // Before the auction that made the first of its awards.
    let awards = answer("/awards")["data"].items();
    let created = awards.iter().map(|award| award["auctionId"].text().parse::<outcry_types::Id>().unwrap().created());
    place.restore(&dir, &["--until", &(created.min().unwrap() - 1).to_string()]).ok();

    let serve = Serve::start_in(dir, &["--shards", "2"]);
    let admin = serve.admin();
    let users = Vec::from_iter((0..2).flat_map(|shard| users_on(shard, 2, "new").take(awards.len())));
    let items =
        json!({"items": Vec::from_iter(users.iter().map(|it| json!({"userId": it, "amount": 9, "requestId": "x"})))});
    admin.post("/deposits/batch", items.clone()).ok();
    let auction = admin.create_auction(json!({"totalGifts": users.len(), "totalRounds": 1, "roundDurationMs": 2000}));
    admin.post(&format!("/auctions/{auction}/bids/batch"), items).ok();
    admin.await_auction(&auction, json!({"status": "finished", "giftsLeft": 0}));
    admin.get(&format!("/awards?cursor={}", answer("/awards")["nextCursor"].text())).refused(410, "cursor_gone");
}
