//! A shard starts a step only while its batch has room for the largest, so no step may write more than that.

use outcry_harness::{OwnedBid, START, Shards, carry_over, payment};
use outcry_types::{
    Direction::*,
    limits::{BATCH_ITEMS, BATCH_PAYMENTS},
    *,
};

/// What `limits::BATCH_ITEMS` promises. A node leaves room for this, and for the batch's header.
const STEP_BYTES: usize = 600_000;

#[track_caller]
fn step<T>(shards: &mut Shards, step: impl FnOnce(&mut Shards) -> T) -> T {
    let before = shards.engines[0].unsealed_bytes();
    let result = step(shards);
    let bytes = shards.engines[0].unsealed_bytes() - before;
    assert!(bytes <= STEP_BYTES, "a step of {bytes} bytes");
    result
}

/// Every step that is left, with no commit.
fn finish(shards: &mut Shards) {
    while step(shards, |it| it.engines[0].receive_own() || it.close_due_rounds(0) || it.engines[0].work()) {}
}

#[test]
fn the_largest_steps_fit_with_the_longest_ids_and_amounts() {
    let (long, most) = (|number: usize| format!("{number:0>255}"), Amount::MAX - 2000);
    let users: Vec<_> = (0..2 * BATCH_ITEMS).map(long).collect();
    let extension = Some(Extension { top: 10_000, window_ms: 1 << 30, max_count: 10_000 });
    let terms = NewAuction { extension, refund_outbid: true, max_wins_per_user: Some(2), ..carry_over(1024, 1) };
    let (mut shards, auction) = Shards::with_auction(1, &terms, &[], 1);
    for (some, amount) in users.chunks(BATCH_ITEMS).zip([most, most + 2]) {
        for (id, direction) in [(0, Withdrawal), (1, Deposit), (2, Withdrawal), (3, Deposit)] {
            let payments: Vec<_> = some.iter().map(|user| payment(user, direction, Amount::MAX, &long(id))).collect();
            for some in payments.chunks(BATCH_PAYMENTS) {
                step(&mut shards, |it| it.engines[0].pay(some, &long(0)));
            }
        }
        for amount in [amount, amount + 1] {
            let mut bid = |user: &String| {
                let paddle = shards.position(user, auction).map(|bid| bid.paddle);
                OwnedBid {
                    round: Some(1),
                    paddle,
                    ..OwnedBid::new(auction, user, amount).with_id(&long(amount as usize))
                }
            };
            let bids: Vec<_> = some.iter().map(&mut bid).collect();
            step(&mut shards, |it| bids.into_iter().for_each(|bid| _ = it.offer(bid)));
            finish(&mut shards);
        }
    }
    assert_eq!(shards.view(auction).accepted_bids, 4 * BATCH_ITEMS as u64);
    shards.set_time(START + (1 << 45));
    finish(&mut shards);
    assert_eq!((shards.view(auction).status, shards.engines[0].captures()), (Status::Finished, 1024));
}

#[test]
fn so_do_those_with_the_longest_dedications_and_with_debts() {
    let (long, amount) = (|number: usize| format!("{number:0>255}"), Amount::MAX / 4);
    let users: Vec<_> = (0..3 * BATCH_ITEMS).map(long).collect();
    let terms = NewAuction { allow_recipient: true, pricing: Pricing::Uniform, ..carry_over(1500, 1) };
    let (mut shards, auction) =
        Shards::with_auction(1, &terms, &users.iter().map(|it| &**it).collect::<Vec<_>>(), 2 * amount);
    let dedication = Dedication { recipient: Some(long(9999)), note: Some(long(0)), anonymous: Some(true) };
    let extras = Some(Extras { tags: vec![Tag::of("a tag"); limits::TAGS], dedication });
    // A router counts a bid with extras as three.
    for (some, amount) in users.chunks(BATCH_ITEMS / 3 + 1).zip(amount..) {
        let bid =
            |user: &String| OwnedBid { extras: extras.clone(), ..OwnedBid::new(auction, user, amount).with_id(user) };
        step(&mut shards, |it| some.iter().for_each(|user| _ = it.offer(bid(user))));
    }
    finish(&mut shards);
    let actor = Actor { id: long(0), reason: Some("x".repeat(limits::REASON_BYTES)) };
    for user in &users {
        let chargeback =
            Chargeback { user: user.clone(), amount: Amount::new(3 * amount).unwrap(), request_id: long(0) };
        shards.engines[0].charge_back(&chargeback, &actor).unwrap();
        shards.engines[0].unfreeze(user, &actor);
    }
    shards.set_time(START + 1000);
    finish(&mut shards);
    for some in users.chunks(BATCH_PAYMENTS) {
        let payments: Vec<_> = some.iter().map(|user| payment(user, Deposit, amount / 2, &long(1))).collect();
        step(&mut shards, |it| assert!(it.engines[0].pay(&payments, &actor.id).iter().all(Result::is_ok)));
    }
    assert_eq!((shards.engines[0].captures(), shards.engines[0].totals().available), (1500, 0));
}
