//! Cases that other auctions and wallets have got wrong.

use outcry_harness::{OwnedBid, START, Shards, carry_over, payment};
use outcry_types::{Direction::*, *};

/// Plays each round's bids, in one millisecond, and expects these winners in the order of their serials.
#[track_caller]
fn check(terms: &NewAuction, rounds: &[&[(&str, u64)]], winners: &[(&str, u64)]) {
    let users: Vec<_> = rounds.iter().copied().flatten().map(|bid| bid.0).collect();
    for count in [1, 3] {
        let (mut shards, auction) = Shards::with_auction(count, terms, &users, Amount::MAX);
        for (number, bids) in (1..).zip(rounds) {
            bids.iter().for_each(|&(user, amount)| _ = shards.bid(OwnedBid::new(auction, user, amount)).unwrap());
            shards.pass_time(START + 1000 * number);
        }
        let expected: Vec<_> = winners.iter().zip(1..).map(|(it, serial)| (it.0.to_owned(), it.1, serial)).collect();
        assert_eq!((shards.view(auction).status, shards.winners()), (Status::Finished, expected));
        for user in &users {
            let spent = winners.iter().filter(|winner| winner.0 == *user).map(|winner| winner.1).sum();
            assert_eq!(shards.balances(user), [Amount::MAX - spent, 0, spent]);
        }
    }
}

#[test]
fn a_losing_bid_carries_over_and_pays_what_it_bid() {
    let rounds: [&[_]; 3] = [&[("A", 1000), ("B", 1500)], &[("C", 1200)], &[]];
    check(&carry_over(3, 3), &rounds, &[("B", 1500), ("C", 1200), ("A", 1000)]);
}

#[test]
fn names_and_clocks_never_break_a_tie() {
    check(&carry_over(1, 1), &[&[("zed", 500), ("amy", 500)]], &[("zed", 500)]);
    check(&carry_over(1, 1), &[&[("zed", 400), ("amy", 500), ("zed", 500)]], &[("zed", 500)]);
    let users: Vec<_> = (0..200).map(|user| (user * 77 % 200).to_string()).collect();
    let bids: Vec<_> = users.iter().map(|user| (user.as_str(), 500)).collect();
    check(&carry_over(3, 1), &[&bids], &bids[..3]);
}

#[test]
fn under_first_to_reach_a_raise_goes_behind_equal_amounts() {
    let terms = |gifts| NewAuction { ties: Ties::FirstToReach, ..carry_over(gifts, gifts) };
    check(&terms(1), &[&[("zed", 1), ("amy", 500), ("zed", 500)]], &[("amy", 500)]);
    let rounds: [&[_]; 2] = [&[("a", 1), ("b", 2), ("c", 9), ("b", 5)], &[("a", 5)]];
    check(&terms(2), &rounds, &[("c", 9), ("b", 5)]);
}

#[test]
fn a_refusal_offers_only_an_amount_that_would_be_taken() {
    let terms = NewAuction { min_raise: Some(10), max_bid: Some(60), refund_outbid: true, ..carry_over(1, 1) };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &["amy", "bob"], 100);
    let too_low = |min_amount| Err(Refusal::BidTooLow { min_amount });
    for (user, amount, outcome) in [
        ("amy", 50, Ok(())),
        ("amy", 59, too_low(Some(60))),
        ("bob", 51, Ok(())),
        ("bob", 60, too_low(None)),
        ("amy", 60, Ok(())),
        ("bob", 60, too_low(None)),
        ("penniless", 60, too_low(None)),
    ] {
        assert_eq!(shards.bid(OwnedBid::new(auction, user, amount)).map(drop), outcome, "{user} {amount}");
    }
}

#[test]
fn a_refused_withdrawal_stays_refused() {
    let (mut shards, _) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 10);
    for user in ["amy", "stranger"] {
        let withdrawal = payment(user, Withdrawal, 50, "out");
        assert_eq!(shards.pay(&withdrawal), Err(Refusal::InsufficientBalance));
        shards.pay(&payment(user, Deposit, 100, "in")).unwrap();
        for rebuild in [Shards::replayed, Shards::restored] {
            shards.engines = (0..2).map(|shard| rebuild(&mut shards, shard)).collect();
            assert_eq!(shards.pay(&withdrawal), Err(Refusal::InsufficientBalance));
            assert_eq!(shards.pay(&payment(user, Withdrawal, 5, "out")), Err(Refusal::IdempotencyConflict));
        }
        assert!(shards.pay(&payment(user, Withdrawal, 50, "again")).is_ok());
    }
}

