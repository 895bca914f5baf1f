//! When a snapshot is due, and its bytes.

use outcry_engine::SNAPSHOT_FORMAT;
use outcry_harness::{OwnedBid, START, Shards, carry_over};
use siphasher::sip::SipHasher13;

#[test]
fn a_snapshot_falls_due_soon_after_the_facts_outgrow_the_state_and_then_again() {
    let (mut shards, auction) = Shards::with_auction(1, &carry_over(1, 1), &["amy"], 10_000);
    let mut due_at = Vec::new();
    // Each raise makes five facts, a batch that counts as twenty, and no row.
    for amount in 1..=1000 {
        shards.bid(OwnedBid::new(auction, "amy", amount)).unwrap();
        if shards.engines[0].is_snapshot_due(1600) {
            shards.engines[0].snapshot();
            due_at.push(amount);
        }
    }
    let mut gaps = due_at.array_windows().map(|[one, next]| next - one).chain([due_at[0]]);
    assert!(due_at.len() > 10 && gaps.all(|gap| (60..=70).contains(&gap)), "{due_at:?}");
}

/// A failure here means a new `SNAPSHOT_FORMAT`, so that older snapshots are passed over.
#[test]
fn a_snapshot_keeps_its_bytes_within_a_format() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(2, 2), &["amy", "bob", "cyd"], 100);
    for (user, amount, request_id) in [("amy", 10, "a"), ("amy", 30, "b"), ("bob", 20, "c")] {
        shards.bid(OwnedBid::new(auction, user, amount).with_id(request_id)).unwrap();
    }
    // A capture and two bids are left on their way.
    shards.set_time(START + 1000);
    shards.close_due_rounds(auction.slot().shard(2).into());
    while shards.home(auction.slot()).work() {}
    shards.offer(OwnedBid::new(auction, "amy", 40));
    shards.offer(OwnedBid::new(auction, "cyd", 50).with_id("d"));

    let mut bytes = Vec::new();
    for engine in &mut shards.engines {
        engine.seal(|_| ());
        engine.snapshot().for_each(|page| bytes.extend_from_slice((*page).as_ref()));
    }
    assert_eq!((SNAPSHOT_FORMAT, bytes.len(), SipHasher13::new().hash(&bytes)), (3, 894, 1_058_390_644_483_902_528));
}
