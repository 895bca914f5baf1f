//! The commands around the server: `token`, `demo` and `loadgen`, and flags that are wrong.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn serve_makes_a_secret_that_token_finds() {
    let dir = TempDir::new().unwrap();
    let data = dir.path().join("not/there/yet");
    let mint = |flags: &[&str]| run(outcry(&["token", "--sub", "alice", "--data-dir"]).arg(&data).args(flags));
    mint(&[]).failed("outcry serve");
    let start = || Server::start(outcry(&["serve", "--listen", "127.0.0.1:0"]).env("OUTCRY_DATA_DIR", &data));
    start().process.stop();
    assert_eq!(fs::metadata(data.join("jwt-secret")).unwrap().permissions().mode() & 0o077, 0);

    let tokens = [mint(&[]), mint(&["--role", "service", "--ttl", "90s"]), mint(&["--role", "admin", "--ttl", "600"])];
    let server = start();
    let [bidder, service, admin] = tokens.map(|minted| server.admin().with_token(&minted.ok()));
    bidder.get("/users/alice/wallet").ok();
    bidder.get("/totals").refused(403, "forbidden");
    service.get("/totals").ok();
    let collection = json!({"name": "Caps", "totalGifts": 1});
    service.post("/collections", collection.clone()).refused(403, "forbidden");
    admin.post("/collections", collection).created();

    let other_store = Serve::start(&[]);
    admin.at(&other_store.server.url).get("/totals").refused(401, "unauthorized");
    admin.post("/demo/guest", json!({})).refused(404, "not_found");
    let brief = run(&mut outcry(&["token", "--sub", "alice", "--jwt-secret", token::SECRET, "--ttl", "2"])).ok();
    assert_eq!(other_store.admin().with_token(&brief).socket().close_code(), Some(1008));
}

#[test]
fn a_wrong_flag_is_named() {
    let (dir, running) = (TempDir::new().unwrap(), Serve::start(&[]));
    let serve = |flags: &[&str]| {
        run(outcry(&["serve", "--data-dir"]).arg(dir.path()).args(flags).env("OUTCRY_LISTEN", "127.0.0.1:0"))
    };
    run(&mut outcry(&["serve"])).failed("--data-dir");
    serve(&["--jwt-secret", "short"]).failed("32 bytes");
    serve(&["--jwt-audience-claim", "client_id"]).failed("--jwt-audience <");
    serve(&["--shards", "0"]).failed("--shards");
    serve(&["--max-connections", "0"]).failed("--max-connections");
    serve(&["--listen", "3000"]).failed("HOST:PORT");
    serve(&["--listen", running.server.url.trim_start_matches("http://")]).failed("--listen");
    serve(&["--allow-origin", "shop.example"]).failed("--allow-origin");
    serve(&["--top-up-url", "javascript:pay()"]).failed("--top-up-url");

    let token = |flags: &[&str]| run(outcry(&["token"]).args(flags).env("OUTCRY_JWT_SECRET", token::SECRET));
    token(&["--sub", ""]).failed("--sub");
    token(&["--sub", "alice", "--role", "root"]).failed("--role");
    token(&["--sub", "alice", "--ttl", "soon"]).failed("--ttl");
    token(&["--sub", "alice", "--jwt-secret", "short"]).failed("32 bytes");
    let help = run(outcry(&["serve", "--help"]).env("OUTCRY_JWT_SECRET", token::SECRET)).ok();
    assert!(help.contains("OUTCRY_JWT_SECRET") && !help.contains(token::SECRET));
}

/// The variables of a shell that is set up for a real server. `real` stands for its store.
fn in_an_operators_shell<'a>(command: &'a mut Command, real: &TempDir, scratch: &TempDir) -> &'a mut Command {
    command.env("OUTCRY_DATA_DIR", real.path()).env("OUTCRY_JWT_SECRET", token::SECRET).env("TMPDIR", scratch.path());
    // No server would start with these.
    command
        .env("OUTCRY_JWKS", real.path().join("missing"))
        .env("OUTCRY_METRICS_LISTEN", "nowhere")
        .env("OUTCRY_SHARDS", "0")
}

fn is_empty(dir: &TempDir) -> bool {
    fs::read_dir(dir.path()).unwrap().next().is_none()
}