#[test]
fn paging_during_bidding_shows_each_bid_that_does_not_change_once() {
    let users: Vec<_> = (0..120).map(|user| user.to_string()).collect();
    let users: Vec<_> = users.iter().map(String::as_str).collect();
    for (seed, ties) in (0..20).zip([Ties::FirstToEnter, Ties::FirstToReach].into_iter().cycle()) {
        let (mut shards, auction) = Shards::with_auction(2, &NewAuction { ties, ..carry_over(1, 1) }, &users, 100);
        let mut random = fastrand::Rng::with_seed(seed);
        users[..80].iter().for_each(|user| _ = shards.bid(OwnedBid::new(auction, user, random.u64(1..6))).unwrap());
        let (mut unchanged, mut shown, mut after) = (users[..80].to_vec(), Vec::new(), None);
        loop {
            let (places, next) = shards.home(auction.slot()).leaderboard(auction, after, 0, 7).unwrap();
            shown.extend(places.into_iter().map(|place| place.user));
            let Some(next) = next else { break };
            after = Some(next);
            // The bid under the cursor moves too.
            for user in [shown.last().unwrap().as_str(), users[random.usize(..120)], users[random.usize(..120)]] {
                if shards.bid(OwnedBid::new(auction, user, random.u64(1..8))).is_ok() {
                    unchanged.retain(|other| *other != user);
                }
            }
        }
        let times_shown = |user: &&str| shown.iter().filter(|other| other == user).count();
        assert!(unchanged.len() > 40 && unchanged.iter().all(|user| times_shown(user) == 1), "seed {seed}: {shown:?}");
    }
}

#[test]
fn the_largest_amounts_are_exact() {
    let bids = [("low", 9_007_199_254_740_990), ("high", 9_007_199_254_740_991)];
    check(&carry_over(1, 1), &[&bids], &bids[1..]);
    assert_eq!(Amount::new(9_007_199_254_740_992), None);
}

#[test]
fn user_ids_are_kept_exactly() {
    let bids = [("\"/'\\", 4), ("🎁", 3), ("a", 2), ("A", 1)];
    check(&carry_over(4, 1), &[&bids], &bids);
}

#[test]
fn the_last_round_offers_all_that_is_left_but_not_in_single_bid() {
    let rounds: [&[_]; 2] = [&[], &[("a", 1), ("b", 2)]];
    check(&carry_over(2, 2), &rounds, &[("b", 2), ("a", 1)]);
    check(&NewAuction { mode: Mode::SingleBid, ..carry_over(2, 2) }, &rounds, &[("b", 2)]);
}

#[test]
fn one_wallet_backs_only_one_of_many_requests_at_once() {
    for withdrawal_at in [0, 25] {
        let (mut shards, _) = Shards::with_auction(4, &carry_over(1, 1), &["amy"], 100);
        let auctions: Vec<_> = (0..50).map(|_| shards.create(&carry_over(1, 1)).unwrap()).collect();
        let (mut tickets, mut withdrawn) = (Vec::new(), false);
        for (place, &auction) in auctions.iter().enumerate() {
            withdrawn |= place == withdrawal_at && shards.pay(&payment("amy", Withdrawal, 100, "out")).is_ok();
            tickets.push(shards.offer(OwnedBid::new(auction, "amy", 100)));
        }
        shards.settle();
        let refused = tickets.iter().filter(|&&it| shards.outcome(it) == Err(Refusal::InsufficientBalance)).count();
        let expected = if withdrawal_at == 0 { (true, 50, [0, 0, 0]) } else { (false, 49, [0, 100, 0]) };
        assert_eq!((withdrawn, refused, shards.balances("amy")), expected);
    }
}

