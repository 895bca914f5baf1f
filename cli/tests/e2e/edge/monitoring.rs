//! Logs, and the listener for metrics and probes.

use super::*;

const ODD_USER: &str = "\"o'b\\ 🎁";

/// One refused bid, one that wins, and callers with a good and a bad token. Gives the auction's id.
fn play(serve: &Serve) -> String {
    let (admin, bidder) = (serve.admin(), serve.admin().as_bidder(ODD_USER));
    admin.deposit(ODD_USER, 100);
    let auction = admin.create_auction(json!({"name": "a\"b", "totalGifts": 1, "roundDurationMs": 3000}));
    bidder.bid(&auction, 70).ok();
    bidder.bid(&auction, 101).refused(409, "insufficient_balance");
    bidder.socket().subscribe(&auction);
    assert_refused(serve, &token::hs256("another secret, also of over 32 bytes", &claims_with(json!({}))));
    admin.await_auction(&auction, json!({"status": "finished"}));
    auction
}

#[test]
fn logs_are_json_lines_without_tokens() {
    let (mut serve, start) = (Serve::start(&["--log-level", "debug"]), now_ms());
    let auction = play(&serve);
    serve.server.process.stop();
    let (logs, text) = (serve.server.process.logs(), serve.server.process.stderr());
    for line in &logs {
        assert!(line["name"].is_string() && line["msg"].is_string(), "{line}");
        assert!(["debug", "info"].contains(&line["level"].text()), "{line}");
        assert!(line["time"].number().abs_diff(start) < HOUR_MS, "{line}");
        assert!(line["userId"].is_null() || line["level"] == "debug", "{line}");
    }
    let is_logged = |fields: Value| logs.iter().any(|line| has(line, &fields));
    assert!(is_logged(json!({"level": "info", "auctionId": auction, "roundNumber": 1, "msg": "round closed"})));
    assert!(is_logged(
        json!({"level": "debug", "auctionId": auction, "roundNumber": 1, "userId": ODD_USER, "amount": 70})
    ));
    // Every JWT starts with these letters.
    assert!(!text.contains("eyJ") && !text.contains(token::SECRET), "{text}");
}

#[test]
fn metrics_count_bids_and_name_no_user_or_auction() {
    let serve = Serve::start(&[]);
    let (auction, monitor) = (play(&serve), serve.server.monitor());
    for (path, status) in [("/healthz", 200), ("/readyz", 200), ("/metrics", 200), ("/auctions", 404)] {
        assert_eq!(monitor.get(path).status, status, "{path}");
    }
    for outcome in ["accepted", "insufficient_balance"] {
        until(outcome, || serve.server.metric(&format!("outcry_bids_total{{outcome=\"{outcome}\"}}")) == 1.0);
    }
    assert_eq!(serve.server.metric("outcry_shard_owned"), 3.0);
    assert!(serve.server.metric("outcry_commit_duration_seconds_bucket") > 0.0);
    let page = monitor.get("/metrics").text;
    assert!(!page.contains(&auction) && !page.contains("o'b") && !page.contains("alice"), "{page}");
    assert!(
        page.lines()
            .all(|line| line.is_empty() || ["#", "outcry_", "process_"].iter().any(|start| line.starts_with(start)))
    );
    assert!(serve.server.process.logs().iter().all(|line| line["userId"].is_null()), "bids are logged only at debug");
}
