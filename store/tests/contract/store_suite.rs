//! What every `Store` must do. `history_suite` has the rest.

use bytes::Bytes;
use futures_util::future::join_all;
use outcry_store::{
    AppendError, HistoryMark, HistoryPart, SnapshotInfo, Store, StoreError,
    batch::{self, Tip},
};
use outcry_types::ShardId;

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
            a_trimmed_position_stays_taken
            a_filled_journal_reads_back_and_goes_on
            a_snapshot_counts_once_finished_and_replaces_older_ones
            the_sequence_mark_moves_only_from_where_it_is
        }
        suite! {
            history_suite [$(#[$attribute])*] (store, _guard) = $fixture => store;
            ledgers_read_back_in_any_range_and_indexes_from_either_end
            history_may_be_written_again_in_other_steps
            received_gifts_page_in_order_whichever_shard_wrote_them
            summaries_read_back_by_level
            payments_are_found_by_their_digests
            old_auctions_are_found_by_index_and_version
            winners_and_awards_read_back_in_any_range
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

pub async fn a_trimmed_position_stays_taken(store: &impl Store) {
    let mut batches = append_all(store, 1, [10; 70]).await;
    // A store may drop a batch only at a later call.
    store.trim(1, 0..60).await.unwrap();
    let (_, mut tip) = Tip::open_alone(1, 69, batches[69].clone()).unwrap();
    for position in 70..73 {
        batches.push(tip.seal(1, b"later"));
        store.append(1, position, batches[position as usize].clone()).await.unwrap();
    }
    store.trim(1, 60..70).await.unwrap();

    for position in [0, 63, 64, 69] {
        assert!(matches!(store.read(1, position).await, Err(StoreError::Trimmed { shard: 1, .. })), "{position}");
        assert!(matches!(store.read_behind(1, position).await, Err(StoreError::Trimmed { .. })), "{position}");
        let deposed = Tip { position, checksum: 7 }.seal(1, b"a deposed owner's");
        assert!(matches!(store.append(1, position, deposed).await, Err(AppendError::Taken)), "{position}");
    }
    assert_eq!(read_all(store, 1, 70).await, batches[70..]);
}

pub async fn a_filled_journal_reads_back_and_goes_on(store: &impl Store) {
    let mut tip = Tip::default();
    let batches = Vec::from_iter((0..140).map(|length| tip.seal(2, &vec![7; length])));
    store.fill(2, 0, batches[..5].to_vec()).await.unwrap();
    store.fill(2, 5, batches[5..139].to_vec()).await.unwrap();
    store.append(2, 139, batches[139].clone()).await.unwrap();
    assert_eq!(read_all(store, 2, 0).await, batches);
}

pub async fn a_new_store_is_empty(store: &impl Store) {
    assert_eq!(store.shards(), SHARDS);
    for shard in 0..SHARDS {
        assert!(store.read(shard, 0).await.unwrap().is_empty());
        assert_eq!(store.latest_snapshot(shard).await.unwrap(), None);
        for part in HistoryPart::ALL {
            assert_eq!(store.history_mark(shard, part).await.unwrap(), HistoryMark::default());
        }
    }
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

pub async fn the_sequence_mark_moves_only_from_where_it_is(store: &impl Store) {
    assert!(!store.advance_sequence_mark(5, 10).await.unwrap());
    assert!(store.advance_sequence_mark(0, 10).await.unwrap());
    assert!(!store.advance_sequence_mark(0, 10).await.unwrap(), "another call had moved it");
    assert_eq!(store.sequence_mark().await.unwrap(), 10);
    let racers = join_all([20; 4].map(|to| store.advance_sequence_mark(10, to))).await;
    assert_eq!(racers.iter().filter(|moved| matches!(moved, Ok(true))).count(), 1);
    assert_eq!(store.sequence_mark().await.unwrap(), 20);
}