#[test]
fn a_raise_needs_only_the_difference() {
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 150);
    let outcomes = [100, 151, 150].map(|amount| shards.bid(OwnedBid::new(auction, "amy", amount)).map(|it| it.paddle));
    assert_eq!((outcomes, shards.balances("amy")), ([Ok(1), Err(Refusal::InsufficientBalance), Ok(1)], [0, 150, 0]));
}

#[test]
fn refused_bids_do_not_move_the_deadline() {
    let extension = Some(Extension { top: 1, window_ms: 500, max_count: 9 });
    let terms = NewAuction { extension, min_bid: Some(10), max_bid: Some(200), ..carry_over(1, 1) };
    let (mut shards, auction) = Shards::with_auction(2, &terms, &["amy", "bob"], 300);
    shards.pass_time(START + 999);
    for (user, amount) in [("amy", 9), ("amy", 201), ("penniless", 50)] {
        assert!(shards.bid(OwnedBid::new(auction, user, amount)).is_err());
    }
    assert_eq!(shards.view(auction).round_end, Some(START + 1000));
    shards.bid(OwnedBid::new(auction, "bob", 10)).unwrap();
    assert_eq!(shards.view(auction).round_end, Some(START + 1500));
}

#[test]
fn a_retry_gets_the_first_answer_until_an_hour_after_the_end() {
    let (mut shards, auction) = Shards::with_auction(3, &carry_over(1, 1), &["amy"], 100);
    let offers =
        [OwnedBid::new(auction, "amy", 10).with_id("first"), OwnedBid::new(auction, "amy", 20).with_id("raise")];
    let repeats = offers.clone().map(|offer| shards.bid(offer).map(|it| Accepted { duplicate: true, ..it }));
    for time in [START, START + 1000, START + 1000 + 3_599_999] {
        shards.pass_time(time);
        shards.engines = (0..3).map(|shard| shards.replayed(shard)).collect();
        assert_eq!(offers.clone().map(|offer| shards.bid(offer)), repeats);
        assert_eq!(shards.bid(OwnedBid { amount: 11, ..offers[0].clone() }), Err(Refusal::IdempotencyConflict));
        assert_eq!(shards.balances("amy")[0], 80);
    }
    shards.pass_time(START + 1000 + 3_600_000);
    assert_eq!(shards.position("amy", auction), None);
    assert_eq!(offers.map(|offer| shards.bid(offer)), [Err(Refusal::AuctionNotActive); 2]);
    // Payments are remembered for good.
    assert!(shards.pay(&payment("amy", Deposit, 100, "funds")).unwrap().duplicate);
    assert_eq!(shards.balances("amy"), [80, 0, 20]);
}

#[test]
fn a_repeated_creation_makes_nothing() {
    let terms = NewAuction { request_id: Some("drop".into()), ..carry_over(1, 1) };
    let (mut shards, auction) = Shards::with_auction(3, &terms, &[], 1);
    assert_eq!(shards.create(&terms), Ok(auction));
    assert_eq!(shards.create(&NewAuction { min_bid: Some(2), ..terms }), Err(Refusal::IdempotencyConflict.into()));
}

#[test]
fn a_crash_at_any_step_of_the_refunds_leaves_each_loser_one() {
    let users: Vec<_> = (0..2500).map(|user| user.to_string()).collect();
    let users: Vec<_> = users.iter().map(String::as_str).collect();
    let (mut shards, auction) = Shards::with_auction(2, &carry_over(10, 1), &users, 100);
    users.iter().for_each(|user| _ = shards.offer(OwnedBid::new(auction, user, 100)));
    shards.settle();
    shards.set_time(START + 1000);
    let mut crashes = 0;
    while shards.step() {
        crashes += 1;
        shards.engines =
            (0..2).map(|it| if crashes % 2 == 0 { shards.replayed(it) } else { shards.restored(it) }).collect();
    }
    assert!(crashes > 4 && shards.view(auction).status == Status::Finished);
    let mut settled: Vec<_> = shards.ledger().into_iter().filter(|it| it.ending.is_some()).map(|it| it.user).collect();
    settled.sort_by_key(|user| user.parse::<u32>().unwrap());
    assert_eq!(settled, users);
    assert!(shards.winners().iter().map(|winner| winner.2).eq(1..=10));
}
