//! What every `Store` must do with history.

use std::ops::Range;

use outcry_store::{
    AwardStep, HistoryMark, HistoryPart, Index, IndexRange, LedgerStep, Owner, Store, SummaryRow, batch::Tip,
};
use outcry_types::{Award, Dedication, Ending, EntryKind, Gift, Id, LedgerEntry, RefundReason, Sale, ShardId, Slot};

/// The shard of all these wallets.
pub const SHARD: ShardId = 1;

pub fn mark(position: u64) -> HistoryMark {
    HistoryMark { tip: Tip { position, checksum: u128::MAX - u128::from(position) }, state: vec![position as u8; 3] }
}

/// Their ids take 255 bytes.
pub fn owner(wallet: u32) -> Owner {
    Owner { shard: SHARD, wallet, user: format!("o'brien/\"🎁\"{wallet:0241}") }
}

/// Entries of every shape, `per_batch` for each wallet in each of `batches` batches. Their times step back and forth.
pub fn entries(wallets: &[u32], batches: u64, per_batch: u64) -> Vec<LedgerEntry> {
    use EntryKind::*;
    let entry = |wallet: u32, number: u64| {
        let kind = [Deposit, Lock, Release, Capture, Refund, Withdrawal, Chargeback, Reversal][number as usize % 8];
        let gift = (kind == Capture).then_some(Gift {
            collection: Id::collection(5, 1, Slot(2)),
            serial: number as u32,
            restore: number as u32 % 3,
        });
        LedgerEntry {
            wallet,
            user: owner(wallet).user,
            number,
            kind,
            amount: (1 << 53) - number,
            time: 1_800_000_000_000 + (number + 3) % 7,
            position: (number - 1) / per_batch,
            auction: (!matches!(kind, Deposit | Withdrawal)).then(|| Id::auction(5, number as u32 / 10, Slot(2))),
            request_id: matches!(kind, Deposit | Withdrawal | Lock).then(|| format!("'; \"🎁\"{number:0246}")),
            bid_amount: matches!(kind, Lock | Release).then_some(number + 7),
            ending: matches!(kind, Capture | Refund).then_some(Ending {
                paddle: number,
                round: 3,
                version: 9,
                gift,
                reason: (kind == Refund).then_some(RefundReason::ALL[number as usize % 4]),
            }),
            sale: gift.map(|gift| award(Id::default(), gift.serial).sale.into()),
            actor: matches!(kind, Deposit | Chargeback).then(|| owner(0).user),
        }
    };
    (1..=batches * per_batch).flat_map(|number| wallets.iter().map(move |&wallet| entry(wallet, number))).collect()
}

/// Two in three are for somebody else, with the longest texts.
fn award(auction: Id, serial: u32) -> Award {
    let dedication = match serial % 3 {
        0 => Dedication::default(),
        rest => {
            let (recipient, note) = (Some(owner(rest).user), Some(owner(serial).user));
            Dedication { recipient, note, anonymous: (rest == 1).then_some(true) }
        }
    };
    Award {
        auction,
        gift: Gift { collection: Id::collection(5, 0, Slot(0)), serial, restore: serial % 2 * u32::MAX },
        round: 2,
        paddle: serial.into(),
        user: owner(serial).user,
        amount: (1 << 53) - 2,
        sale: Sale { bid_amount: (1 << 53) - 1, time: 1_800_000_000_000 + u64::from(serial / 10), dedication },
        revoked: false,
    }
}

/// Writes those of `entries` whose batches are in `positions`.
pub async fn write_step(store: &impl Store, entries: &[LedgerEntry], positions: Range<u64>) {
    let mut step = LedgerStep { mark: mark(positions.end), ..LedgerStep::default() };
    for entry in entries.iter().filter(|entry| positions.contains(&entry.position)) {
        let LedgerEntry { wallet, number, kind, amount, time, position, auction, bid_amount, ending, .. } = *entry;
        let (user, request_id) = (entry.user.as_str(), entry.request_id.as_deref());
        let entry = LedgerEntry {
            wallet,
            user,
            number,
            kind,
            amount,
            time,
            position,
            auction,
            request_id,
            bid_amount,
            ending,
            sale: entry.sale.clone(),
            actor: entry.actor.as_deref(),
        };
        step.entries.push(&entry);
    }
    store.write_ledgers(SHARD, step).await.unwrap();
}

