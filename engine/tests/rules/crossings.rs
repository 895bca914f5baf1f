//! Bids that are in flight between shards just as something happens to their auction.

use outcry_harness::{Outcome, OwnedBid, START, Shards, carry_over};
use outcry_types::{EntryKind::*, *};

/// Amy has bid 50 of her 100, and offers `amount`. Before that reaches the auction, `meanwhile` happens there.
#[track_caller]
fn check(
    terms: NewAuction,
    amount: u64,
    meanwhile: fn(&mut Shards, AuctionId),
    outcome: Outcome,
    entries: &[(EntryKind, u64)],
) {
    check_bid(terms, |auction| OwnedBid::new(auction, AMY, amount), meanwhile, outcome, entries);
}

#[track_caller]
fn check_bid(
    terms: NewAuction,
    bid: impl Fn(AuctionId) -> OwnedBid,
    meanwhile: fn(&mut Shards, AuctionId),
    outcome: Outcome,
    entries: &[(EntryKind, u64)],
) {
    let (mut shards, auction) = Shards::with_auction(2, &terms, &[AMY, BOB], 100);
    assert!(Slot::of(AMY).shard(2) != auction.slot().shard(2) && Slot::of(BOB).shard(2) == auction.slot().shard(2));
    shards.bid(OwnedBid::new(auction, AMY, 50)).unwrap();
    let ticket = shards.offer(bid(auction));
    meanwhile(&mut shards, auction);
    let (from, to) = (Slot::of(AMY).shard(2).into(), auction.slot().shard(2).into());
    shards.deliver(from, to);
    shards.settle();
    let ledger = shards.ledger().into_iter().filter(|entry| entry.user == AMY).skip(2);
    let found: Vec<_> = ledger.map(|entry| (entry.kind, entry.amount)).collect();
    assert_eq!((shards.outcome(ticket), &found[..]), (outcome, entries));
}

const AMY: &str = "amy";
const BOB: &str = "bob";

fn accepted(seq: u64, paddle: u64, round: u32) -> Outcome {
    Ok(Accepted { seq, paddle, round, duplicate: false })
}

/// The round closes without waiting for the bid, as it does for one that was read too late.
fn deadline(shards: &mut Shards, auction: AuctionId) {
    shards.set_time(START + 1000);
    shards.close_due_rounds(auction.slot().shard(2).into());
}

fn twice() -> NewAuction {
    NewAuction { max_wins_per_user: Some(2), ..carry_over(2, 2) }
}

fn bob_bids_60(shards: &mut Shards, auction: AuctionId) {
    shards.offer(OwnedBid::new(auction, BOB, 60));
    let home = auction.slot().shard(2).into();
    shards.deliver(home, home);
}

fn bob_wins(shards: &mut Shards, auction: AuctionId) {
    bob_bids_60(shards, auction);
    deadline(shards, auction);
}

#[test]
fn as_the_last_round_closes_the_old_amount_is_settled_and_the_difference_released() {
    let refused = Err(Refusal::AuctionNotActive);
    check(carry_over(1, 1), 80, deadline, refused, &[(Lock, 30), (Capture, 50), (Release, 30)]);
    check(carry_over(1, 1), 80, bob_wins, refused, &[(Lock, 30), (Refund, 50), (Release, 30)]);
    let cancel = |shards: &mut Shards, auction: AuctionId| {
        shards.home(auction.slot()).cancel(auction, &"operator".into()).unwrap()
    };
    check(carry_over(1, 1), 80, cancel, refused, &[(Lock, 30), (Refund, 50), (Release, 30)]);
}

#[test]
fn a_raise_counts_in_the_round_that_it_reaches() {
    check(
        carry_over(1, 1),
        80,
        |shards, _| shards.set_time(START + 5000),
        accepted(2, 1, 1),
        &[(Lock, 30), (Capture, 80)],
    );
    check(carry_over(2, 2), 80, bob_wins, accepted(3, 1, 2), &[(Lock, 30)]);
}

