//! Payments whose ids have left memory: repeats get their first answers, and nothing counts twice while history is gone.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const FLAG: &str = "--recent-payments=4";
const LOOKED_UP: &str = "outcry_payments_looked_up_total";

#[test]
fn repeats_are_known_after_a_restart_and_after_history_is_deleted() {
    let mut serve = Serve::start(&[FLAG, "--snapshot-facts=1"]);
    let available = pay_until_the_first_are_old(&serve.admin(), || serve.server.metric(LOOKED_UP));
    for loses_history in [false, true] {
        serve.server.process.kill();
        if loses_history {
            fs::remove_dir_all(serve.dir.path().join("history")).unwrap();
        }
        serve.restart();
        until("history", || repeats_are_known(&serve.admin()));
        assert!(serve.server.metric(LOOKED_UP) > 0.0);
        assert_eq!(serve.admin().wallet("alice")[0], available);
    }
    serve.server.process.stop();
    serve.audit().ok();
}

#[test]
#[ignore = "needs scripts/services"]
fn repeats_are_known_to_a_successor_and_refused_once_the_table_is_emptied() {
    let mut cluster = Cluster::start(0, 0);
    let start_node = |cluster: &Cluster| Server::start(cluster.node_command().arg(FLAG));
    cluster.nodes.push(start_node(&cluster));
    cluster.routers.push(Server::start(&mut cluster.router_command()));
    cluster.await_balance();
    let admin = cluster.routers[0].admin();
    let available = pay_until_the_first_are_old(&admin, || cluster.nodes[0].metric(LOOKED_UP));

    cluster.nodes.push(start_node(&cluster));
    cluster.nodes.remove(0).process.stop();
    until("the successor", || repeats_are_known(&admin));
    assert!(cluster.nodes[0].metric(LOOKED_UP) > 0.0);

    cluster.query(&format!("TRUNCATE {}.payment_ids", cluster.keyspace)).unwrap();
    pay(&admin, "deposits", "second", 20).refused(503, "unavailable");
    assert!(cluster.nodes[0].metric("outcry_payment_lookups_failed_total") > 0.0);
    assert_eq!(admin.wallet("alice")[0], available);
    cluster.audit().ok();
}

/// Returns what is then available.
fn pay_until_the_first_are_old(admin: &Client, looked_up: impl Fn() -> f64) -> u64 {
    pay(admin, "deposits", "first", 100).ok();
    pay(admin, "deposits", "second", 20).ok();
    pay(admin, "withdrawals", "out", 5).ok();
    pay(admin, "withdrawals", "too much", 116).refused(409, "insufficient_balance");
    pay(admin, "chargebacks", "back", 7).ok();
    let mut later = 0;
    until("the last of them to leave memory", || {
        // A request of its own for each, so that the ids can age between them.
        later += 1;
        pay(admin, "deposits", &format!("later-{later}"), 1).ok();
        std::thread::sleep(std::time::Duration::from_millis(250));
        let before = looked_up();
        assert_has(&pay(admin, "chargebacks", "back", 7).ok(), json!({"duplicate": true}));
        looked_up() > before
    });
    assert!(repeats_are_known(admin));
    108 + later
}

/// False if one was refused for now. Any other answer must be the right one.
fn repeats_are_known(admin: &Client) -> bool {
    let (repeat, error) = (json!({"duplicate": true}), |code| json!({"code": code}));
    let cases: [(_, _, _, Value); 7] = [
        ("deposits", "first", 100, repeat.clone()),
        ("deposits", "second", 20, repeat.clone()),
        ("deposits", "second", 21, error("idempotency_conflict")),
        ("deposits", "back", 7, error("idempotency_conflict")),
        ("withdrawals", "out", 5, repeat.clone()),
        ("withdrawals", "too much", 116, error("insufficient_balance")),
        ("chargebacks", "back", 7, repeat),
    ];
    cases.into_iter().all(|(kind, id, amount, expected)| {
        let reply = pay(admin, kind, id, amount);
        reply.status != 503 && {
            assert_has(&reply.body, expected);
            true
        }
    })
}

fn pay(admin: &Client, kind: &str, id: &str, amount: u64) -> Reply {
    admin.post(&format!("/users/alice/{kind}"), json!({"amount": amount, "requestId": id}))
}
