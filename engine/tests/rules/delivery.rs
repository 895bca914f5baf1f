//! What an engine takes from other shards, and what it tells those who watch a user.

use outcry_engine::Arrival;
use outcry_harness::{OwnedBid, Shards, carry_over, payment};
use outcry_types::*;

#[test]
fn a_parcel_that_lacks_a_bidder_changes_nothing() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 100);
    let (from, to) = (Slot::of("amy").shard(2), auction.slot().shard(2));
    shards.offer(OwnedBid::new(auction, "amy", 10));
    let whole = shards.home(Slot::of("amy")).outbox(to).parcels_from(0).next().unwrap().clone();
    let receiver = shards.home(auction.slot());
    for users in ["am", "amé"] {
        assert!(receiver.receive(from, &Parcel { users: users.into(), ..whole.clone() }).is_err());
    }
    assert_eq!((receiver.received(from), receiver.unsealed_bytes()), (0, 0));
    assert_eq!(receiver.receive(from, &whole).unwrap(), Arrival::Applied);
    assert_eq!(receiver.top(auction).unwrap()[0].user, "amy");
}

#[test]
fn a_watched_user_gets_one_notice_for_each_bid_or_else_one_for_the_wallet() {
    let (mut shards, first) = Shards::with_auction(1, &carry_over(1, 1), &["amy", "bob", "cyd"], 100);
    let second = shards.create(&carry_over(1, 1)).unwrap();
    ["amy", "bob"].into_iter().for_each(|user| shards.engines[0].set_watched(user, true));
    for (auction, user, amount) in [(first, "amy", 10), (second, "amy", 20), (first, "amy", 30), (first, "cyd", 40)] {
        shards.bid(OwnedBid::new(auction, user, amount)).unwrap();
    }
    for request_id in ["one", "two"] {
        shards.pay(&payment("bob", Direction::Deposit, 1, request_id)).unwrap();
    }

    let notices = shards.engines[0].take_notices();
    let mut told: Vec<_> =
        notices.iter().map(|it| (&*it.user, it.wallet.available, it.stake.map(|stake| stake.bid.amount))).collect();
    told.sort_unstable();
    assert_eq!(told, [("amy", 50, Some(20)), ("amy", 50, Some(30)), ("bob", 102, None)]);
    assert!(shards.engines[0].take_notices().is_empty());
}