/// Pages through the wallet's ledger and past its end, and holds it against its part of `entries`.
pub async fn assert_ledger(store: &impl Store, wallet: u32, entries: &[LedgerEntry], limit: u64) {
    let expected: Vec<_> = entries.iter().filter(|entry| entry.wallet == wallet).cloned().collect();
    for (page, first) in expected.chunks(limit as usize).chain([&[][..]]).zip((1..).step_by(limit as usize)) {
        assert!(store.ledger(&owner(wallet), first..first + limit).await.unwrap() == page, "{wallet} from {first}");
    }
}

pub async fn ledgers_read_back_in_any_range_and_indexes_from_either_end(store: &impl Store) {
    // Neighbours in a tile, and wallets that only share their low byte.
    let wallets = [3, 4, 259, 515];
    let entries = entries(&wallets, 4, 100);
    write_step(store, &entries, 0..3).await;
    write_step(store, &entries, 3..4).await;
    for (wallet, limit) in [(3, 1000), (4, 70), (259, 128), (515, 33), (5, 10)] {
        assert_ledger(store, wallet, &entries, limit).await;
    }
    assert_eq!(store.ledger(&Owner { shard: 0, ..owner(3) }, 1..10).await.unwrap(), []);

    // The numbers lie far apart, as in a very long ledger.
    let numbers = [300, 301, 39_999, 40_000, 200_000];
    let [auction, other] = [1, 2].map(|index| Index::Auction(Id::auction(5, index, Slot(2))));
    let entry = |wallet, number| LedgerEntry { wallet, number, ..entries[8].clone() };
    let noise = [(Index::Gifts, entry(3, 302)), (other, entry(3, 303)), (auction, entry(4, 304))];
    let indexed = numbers.map(|number| (auction, entry(3, number))).into_iter().chain(noise).collect();
    store.write_ledgers(SHARD, LedgerStep { indexed, mark: mark(5), ..LedgerStep::default() }).await.unwrap();
    for (index, numbers, newest_first, limit, right) in [
        (auction, 1..300_000, false, 10, &numbers[..]),
        (auction, 301..200_000, false, 10, &numbers[1..4]),
        (auction, 302..300_000, false, 2, &numbers[2..4]),
        (auction, 1..300_000, true, 3, &[200_000, 40_000, 39_999]),
        (Index::Gifts, 1..300_000, true, 10, &[302]),
        (Index::Bids, 1..300_000, false, 10, &[]),
    ] {
        let found = store.indexed(&owner(3), IndexRange { index, numbers, newest_first, limit }).await.unwrap();
        assert_eq!(found, Vec::from_iter(right.iter().map(|&number| entry(3, number))));
    }
}

pub async fn history_may_be_written_again_in_other_steps(store: &impl Store) {
    let entries = entries(&[0], 10, 5);
    let steps = [0..4, 4..6, 0..2, 2..4, 4..5, 5..8, 0..9, 9..10];
    for positions in steps.clone() {
        write_step(store, &entries, positions).await;
    }
    assert_ledger(store, 0, &entries, 7).await;
    let stored = store.history_mark(SHARD, HistoryPart::Ledgers).await.unwrap();
    assert!(stored == HistoryMark::default() || steps.iter().any(|step| stored == mark(step.end)), "{stored:?}");
    assert_eq!(store.history_mark(SHARD, HistoryPart::Awards).await.unwrap(), HistoryMark::default());
}

