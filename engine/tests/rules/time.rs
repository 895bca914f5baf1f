//! Deadlines: bids that reach the book after one, outages, starts in the past, and a clock that is set back.

use outcry_harness::{OwnedBid, START, Shards, carry_over};
use outcry_types::*;

const HOUR: Millis = 3_600_000;

/// Each outage is reported at its end. Times are from the start of a round of `length_ms`.
#[track_caller]
fn check(length_ms: Millis, outage_grace_ms: Option<Millis>, outages: &[(Millis, Millis)], deadline: Millis) {
    for mode in [Mode::CarryOver, Mode::SingleBid] {
        let terms = NewAuction { mode, round_duration_ms: Some(length_ms), outage_grace_ms, ..carry_over(1, 1) };
        let (mut shards, auction) = Shards::with_auction(1, &terms, &[], 1);
        for (place, &(from, until)) in outages.iter().enumerate() {
            shards.set_time(START + until);
            shards.engines[0].outage(START + from, START + until);
            shards.engines[0] = if place % 2 == 0 { shards.replayed(0) } else { shards.restored(0) };
        }
        assert_eq!(shards.view(auction).round_end, Some(START + deadline));
        let told = shards.events.iter().rev().find_map(|it| match it.event {
            Event::RoundExtended { ends_at, reason: ExtensionReason::Outage, .. } => Some(ends_at - START),
            _ => None,
        });
        assert_eq!(told, (deadline != length_ms).then_some(deadline));
    }
}

#[test]
fn an_outage_in_the_last_stretch_gives_the_grace() {
    check(100_000, None, &[(1000, 70_000)], 100_000);
    check(100_000, None, &[(69_000, 70_001)], 100_001);
    check(100_000, None, &[(99_000, 500_000)], 530_000);
    check(2000, None, &[(100, 500)], 2500);
    check(2000, Some(60_000), &[(100, 500)], 60_500);
    check(2000, Some(0), &[(1000, 9000)], 2000);
}

#[test]
fn a_deadline_never_moves_earlier() {
    check(2000, None, &[(100, 1500), (200, 700)], 3500);
}

#[test]
fn only_ten_outages_count_and_those_that_overlap_are_one() {
    let apart: Vec<_> = (1..=12).map(|second| (second * 1000 - 100, second * 1000)).collect();
    check(2000, None, &apart, 12_000);
    let overlapping: Vec<_> = (1..=12).map(|second| (second * 1000 - 1000, second * 1000 + 1)).collect();
    check(2000, None, &overlapping, 14_001);
    check(2000, None, &[&apart[..10], &[(9999, 11_500)]].concat(), 13_500);
}

#[test]
fn an_outage_across_a_scheduled_start_costs_the_round_nothing() {
    for ended_ms in [800, 5000] {
        let terms = NewAuction { starts_at: Some(START + 100), ..carry_over(1, 1) };
        let (mut shards, auction) = Shards::with_auction(1, &terms, &[], 1);
        shards.set_time(START + ended_ms);
        shards.engines[0].outage(START, START + ended_ms);
        shards.settle();
        assert_eq!(shards.view(auction).round_end, Some(START + ended_ms + 1000));
    }
}

#[test]
fn a_bid_that_reaches_the_book_after_the_deadline_can_extend_the_round() {
    let extension = Some(Extension { top: 1, window_ms: 500, max_count: 1 });
    let (mut shards, auction) = Shards::with_auction(1, &NewAuction { extension, ..carry_over(1, 1) }, &["amy"], 9);
    shards.set_time(START + 1200);
    let due = shards.engines[0].take_due_rounds();
    shards.bid(OwnedBid::new(auction, "amy", 5)).unwrap();
    shards.engines[0].close(due[0]);
    let Auction { status, round_end, .. } = shards.view(auction);
    assert_eq!((status, round_end), (Status::Active, Some(START + 1500)));
    shards.pass_time(START + 1500);
    assert_eq!(shards.winners(), [("amy".into(), 5, 1)]);
}

#[test]
fn a_start_over_a_day_in_the_past_is_refused_unless_it_is_a_repeat() {
    let terms =
        |id: &str| NewAuction { starts_at: Some(START - 24 * HOUR), request_id: Some(id.into()), ..carry_over(1, 1) };
    let (mut shards, auction) = Shards::with_auction(2, &terms("first"), &[], 1);
    assert_eq!(shards.view(auction).round_start, Some(START));
    shards.pass_time(START + 1);
    assert!(matches!(shards.create(&terms("second")), Err(Failure::Invalid(why)) if why.starts_with("startsAt:")));
    assert_eq!(shards.create(&terms("first")), Ok(auction));
}

#[test]
fn open_rounds_keep_the_time_that_they_had_left_when_the_clock_is_set_back() {
    let (mut shards, auction) = Shards::with_auction(1, &carry_over(1, 1), &[], 1);
    shards.pass_time(START + 400);
    shards.engines[0].set_time_back(START - HOUR);
    shards.engines[0] = shards.replayed(0);
    for (after_ms, status) in [(599, Status::Active), (600, Status::Finished)] {
        shards.pass_time(START - HOUR + after_ms);
        assert_eq!(shards.view(auction).status, status);
    }
}

#[test]
fn ids_stay_in_order_of_creation_whichever_shards_were_ahead() {
    for ahead in [&[0][..], &[1, 2], &[0, 1, 2]] {
        let (mut shards, mut made) = (Shards::new(3), Vec::new());
        for &shard in ahead {
            let (engine, slot) = (&mut shards.engines[shard], Slot(shard as u16));
            engine.set_time(START + HOUR + shard as Millis);
            made.extend(
                engine
                    .create_auction(slot, &carry_over(1, 1), &"operator".into(), || Some(100 + shard as u64))
                    .unwrap(),
            );
        }
        ahead.iter().for_each(|&shard| shards.engines[shard].set_time_back(START));
        for time in START + 1..START + 7 {
            shards.pass_time(time);
            made.push(shards.create(&carry_over(1, 1)).unwrap());
            shards.engines =
                (0..3).map(|it| if time % 2 == 0 { shards.replayed(it) } else { shards.restored(it) }).collect();
        }
        assert!(made.is_sorted(), "{ahead:?}: {made:?}");
    }
}
