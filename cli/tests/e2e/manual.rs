//! What the README and the integration guide tell a user to run.

use std::{env, fs, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The code block that follows `<!-- name -->` on that page.
fn block(page: &str, name: &str) -> String {
    let text = fs::read_to_string(Path::new(ROOT).join(page)).unwrap();
    let (_, rest) = text.split_once(&format!("<!-- {name} -->\n")).unwrap();
    rest.lines().skip(1).take_while(|&line| line != "```").collect::<Vec<_>>().join("\n")
}

#[test]
fn the_readmes_walk_through_works() {
    let dir = TempDir::new().unwrap();
    let server = Server::start(outcry(&["serve", "--data-dir", "./data", "--listen", "127.0.0.1:0"]).current_dir(&dir));
    let script = block("README.md", "walkthrough");
    let steps = script.strip_prefix("URL=http://127.0.0.1:3000 ").unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_outcry")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.env_clear().env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap())).current_dir(&dir);
    let printed = run(shell.args(["-ec", &format!("URL={} {steps}", server.url)])).ok();

    let answers: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = json!([
        {"data": [{"userId": "bob", "serial": 1, "amount": 500}]},
        {"userId": "alice", "available": 1000, "locked": 0, "spent": 0},
        {"userId": "bob", "available": 500, "locked": 0, "spent": 500},
    ]);
    assert_has(&json!(answers.last_chunk::<3>()), expected);
}

#[test]
fn the_guides_telegram_request_is_taken() {
    let serve = Serve::start(&[]);
    let terms = block("docs/integration.md", "telegram");
    let auction = serve.admin().send("POST", "/auctions", &[], &terms).created();
    assert_has(&auction, json!({"status": "scheduled", "refundOutbid": true, "totalRounds": 4, "totalGifts": 400}));
}

#[test]
#[ignore = "needs python3"]
fn the_example_backend_delivers_each_gift_once() {
    let (serve, dir) = (Serve::start(&[]), TempDir::new().unwrap());
    let mut example = Command::new("python3");
    example.arg(format!("{ROOT}/examples/backend.py")).arg(&serve.server.url).current_dir(&dir);
    example.env("OUTCRY_JWT_SECRET", token::SECRET);
    let mut effects = || {
        let printed = run(&mut example).ok();
        let mut lines: Vec<_> =
            printed.lines().filter(|line| !line.contains(" bid ") || line.starts_with("told")).collect();
        lines.sort_unstable();
        lines.into_iter().map(String::from).collect::<Vec<_>>()
    };
    let expected = [
        "delivered #1 to dave for 600",
        "delivered #2 to bob for 500",
        "told alice: your bid of 300 is no longer winning",
        "told bob: gift #2 was taken back",
        "told carol: your bid of 400 is no longer winning",
    ];
    assert_eq!(effects(), expected);

    // As after a crash: it repeats every request, and nothing happens twice.
    assert_eq!(effects(), [""; 0]);
    let wallets = ["alice", "bob", "carol"].map(|user| serve.admin().wallet(user));
    assert_eq!(wallets, [[400, 0, 600], [0, 0, 0], [1000, 0, 0]]);
    assert_has(&serve.admin().get("/users/bob/wallet").ok(), json!({"debt": 0, "frozen": true}));
}