pub async fn received_gifts_page_in_order_whichever_shard_wrote_them(store: &impl Store) {
    let gifts: Vec<_> = (1..=200).map(|serial| award(Id::auction(5, 1, Slot(0)), serial)).collect();
    for (shard, user, first) in [(0, "amy", 0), (1, "amy", 1), (1, "am", 0)] {
        let received = gifts[first..].iter().step_by(2).map(|gift| (user.to_owned(), gift.clone())).collect();
        let step = LedgerStep { received, mark: mark(if user == "amy" { 1 } else { 2 }), ..LedgerStep::default() };
        store.write_ledgers(shard, step).await.unwrap();
    }
    assert!(store.received("amy", None, 1000).await.unwrap() == gifts);
    assert!(store.received("amy", Some(gifts[14].place()), 20).await.unwrap() == gifts[15..35]);
    assert_eq!(store.received("am", None, 1000).await.unwrap().len(), 100);
    assert_eq!(store.received("amy", Some(gifts[199].place()), 20).await.unwrap(), []);
    assert_eq!(store.received("a", None, 20).await.unwrap(), []);
}

pub async fn payments_are_found_by_their_digests(store: &impl Store) {
    let row = |number: u64| (u128::from(number * 1024 + number % 3).to_le_bytes(), (1 << 56) - number);
    let step = LedgerStep { payments: (0..200).map(row).collect(), mark: mark(1), ..LedgerStep::default() };
    store.write_ledgers(SHARD, step).await.unwrap();
    let asked: Vec<_> = (150..250).map(|number| row(number).0).collect();
    let mut found = store.payments(SHARD, asked.clone()).await.unwrap();
    found.sort_by_key(|&(_, terms)| std::cmp::Reverse(terms));
    assert_eq!(found, (150..200).map(row).collect::<Vec<_>>());
    assert_eq!(store.payments(0, asked).await.unwrap(), []);
}

pub async fn old_auctions_are_found_by_index_and_version(store: &impl Store) {
    let auctions = vec![((7, 1), vec![1]), ((7, 2), vec![2; 600_000]), ((u32::MAX, 2), vec![3])];
    store.write_ledgers(SHARD, LedgerStep { auctions, mark: mark(1), ..LedgerStep::default() }).await.unwrap();
    let mut found = store.auctions(SHARD, vec![(7, 2), (8, 2), (u32::MAX, 2)]).await.unwrap();
    found.sort();
    assert!(found == [vec![2; 600_000], vec![3]]);
    assert!(store.auctions(0, vec![(7, 1)]).await.unwrap().is_empty());
}

pub async fn summaries_read_back_by_level(store: &impl Store) {
    let row = |level, number| SummaryRow { level, number, contents: vec![level; 200] };
    // They cross from one partition to the next.
    let summaries: Vec<_> = (32_700..32_800).map(|number| row(0, number)).chain([row(1, 0), row(1, 32_750)]).collect();
    let step = LedgerStep { summaries: summaries.clone(), mark: mark(1), ..LedgerStep::default() };
    store.write_ledgers(SHARD, step).await.unwrap();
    assert_eq!(store.summaries(SHARD, 0, 32_740..32_790).await.unwrap(), summaries[40..90]);
    assert_eq!(store.summaries(SHARD, 1, 0..32).await.unwrap(), [row(1, 0)]);
    assert_eq!(store.summaries(0, 1, 0..32).await.unwrap(), []);
}

pub async fn winners_and_awards_read_back_in_any_range(store: &impl Store) {
    let [auction, other] = [1, 2].map(|index| Id::auction(5, index, Slot(0)));
    // A collection's serials go on from its auction before. Both lists cross from one partition to the next.
    let winners: Vec<_> =
        (99_900..100_200).map(|serial| award(auction, serial)).chain([award(other, 100_200)]).collect();
    let awards: Vec<_> = (49_900..).zip(winners.clone()).collect();
    let step = AwardStep { winners: winners.clone(), awards: awards.clone(), mark: mark(1) };
    for _ in 0..2 {
        store.write_awards(0, step.clone()).await.unwrap();
    }
    assert!(store.winners(auction, 99_500..100_500).await.unwrap() == winners[..300]);
    assert!(store.winners(auction, 100_000..100_010).await.unwrap() == winners[100..110]);
    assert_eq!(store.winners(auction, 100_200..100_210).await.unwrap(), []);
    assert!(store.awards(0, 49_500..50_500).await.unwrap() == awards);
    assert!(store.awards(0, 49_990..50_000).await.unwrap() == awards[90..100]);
    assert_eq!(store.awards(1, 49_900..49_910).await.unwrap(), []);
}
