//! Requests that meet each other, or a round's close.

use super::*;

scenarios![one_balance_backs_one_request, a_double_tap_bids_once, bids_that_meet_a_close_are_never_stranded];

fn one_balance_backs_one_request(site: &Site) {
    let alice = site.bidder("alice", 100);
    let mut requests: Vec<_> = (0..50).map(|_| format!("/auctions/{}/bids", site.long_auction(json!({})))).collect();
    requests.insert(1, format!("/users/{}/withdrawals", alice.user));
    let replies = at_once(&requests, |path| {
        let user = path.ends_with("bids").then(|| json!({"userId": alice.user}));
        site.admin.post(path, with(json!({"amount": 100, "requestId": "all"}), user.unwrap_or(json!({}))))
    });
    let (done, refused): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!(done.len(), 1);
    refused.into_iter().for_each(|reply| drop(reply.refused(409, "insufficient_balance")));
    assert_eq!(site.wallet(&alice), [0, if done[0].body["seq"].is_null() { 0 } else { 100 }, 0]);
}

fn a_double_tap_bids_once(site: &Site) {
    let (alice, auction) = (site.bidder("alice", 100), site.long_auction(json!({})));
    let devices = [alice.clone(), alice.at(&site.feed_url)];
    let bid = json!({"amount": 60, "requestId": "tap"});
    let answers =
        at_once(0..10, |index| devices[index % 2].post(&format!("/auctions/{auction}/bids"), bid.clone()).ok());
    assert_eq!(column(&answers, "seq"), json!(vec![1; 10]));
    assert_eq!(answers.iter().filter(|answer| answer["duplicate"] == false).count(), 1);
    assert_eq!(site.statement(&alice.user), "DEPOSIT 100, LOCK 60");
}

/// Users bid and raise without a pause, through two closes and the auction's end.
fn bids_that_meet_a_close_are_never_stranded(site: &Site) {
    const FUNDS: u64 = 1_000_000;
    let users = site.crowd(12, FUNDS);
    let rounds = json!([{"durationMs": site.round_ms, "gifts": 3}, {"durationMs": 1000, "gifts": 3}]);
    let auction = site.admin.create_auction(json!({"rounds": rounds}));
    sleep_until(site.admin.auction(&auction)["roundStartTs"].number() + site.round_ms / 2);
    let accepted = at_once(users.chunks(4), |users| {
        let mut accepted = Vec::new();
        for amount in 1.. {
            let results = site.batch(&auction, users.iter().map(|user| json!({"userId": user, "amount": amount})));
            let (refused, done): (Vec<_>, Vec<_>) = results.into_iter().partition(|result| result["error"].is_object());
            accepted.extend(done);
            let codes: Vec<_> = refused.iter().map(|result| result["error"]["code"].text()).collect();
            assert!(codes.iter().all(|code| ["already_won", "auction_not_active"].contains(code)), "{codes:?}");
            if codes.len() == users.len() {
                break;
            }
        }
        accepted
    });
    let mut accepted = accepted.concat();
    accepted.sort_by_key(|bid| bid["seq"].number());
    assert_eq!(column(&accepted, "seq"), (1..=accepted.len()).collect::<Value>());
    assert!(accepted.is_sorted_by_key(|bid| bid["roundNumber"].number()), "a close is at one position");

    // The answers alone say who must have won.
    let mut expected: Vec<&Value> = Vec::new();
    for round in 1..=2 {
        let in_play = users.iter().filter(|&user| expected.iter().all(|won| won["userId"] != *user));
        let latest =
            |user: &String| accepted.iter().rfind(|bid| bid["userId"] == *user && bid["roundNumber"].number() <= round);
        let mut book: Vec<_> = in_play.filter_map(latest).collect();
        book.sort_by_key(|bid| (std::cmp::Reverse(bid["amount"].number()), bid["paddle"].number()));
        expected.extend(book.into_iter().take(3));
    }
    site.await_finish(&auction);
    for user in &users {
        let paid = expected.iter().find(|won| won["userId"] == *user).map_or(0, |won| won["amount"].number());
        assert_eq!(site.admin.wallet(user), [FUNDS - paid, 0, paid]);
    }
    assert_eq!(
        column(&site.winners(&auction), "userId"),
        expected.iter().map(|won| won["userId"].clone()).collect::<Value>()
    );
}
