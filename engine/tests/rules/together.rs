//! One user's bids that are on their way together. The model's tests hold their outcomes against bids made one by one.

use outcry_harness::{OwnedBid, Shards, carry_over};
use outcry_types::{EntryKind::*, *};

/// Amy's wallet is not on the auction's shard.
fn offer_all(amounts: impl IntoIterator<Item = u64>) -> (Shards, Vec<usize>) {
    let terms = NewAuction { max_bid: Some(500), ..carry_over(1, 1) };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &["amy"], 1000);
    assert_eq!((Slot::of("amy").shard(2), auction.slot().shard(2)), (1, 0));
    let tickets = amounts.into_iter().map(|amount| shards.offer(OwnedBid::new(auction, "amy", amount))).collect();
    (shards, tickets)
}

#[test]
fn a_hundred_raises_take_one_round_trip() {
    let (mut shards, tickets) = offer_all(1..=100);
    shards.deliver(1, 0);
    shards.deliver(0, 1);
    assert!(tickets.into_iter().map(|ticket| shards.outcome(ticket).unwrap().seq).eq(1..=100));
    assert_eq!(shards.balances("amy"), [900, 100, 0]);
}

#[test]
fn they_lock_what_the_highest_needs_also_across_a_restart() {
    for rebuild in [Shards::replayed, Shards::restored] {
        let (mut shards, _) = offer_all([10, 600, 30, 20, 700]);
        assert_eq!(shards.balances("amy"), [300, 700, 0]);
        shards.engines[1] = rebuild(&mut shards, 1);
        shards.settle();
        let entries: Vec<_> = shards.ledger().into_iter().skip(1).map(|entry| (entry.kind, entry.amount)).collect();
        assert_eq!(entries, [(Lock, 10), (Lock, 590), (Lock, 100), (Release, 670)]);
        assert_eq!(shards.balances("amy"), [970, 30, 0]);
    }
}

#[test]
fn more_than_can_go_together_keep_their_order() {
    let (mut shards, tickets) = offer_all(1..=500);
    shards.settle();
    assert!(tickets.into_iter().map(|ticket| shards.outcome(ticket).unwrap().seq).eq(1..=500));
}

#[test]
fn no_bid_passes_one_that_has_to_wait() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 100);
    // The wallet cannot check the paddle before the first bid has its verdict.
    let bids = [(10, None), (20, Some(1)), (30, None)];
    let tickets =
        bids.map(|(amount, paddle)| shards.offer(OwnedBid { paddle, ..OwnedBid::new(auction, "amy", amount) }));
    shards.settle();
    assert_eq!(tickets.map(|ticket| shards.outcome(ticket).map(|it| it.seq)), [Ok(1), Ok(2), Ok(3)]);
}

#[test]
fn no_bid_joins_a_raise_whose_bid_has_ended_since() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(2, 2), &["amy"], 100);
    shards.bid(OwnedBid::new(auction, "amy", 30)).unwrap();
    shards.engines[0].void(auction, 0, &Actor { id: "operator".into(), reason: None }).unwrap();
    shards.offer(OwnedBid::new(auction, "amy", 21));
    // By hand, since a delivery would end the batch in which the raise waits.
    shards.engines[0].seal(|_| ());
    for parcel in Vec::from_iter(shards.engines[0].outbox(1).parcels_from(0).cloned()) {
        shards.engines[1].receive(0, &parcel).unwrap();
    }
    // It would lock only what it has over 21, though nothing is locked for that any more.
    shards.offer(OwnedBid::new(auction, "amy", 27));
    assert_eq!(shards.balances("amy"), [100, 0, 0]);
}
