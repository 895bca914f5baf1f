//! What every `Store` must do.

use bytes::Bytes;
use futures_util::future::join_all;
use outcry_store::{
    AppendError, HistoryMark, HistoryStep, SnapshotInfo, Store,
    batch::{self, Tip},
};
use outcry_types::{Award, Ending, EntryKind, Gift, Id, LedgerCursor, LedgerEntry, ShardId, Slot};

/// Declares the suite's tests. `$fixture` is a future of an empty store of [`SHARDS`] shards, and of a guard to keep.
macro_rules! store_suite {
    ($fixture:expr $(, #[$attribute:meta])*) => {
        suite! {
            store_suite [$(#[$attribute])*] (store, _guard) = $fixture => store;
            a_new_store_is_empty
            batches_read_back_from_any_position
            the_largest_batches_come_back_some_megabytes_at_a_time
            a_position_is_filled_once
            of_racing_appends_one_wins
            a_snapshot_counts_once_finished_and_replaces_older_ones
            a_ledger_reads_back_in_pages
            history_may_be_written_again_in_other_steps
            winners_and_awards_read_back_in_pages
            the_sequence_mark_moves_only_from_where_it_is
        }
    };
}

pub const SHARDS: u16 = 3;

/// Appends a batch for each length, and returns them.
pub async fn append_all(store: &impl Store, shard: ShardId, lengths: impl IntoIterator<Item = usize>) -> Vec<Bytes> {
    let (mut tip, mut batches) = (Tip::default(), Vec::new());
    for length in lengths {
        let position = tip.position;
        let batch = tip.seal(shard, &vec![position as u8; length]);
        store.append(shard, position, batch.clone()).await.unwrap();
        batches.push(batch);
    }
    batches
}

pub async fn read_all(store: &impl Store, shard: ShardId, from: u64) -> Vec<Bytes> {
    let mut batches = Vec::new();
    loop {
        let more = store.read(shard, from + batches.len() as u64).await.unwrap();
        if more.is_empty() {
            return batches;
        }
        assert!(more.iter().map(Bytes::len).sum::<usize>() <= 16 << 20, "a read is bounded");
        batches.extend(more);
    }
}

pub fn mark(position: u64) -> HistoryMark {
    HistoryMark { tip: Tip { position, checksum: u128::MAX - u128::from(position) }, awards: position / 2 }
}

/// Entries of every shape, `per_batch` for each user in each of `batches` batches.
pub fn entries(users: &[&str], batches: u64, per_batch: u64) -> Vec<LedgerEntry> {
    use EntryKind::*;
    let entry = |user: &str, number: u64| {
        let kind = [Deposit, Lock, Release, Capture, Refund, Withdrawal][number as usize % 6];
        let gift =
            (kind == Capture).then_some(Gift { collection: Id::collection(5, 1, Slot(2)), serial: number as u32 });
        LedgerEntry {
            user: user.to_owned(),
            number,
            kind,
            amount: (1 << 53) - number,
            time: 1_800_000_000_000 + number,
            position: (number - 1) / per_batch,
            auction: (!matches!(kind, Deposit | Withdrawal)).then(|| Id::auction(5, number as u32 / 10, Slot(2))),
            request_id: matches!(kind, Deposit | Withdrawal | Lock).then(|| format!("'; \"{number}\" 🎁")),
            bid_amount: matches!(kind, Lock | Release).then_some(number + 7),
            ending: matches!(kind, Capture | Refund).then_some(Ending { paddle: number, round: 3, version: 9, gift }),
        }
    };
    (1..=batches * per_batch).flat_map(|number| users.iter().map(move |user| entry(user, number))).collect()
}

/// Writes those of `entries`, all of one slot, whose batches are in `positions`.
pub async fn write_step(store: &impl Store, entries: &[LedgerEntry], positions: std::ops::Range<u64>) {
    let shard = Slot::of(&entries[0].user).shard(SHARDS);
    let entries = entries.iter().filter(|entry| positions.contains(&entry.position)).cloned().collect();
    store.write_history(shard, HistoryStep { entries, mark: mark(positions.end), ..Default::default() }).await.unwrap();
}

/// Pages through the user's ledger, and holds it against their part of `entries`.
pub async fn assert_ledger(store: &impl Store, user: &str, entries: &[LedgerEntry], limit: usize) {
    let expected: Vec<_> = entries.iter().filter(|entry| entry.user == user).cloned().collect();
    let mut after = LedgerCursor::default();
    for page in expected.chunks(limit) {
        assert_eq!(store.ledger(user, after, limit).await.unwrap(), page);
        after = page[page.len() - 1].cursor();
    }
    assert_eq!(store.ledger(user, after, limit).await.unwrap(), []);
}

pub async fn a_new_store_is_empty(store: &impl Store) {
    assert_eq!(store.shards(), SHARDS);
    for shard in 0..SHARDS {
        assert!(store.read(shard, 0).await.unwrap().is_empty());
        assert_eq!(store.latest_snapshot(shard).await.unwrap(), None);
        assert_eq!(store.history_mark(shard).await.unwrap(), HistoryMark::default());
        assert_eq!(store.awards(shard, 1, 10).await.unwrap(), []);
    }
    assert_ledger(store, "amy", &[], 10).await;
    assert_eq!(store.winners(Id::default(), 1, 10).await.unwrap(), []);
    assert_eq!(store.sequence_mark().await.unwrap(), 0);
}

pub async fn batches_read_back_from_any_position(store: &impl Store) {
    let batches = append_all(store, 1, 0..300).await;
    let neighbours = append_all(store, 2, [5]).await;
    for from in [0, 299, 1, 128, 127, 300] {
        assert!(read_all(store, 1, from).await == batches[from as usize..], "from {from}");
    }
    assert_eq!(read_all(store, 2, 0).await, neighbours);
    assert!(store.read(0, 0).await.unwrap().is_empty());
}

pub async fn the_largest_batches_come_back_some_megabytes_at_a_time(store: &impl Store) {
    let batches = append_all(store, 0, [batch::MAX_BYTES - batch::HEADER_BYTES; 36]).await;
    assert!(read_all(store, 0, 0).await == batches);
    assert!(read_all(store, 0, 30).await == batches[30..]);
}

pub async fn a_position_is_filled_once(store: &impl Store) {
    let batches = append_all(store, 0, [10, 20]).await;
    for (position, batch) in (0..).zip(&batches) {
        store.append(0, position, batch.clone()).await.expect("the same bytes again");
        let rival = Tip { position, checksum: 0 }.seal(0, b"a rival's");
        assert!(matches!(store.append(0, position, rival).await, Err(AppendError::Taken)));
    }
    assert_eq!(read_all(store, 0, 0).await, batches);
}

pub async fn of_racing_appends_one_wins(store: &impl Store) {
    let rivals = [1, 2, 3, 4].map(|byte| Tip::default().seal(0, &[byte]));
    let mut outcomes = join_all(rivals.iter().map(|batch| store.append(0, 0, batch.clone()))).await;
    for (outcome, batch) in outcomes.iter_mut().zip(&rivals) {
        if matches!(outcome, Err(AppendError::Unknown(_))) {
            *outcome = store.append(0, 0, batch.clone()).await;
        }
    }
    let winners: Vec<_> =
        rivals.into_iter().zip(outcomes).filter_map(|(batch, won)| won.ok().map(|()| batch)).collect();
    assert_eq!(winners.len(), 1);
    assert_eq!(read_all(store, 0, 0).await, winners);
}

pub async fn a_snapshot_counts_once_finished_and_replaces_older_ones(store: &impl Store) {
    let parts = [Bytes::from(vec![1; batch::MAX_BYTES]), Bytes::from_static(b"the rest")];
    let write = async |shard, position| {
        for (index, part) in (0..).zip(&parts) {
            store.write_snapshot_part(shard, position, index, part.clone()).await.unwrap();
        }
        SnapshotInfo { position, parts: 2 }
    };
    let neighbour = write(2, 5).await;
    store.finish_snapshot(2, neighbour).await.unwrap();
    let old = write(1, 10).await;
    assert_eq!(store.latest_snapshot(1).await.unwrap(), None);
    store.finish_snapshot(1, old).await.unwrap();
    let abandoned = write(1, 20).await;
    let new = write(1, 30).await;
    assert_eq!(store.latest_snapshot(1).await.unwrap(), Some(old));
    assert_eq!(store.read_snapshot_part(1, old.position, 1).await.unwrap(), parts[1]);

    store.finish_snapshot(1, new).await.unwrap();
    for (shard, latest) in [(1, new), (2, neighbour)] {
        assert_eq!(store.latest_snapshot(shard).await.unwrap(), Some(latest));
        for (index, part) in (0..).zip(&parts) {
            assert!(store.read_snapshot_part(shard, latest.position, index).await.unwrap() == part);
        }
    }
    for removed in [old, abandoned] {
        assert!(store.read_snapshot_part(1, removed.position, 0).await.is_err());
    }
}

pub async fn a_ledger_reads_back_in_pages(store: &impl Store) {
    let user = "o'brien/\"🎁\"";
    let mut same_slot = (0..).map(|index| format!("user{index}")).filter(|other| Slot::of(other) == Slot::of(user));
    let [neighbour, stranger] = [(); 2].map(|()| same_slot.next().unwrap());
    let entries = entries(&[user, &neighbour], 4, 300);
    write_step(store, &entries, 0..3).await;
    write_step(store, &entries, 3..4).await;
    assert_ledger(store, user, &entries, 1000).await;
    assert_ledger(store, &neighbour, &entries, 70).await;
    assert_ledger(store, &stranger, &entries, 10).await;
}

pub async fn history_may_be_written_again_in_other_steps(store: &impl Store) {
    let entries = entries(&["amy"], 10, 2);
    let steps = [0..4, 4..6, 0..2, 2..4, 4..5, 5..8, 0..9, 9..10];
    for positions in steps.clone() {
        write_step(store, &entries, positions).await;
    }
    assert_ledger(store, "amy", &entries, 3).await;
    let stored = store.history_mark(Slot::of("amy").shard(SHARDS)).await.unwrap();
    assert!(stored == HistoryMark::default() || steps.iter().any(|step| stored == mark(step.end)), "{stored:?}");
}

pub async fn winners_and_awards_read_back_in_pages(store: &impl Store) {
    let [auction, other] = [1, 2].map(|index| Id::auction(5, index, Slot(0)));
    let award = |auction, serial| {
        let gift = Gift { collection: Id::collection(5, 0, Slot(0)), serial };
        Award { auction, gift, round: 2, paddle: serial.into(), user: format!("user'{serial}"), amount: (1 << 53) - 1 }
    };
    // A collection's serials go on from its auction before.
    let winners: Vec<_> = (101..=400).map(|serial| award(auction, serial)).chain([award(other, 401)]).collect();
    let awards: Vec<_> = (1..).zip(winners.clone()).collect();
    let step = HistoryStep { winners: winners.clone(), awards: awards.clone(), mark: mark(1), ..Default::default() };
    for _ in 0..2 {
        store.write_history(0, step.clone()).await.unwrap();
    }
    assert_eq!(store.winners(auction, 1, 1000).await.unwrap(), winners[..300]);
    assert_eq!(store.winners(auction, 250, 10).await.unwrap(), winners[149..159]);
    assert_eq!(store.winners(auction, 401, 10).await.unwrap(), []);
    assert_eq!(store.awards(0, 1, 1000).await.unwrap(), awards);
    assert_eq!(store.awards(0, 250, 10).await.unwrap(), awards[249..259]);
    assert_eq!(store.awards(0, 302, 10).await.unwrap(), []);
    assert_eq!(store.awards(1, 1, 10).await.unwrap(), []);
}

pub async fn the_sequence_mark_moves_only_from_where_it_is(store: &impl Store) {
    assert!(!store.advance_sequence_mark(5, 10).await.unwrap());
    assert!(store.advance_sequence_mark(0, 10).await.unwrap());
    assert!(!store.advance_sequence_mark(0, 10).await.unwrap(), "another call had moved it");
    assert_eq!(store.sequence_mark().await.unwrap(), 10);
    let racers = join_all([20; 4].map(|to| store.advance_sequence_mark(10, to))).await;
    assert_eq!(racers.iter().filter(|moved| matches!(moved, Ok(true))).count(), 1);
    assert_eq!(store.sequence_mark().await.unwrap(), 20);
}