#[test]
fn the_demo_plays_by_itself_and_touches_nothing_real() {
    let (real, scratch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut demo =
        Server::start(in_an_operators_shell(&mut outcry(&["demo", "--listen", "127.0.0.1:0"]), &real, &scratch));
    demo.admin().get("/totals").refused(401, "unauthorized");
    let operator = demo.admin().with_token(demo.process.line(1).split_once("#token=").unwrap().1);
    let auction = eventually("bots to bid", || {
        operator.list("/auctions?status=active").into_iter().find(|auction| auction["activeBids"].number() > 0)
    });

    let guest = Client::new(&demo.url).post("/demo/guest", json!({})).body;
    let (user, guest) = (guest["userId"].text(), operator.with_token(guest["token"].text()));
    guest.get("/totals").refused(403, "forbidden");
    guest.bid(auction["id"].text(), guest.wallet(user)[0]).ok();
    demo.process.stop();
    assert!(is_empty(&real) && is_empty(&scratch));
}

#[test]
fn loadgen_verifies_every_way_of_bidding_on_a_server_of_its_own() {
    let (real, scratch) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let ways = [
        "--via service --users 30 --auctions 2 --subscribers 3",
        "--via sockets --connections 10 --amounts rising",
        "--via http --connections 10 --amounts equal",
        "--via batch --rate 1000 --seed 7 --history-lag-ms 1",
        "--via crowd --users 20 --amounts equal --ties first_to_reach",
        "--via service --rate 10 --awards 5 --amounts uniform",
    ];
    let runs = ways.map(|way| {
        let mut command = outcry(&["loadgen", "--json", "--bids", "60", "--round-ms", "10000"]);
        Process::spawn(in_an_operators_shell(command.args(way.split(' ')), &real, &scratch))
    });
    for (mut run, way) in runs.into_iter().zip(ways) {
        assert!(run.wait().success(), "{way}");
        let report: Value = serde_json::from_str(&run.line(0)).unwrap();
        assert_has(&report, json!({"accepted": 60, "refused": 0, "verified": true}));
        for (flag, field) in [("crowd", "ticksPerSecond"), ("lag", "historyLagMs"), ("awards", "awardsMs")] {
            assert!(!way.contains(flag) || report[field].is_number(), "{way}");
        }
        let latencies = ["p50", "p99", "p999", "max"].map(|field| report["latencyMs"][field].as_f64().unwrap());
        assert!(
            latencies.is_sorted()
                && ["bidsPerSecond", "closeMs", "refundMs"].iter().all(|field| report[field].is_number())
        );
    }
    assert!(is_empty(&real) && is_empty(&scratch));
}

#[test]
fn loadgen_bids_beside_every_kind_of_abuse() {
    let flags = ["loadgen", "--json", "--bids", "60", "--via", "sockets", "--cancel", "--abuse", "2"];
    let report: Value = serde_json::from_str(&run(&mut outcry(&flags)).ok()).unwrap();
    assert_has(&report, json!({"accepted": 60, "retried": 0, "verified": true}));
    let abuse = &report["abuse"];
    assert!(abuse["quietLatencyMs"]["p99"].is_number() && abuse["peakRssBytes"].is_number(), "{abuse}");
    assert!(abuse["sent"].as_object().unwrap().values().all(|count| count.number() > 0), "{abuse}");
}

#[test]
fn loadgen_spares_a_server_that_holds_money() {
    let serve = Serve::start(&[]);
    serve.admin().deposit("customer", 5);
    let loadgen = |flags: &[&str]| {
        let mut command =
            outcry(&["loadgen", "--url", &serve.server.url, "--bids", "50", "--round-ms", "600000", "--cancel"]);
        run(command.env("OUTCRY_JWT_SECRET", token::SECRET).args(flags))
    };
    loadgen(&[]).failed("--allow-other-money");
    loadgen(&["--jwt-secret", "another secret, also of over 32 bytes"]).failed("wrong signature");
    assert_eq!(serve.admin().get("/totals").ok()["deposited"], "5");
    loadgen(&["--allow-other-money"]).ok();
    assert_eq!(serve.admin().wallet("customer"), [5, 0, 0]);
}
