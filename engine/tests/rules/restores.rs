//! What a restore does to auctions, and to the ids of their awards.

use outcry_harness::{OwnedBid, START, Shards, carry_over};
use outcry_types::*;

fn restore(shards: &mut Shards, id: u32) -> usize {
    let (engine, actor) = (&mut shards.engines[0], Actor { id: "restore".into(), reason: None });
    engine.restore(id);
    let mut batches = 1;
    while !engine.pause_all(&actor) {
        assert!(engine.seal(<[u8]>::len) < 300_000);
        batches += 1;
    }
    batches
}

#[test]
fn a_gift_carries_the_restore_that_came_before_its_close() {
    let users = ["amy", "bob", "cyd"];
    let (mut shards, auction) = Shards::with_auction(1, &carry_over(3, 3), &users, 100);
    users.into_iter().for_each(|user| _ = shards.bid(OwnedBid::new(auction, user, 10)).unwrap());
    for id in [7, 8, 9] {
        let deadline = shards.view(auction).round_end.unwrap();
        shards.set_time(deadline);
        // The restore falls between the close and its capture.
        assert!(shards.close_due_rounds(0));
        restore(&mut shards, id);
        shards.engines[0] = if id == 8 { shards.replayed(0) } else { shards.restored(0) };
        shards.settle();
        let view = shards.view(auction);
        if id == 9 {
            assert_eq!((view.status, view.paused_at), (Status::Finished, None));
        } else {
            assert_eq!((view.status, view.paused_at), (Status::Active, Some(deadline)));
            shards.engines[0].resume(auction, &Actor { id: "operator".into(), reason: None }).unwrap();
        }
    }
    let gifts: Vec<_> = shards.awards().iter().map(|award| (award.gift.serial, award.gift.restore)).collect();
    assert_eq!(gifts, [(1, 0), (2, 7), (3, 8)]);
}

#[test]
fn any_number_of_auctions_are_paused_in_batches_that_fit() {
    let (mut shards, terms) = (Shards::new(1), NewAuction { starts_at: Some(START + 1000), ..carry_over(1, 1) });
    let auctions: Vec<_> = (0..11_000).map(|_| shards.create(&terms).unwrap()).collect();
    shards.settle();
    shards.engines[0].seal(|_| ());
    assert!(restore(&mut shards, 7) > 1);
    assert!(auctions.into_iter().all(|auction| shards.view(auction).paused_at.is_some()));
}