#[test]
fn a_raise_of_a_bid_that_has_won_is_no_second_bid_unless_it_names_a_later_round() {
    let undone = [(Lock, 30), (Capture, 50), (Release, 30)];
    check(carry_over(2, 2), 80, deadline, Err(Refusal::AlreadyWon), &undone);
    check(twice(), 80, deadline, Err(Refusal::BidClosed), &undone);
    check(twice(), 40, deadline, Err(Refusal::BidClosed), &[(Capture, 50)]);
    let for_round_2 = |amount| move |auction| OwnedBid { round: Some(2), ..OwnedBid::new(auction, AMY, amount) };
    check_bid(twice(), for_round_2(40), deadline, accepted(2, 2, 2), &[(Capture, 50), (Lock, 40)]);
    check_bid(twice(), for_round_2(80), deadline, Err(Refusal::InsufficientBalance), &undone);
}

#[test]
fn a_raise_of_a_bid_that_was_outbid_is_a_new_bid() {
    let terms = || NewAuction { refund_outbid: true, ..carry_over(1, 1) };
    check(terms(), 80, bob_bids_60, accepted(3, 3, 1), &[(Lock, 30), (Refund, 50), (Release, 30), (Lock, 80)]);
    let too_low = Err(Refusal::BidTooLow { min_amount: Some(61) });
    let entries = [(Lock, 10), (Refund, 50), (Release, 10), (Lock, 60), (Release, 60)];
    check(terms(), 60, bob_bids_60, too_low, &entries);
}

#[test]
fn a_raise_that_names_its_paddle_never_becomes_a_new_bid() {
    let raise = |round| move |auction| OwnedBid { paddle: Some(1), round, ..OwnedBid::new(auction, AMY, 80) };
    let closed = Err(Refusal::BidClosed);
    check_bid(twice(), raise(None), bob_wins, accepted(3, 1, 2), &[(Lock, 30)]);
    check_bid(twice(), raise(Some(2)), deadline, closed, &[(Lock, 30), (Capture, 50), (Release, 30)]);
    let outbid = NewAuction { refund_outbid: true, ..carry_over(1, 1) };
    check_bid(outbid, raise(None), bob_bids_60, closed, &[(Lock, 30), (Refund, 50), (Release, 30)]);
}

#[test]
fn a_bid_that_waited_at_its_router_is_a_raise_of_a_bid_that_won_meanwhile() {
    let (mut shards, auction) = Shards::with_auction(2, &twice(), &[AMY], 100);
    shards.bid(OwnedBid::new(auction, AMY, 50)).unwrap();
    shards.pass_time(START + 1000);
    let outcomes = [1, 2].map(|round| {
        let ticket = shards.offer_under(OwnedBid::new(auction, AMY, 40), Admission::BeforeCloseOf { round });
        shards.settle();
        shards.outcome(ticket)
    });
    assert_eq!(outcomes, [Err(Refusal::BidClosed), accepted(2, 2, 2)]);
}

#[test]
fn bids_that_keep_arriving_do_not_change_a_close() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(2, 2), &[AMY, BOB], 100);
    shards.bid(OwnedBid::new(auction, BOB, 1)).unwrap();
    let tickets = [10, 20, 30].map(|amount| shards.offer(OwnedBid::new(auction, AMY, amount)));
    deadline(&mut shards, auction);
    shards.settle();
    assert_eq!(tickets.map(|ticket| shards.outcome(ticket)), [2, 3, 4].map(|seq| accepted(seq, 2, 2)));
    assert_eq!(shards.winners(), [(BOB.into(), 1, 1)]);
}

#[test]
fn single_bid_refuses_bids_until_every_wallet_shows_the_round() {
    let terms = NewAuction { mode: Mode::SingleBid, ..carry_over(2, 2) };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &[AMY, BOB], 100);
    shards.bid(OwnedBid::new(auction, AMY, 50)).unwrap();
    deadline(&mut shards, auction);
    let ticket = shards.offer(OwnedBid::new(auction, BOB, 60));
    let home = auction.slot().shard(2).into();
    while shards.deliver(home, home) || shards.engines[home].work() {}
    assert_eq!((shards.outcome(ticket), shards.balances(BOB)), (Err(Refusal::RoundNotOpen), [100, 0, 0]));
    shards.pass_time(START + 1200);
    assert_eq!(shards.view(auction).round_end, Some(START + 2200));
    assert_eq!(shards.bid(OwnedBid::new(auction, BOB, 60)), accepted(2, 2, 2));
}
