//! A long list of rounds reaches each subscriber once.

use super::*;

fn rounds(count: usize) -> Value {
    (0..count).map(|index| json!({"durationMs": HOUR_MS, "gifts": 1 + index % 3})).collect()
}

/// The auction as each `auctions_list_update` so far has shown it.
fn listed(socket: &Socket, id: &str) -> Vec<Value> {
    let updates = socket.all("auctions_list_update");
    updates
        .iter()
        .flat_map(|update| update["auctions"].as_array().unwrap())
        .filter(|it| it["id"] == id)
        .cloned()
        .collect()
}

#[test]
fn a_subscriber_to_an_auction_is_sent_a_long_schedule_once_and_a_short_one_always() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    for (count, later) in [(10_000, Value::Null), (33, Value::Null), (32, rounds(32))] {
        let auction = admin.create_auction(json!({"name": r#"a "rounds":null"#, "rounds": rounds(count)}));
        let (whole, mut sockets) = (admin.auction(&auction), ["amy", "zed"].map(|user| admin.as_bidder(user).socket()));
        sockets.iter_mut().for_each(|socket| socket.subscribe(&auction));
        admin.post(&format!("/auctions/{auction}/cancel"), json!({})).ok();
        for mut socket in sockets {
            socket.expect("auction_finished", json!({}));
            let updates = socket.all("auction_update");
            assert!(updates[0]["auction"] == whole && whole["rounds"] == rounds(count) && updates.len() > 1);
            assert!(updates[1..].iter().all(|update| update["auction"]["rounds"] == later));
        }
    }
}

#[test]
fn a_subscriber_to_the_list_is_sent_each_long_schedule_once() {
    let serve = Serve::start(&[]);
    let admin = serve.admin();
    let subscriber = |user| {
        let mut socket = admin.as_bidder(user).socket();
        socket.send("subscribe", json!({"auctionId": "*"}));
        socket.expect("auctions_list_update", json!({}));
        socket
    };
    let await_status = |socket: &mut Socket, id: &str, status: &str| {
        while !listed(socket, id).iter().any(|auction| auction["status"] == status) {
            socket.expect("auctions_list_update", json!({}));
        }
    };
    let old = admin.create_auction(json!({"rounds": rounds(5000)}));
    let mut early = subscriber("early");
    let new = admin.create_auction(json!({"rounds": rounds(100)}));
    await_status(&mut early, &new, "active");
    let late = subscriber("late");

    [&old, &new].iter().for_each(|id| drop(admin.post(&format!("/auctions/{id}/cancel"), json!({})).ok()));
    for mut socket in [early, late] {
        for (id, count) in [(&old, 5000), (&new, 100)] {
            await_status(&mut socket, id, "cancelled");
            let views = listed(&socket, id);
            assert!(views[0]["rounds"] == rounds(count) && views[1..].iter().all(|view| view["rounds"].is_null()));
        }
    }
}
