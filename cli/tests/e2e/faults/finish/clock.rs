//! The wall clock steps, or was wrong when the store was written.

use serde_json::{Value, json};

use super::rig::*;
use crate::support::*;

/// Past the expiry of the tests' tokens too.
const STEP_SECONDS: i64 = 7200;
const YEAR_MS: u64 = 365 * 24 * HOUR_MS;

pub fn a_short_step_leaves_no_trace(rig: &mut Rig) {
    let (admin, users) = (rig.admin(), rig.users(0..SHARDS));
    let (open, _) = rig.auction(json!({"rounds": two_rounds(HOUR_MS, 1)}));
    let scheduled = admin.create_auction(json!({"rounds": two_rounds(HOUR_MS, 1), "startsAt": now_ms() + HOUR_MS}));
    let course = |admin: &Client| {
        [&open, &scheduled].map(|id| admin.auction(id)).map(|it| json!([it["status"], it["roundEndTs"]]))
    };
    let (before, started_at) = (course(&admin), now_ms());

    for (amount, step) in (1..).zip([STEP_SECONDS, -STEP_SECONDS, 0]) {
        rig.machine.set_clock_ahead(step);
        for server in rig.servers() {
            let disagreement = || server.metric("outcry_clock_disagreement_seconds");
            until("the step to be reported", || (disagreement() - step as f64).abs() < 1.0);
        }
        sleep_until(now_ms() + 1000);
        users.iter().for_each(|user| drop(admin.as_bidder(user).bid(&open, amount).ok()));
        assert_eq!(course(&admin), before);
    }
    assert!(rig.servers().iter().all(|server| server.metric("outcry_clock_steps_total") >= 2.0));

    rig.as_serve().into_iter().for_each(Serve::restart);
    let (admin, (short, deadline)) = (rig.admin(), rig.auction(json!({"totalGifts": 1, "roundDurationMs": 1000})));
    assert!((started_at..now_ms() + 2000).contains(&deadline));
    admin.await_auction(&short, json!({"status": "finished"}));
    assert_eq!(course(&admin), before);
    for entry in users.iter().flat_map(|user| admin.list(&format!("/users/{user}/ledger")).split_off(1)) {
        assert!((started_at..now_ms()).contains(&entry["time"].number()), "{entry}");
    }
    assert!(rig.servers().iter().all(|server| !server.process.stderr().contains("set it back")));
}

pub fn a_store_from_the_future_returns_to_true_time(rig: &mut Rig) {
    let user = rig.users([0]).remove(0);
    let mut created = Vec::new();
    // Enough for most shards to have some.
    let mut create_some = |admin: &Client| {
        for _ in 0..2 * SHARDS {
            let auction = admin.create_auction(json!({"rounds": two_rounds(HOUR_MS, 1)}));
            admin.post(&format!("/auctions/{auction}/bids"), json!({"userId": user, "amount": 10})).ok();
            created.push(auction);
            // Ids of one millisecond have no order.
            sleep_until(now_ms() + 3);
        }
    };
    let restart = |rig: &mut Rig, ahead_ms: u64| {
        rig.as_serve().unwrap().server.process.kill();
        rig.machine.set_clock_ahead(ahead_ms as i64 / 1000);
        rig.as_serve().unwrap().restart();
        rig.admin().as_admin_until(now_ms() + ahead_ms + HOUR_MS)
    };
    let started_at = now_ms();
    create_some(&restart(rig, YEAR_MS));
    create_some(&restart(rig, 0));
    let admin = restart(rig, 0);
    assert!(!rig.servers()[0].process.stderr().contains("set it back"), "the return is journaled");
    create_some(&admin);

    let (auctions, ids) = (admin.list("/auctions"), |items: &[Value], field| {
        Vec::from_iter(items.iter().map(|item: &Value| item[field].text().to_owned()))
    });
    assert_eq!(ids(&auctions, "id"), created);
    assert_eq!(ids(&admin.list("/collections"), "id"), ids(&auctions, "collectionId"));
    assert_eq!(ids(&admin.list(&format!("/users/{user}/bids")), "auctionId"), created);
    for auction in auctions {
        assert!((started_at..now_ms()).contains(&(auction["roundEndTs"].number() - HOUR_MS)), "{auction}");
    }
    let (short, _) = rig.auction(json!({"totalGifts": 1, "roundDurationMs": 1000}));
    admin.await_auction(&short, json!({"status": "finished"}));
}
