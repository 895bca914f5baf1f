//! Controls that are repeated, or that meet bids on their way.

use outcry_harness::{OwnedBid, START, Shards, carry_over};
use outcry_types::*;

fn edit(shards: &mut Shards, auction: AuctionId, settings: &[Setting], values: NewAuction, round_end: Option<Millis>) {
    let edit = AuctionEdit { settings: settings.into(), values, round_end };
    shards.home(auction.slot()).edit_auction(auction, &edit, &"operator".into()).unwrap();
    shards.settle();
}

fn charge_back(shards: &mut Shards, amount: u64) {
    let chargeback = Chargeback { user: "amy".into(), amount: Amount::new(amount).unwrap(), request_id: "back".into() };
    shards.home(Slot::of("amy")).charge_back(&chargeback, &"shop".into()).unwrap();
}

#[test]
fn an_edit_that_repeats_what_is_shown_changes_nothing() {
    let open_ended =
        NewAuction { mode: Mode::SingleBid, total_rounds: None, gifts_per_round: Some(1), ..carry_over(2, 1) };
    let (mut shards, auction) =
        Shards::with_auction(1, &NewAuction { starts_at: Some(START + 9), ..open_ended }, &[], 1);
    let shown = NewAuction { total_rounds: Some(2), name: Some("Owls".into()), ..NewAuction::default() };
    edit(&mut shards, auction, &[Setting::TotalRounds, Setting::MinBid, Setting::Name], shown, None);
    assert_eq!(shards.view(auction).settings.last_round, limits::ROUNDS);

    for now in [START + 1, START + 2] {
        shards.pass_time(now);
        edit(&mut shards, auction, &[Setting::StartsAt, Setting::MinBid], NewAuction::default(), None);
    }
    for now in [START + 500, START + 900] {
        edit(&mut shards, auction, &[], NewAuction::default(), Some(START + 5000));
        shards.engines[0].pause(auction, &"operator".into()).unwrap();
        shards.pass_time(now);
        shards.engines[0].resume(auction, &"operator".into()).unwrap();
    }
    let edited = shards.log().into_iter().filter_map(|event| match event.kind {
        LogKind::AuctionEdited { fields, .. } => Some(fields.join(" ")),
        _ => None,
    });
    assert_eq!(edited.collect::<Vec<_>>(), ["name", "startsAt", "roundEndTs"]);
}

#[test]
fn a_chargeback_voids_the_newest_bid_though_it_is_on_its_way() {
    for order in [[0, 1], [1, 0]] {
        let (mut shards, first) = Shards::with_auction(2, &carry_over(1, 1), &["amy"], 100);
        let auctions = [first, shards.create(&carry_over(1, 1)).unwrap()];
        order.iter().for_each(|&place| _ = shards.offer(OwnedBid::new(auctions[place], "amy", 50)));
        charge_back(&mut shards, 30);
        shards.settle();
        let statuses = order.map(|place| shards.position("amy", auctions[place]).unwrap().status);
        assert_eq!((statuses, shards.balances("amy")), ([BidStatus::Active, BidStatus::Refunded], [20, 50, 0]));
    }
}

#[test]
fn a_chargeback_takes_the_next_bid_when_one_wins_before_its_void() {
    let long = NewAuction { round_duration_ms: Some(9000), ..carry_over(1, 1) };
    let (mut shards, older) = Shards::with_auction(2, &long, &["amy"], 100);
    let newer = shards.create(&carry_over(1, 1)).unwrap();
    [older, newer].into_iter().for_each(|auction| _ = shards.bid(OwnedBid::new(auction, "amy", 50)).unwrap());
    charge_back(&mut shards, 30);
    assert!(shards.home(Slot::of("amy")).work(), "the void leaves");
    shards.set_time(START + 1000);
    shards.close_due_rounds(newer.slot().shard(2).into());
    shards.settle();
    assert_eq!((shards.balances("amy"), shards.home(Slot::of("amy")).wallet("amy").debt), ([20, 0, 50], 0));
}
