//! `--archive`: it follows the store, takes no other store, and its faults never reach a bidder.

use std::{fs, net::TcpListener, slice};

use tempfile::TempDir;

use super::{Place, copy_of, long_auction};
use crate::{
    faults::{
        golden::serve_command,
        load::{Failures, Load},
    },
    support::*,
};

#[test]
fn a_stopped_server_leaves_all_of_its_store_in_the_archive() {
    let place = Place::folder();
    let mut serve = place.serve(&[]);
    let load = Load::start(slice::from_ref(&serve.server), Failures::Retried);
    serve.restart();
    load.doors.set(slice::from_ref(&serve.server));
    load.check();
    assert!(serve.server.metric("outcry_archive_bytes_total") > 0.);
    serve.admin().deposit("last", 1);
    serve.server.process.stop();
    let (of_store, of_archive) = (serve.audit().ok(), place.audit().ok());
    assert_eq!(of_archive.split_once('\n').unwrap().1, of_store);
}

#[test]
fn an_archive_takes_no_second_store_and_no_old_copy() {
    let place = Place::folder();
    let mut serve = place.serve(&[]);
    place.run(serve_command(&TempDir::new().unwrap()).args(["--shards", "3"]), "--archive").failed("another store");
    serve.server.process.stop();

    // Both copies are in step with the archive, until one of them writes.
    let (old, twin) = (copy_of(&serve.dir), copy_of(&serve.dir));
    let twin = Serve::start_in(twin, &["--archive", &place.url]);
    serve.restart();
    serve.admin().deposit("alice", 100);
    place.await_deposited(100);
    users_on(0, 3, "twin").chain(users_on(1, 3, "twin")).take(2).for_each(|user| drop(twin.admin().deposit(&user, 7)));
    assert!(twin.server.process.log("could not write the archive")["error"].text().contains("an old copy"));
    place.run(&mut serve_command(&old), "--archive").failed("an old copy");

    serve.admin().deposit("bob", 100);
    place.await_deposited(200);
}

#[test]
fn an_archive_that_is_down_stops_no_bid_and_is_made_whole_later() {
    let place = Place::folder();
    fs::write(&place.url, "a file, where the folder should be").unwrap();
    let serve = place.serve(&[]);
    let (admin, lag) = (serve.admin(), || serve.server.metric("outcry_archive_lag_seconds"));
    admin.deposit("alice", 100);
    admin.as_bidder("alice").bid(&admin.create_auction(long_auction()), 50).ok();
    until("the lag to grow", || lag() > 2.5);
    serve.server.process.log("could not write the archive");

    fs::remove_file(&place.url).unwrap();
    place.await_deposited(100);
    until("the lag to fall", || lag() < 2.);

    // Nor is one that has been wiped taken to be whole.
    fs::remove_dir_all(&place.url).unwrap();
    admin.deposit("alice", 1);
    place.await_deposited(101);
}

#[test]
fn a_bucket_that_never_answers_holds_up_no_bid() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let serve = Place::bucket_at(&format!("http://{}", silent.local_addr().unwrap())).serve(&[]);
    let admin = serve.admin();
    admin.deposit("alice", 100);
    admin.as_bidder("alice").bid(&admin.create_auction(long_auction()), 50).ok();
    until("the lag to grow", || serve.server.metric("outcry_archive_lag_seconds") > 0.4);
}

#[test]
fn what_is_no_archive_is_refused_by_name() {
    let dir = TempDir::new().unwrap();
    for (flags, cause) in [
        (&["--archive", "gs://bucket"][..], "a path, or s3://bucket/prefix"),
        (&["--archive", "s3://"], "a bucket's name"),
        (&["--keep-journal", "7d"], "--archive"),
    ] {
        run(serve_command(&dir).args(flags)).failed(cause);
    }
    Place::folder().audit().failed("there is no archive in");
}
