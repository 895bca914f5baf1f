//! The embedded store: the contract, and what becomes of its data directory.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use outcry_store::{
    EmbeddedStore, HistoryMark, HistoryPart::Ledgers, ShardChoice, SnapshotInfo, Store, StoreError, batch::Tip,
};
use tempfile::TempDir;

use crate::{
    history_suite::{SHARD, assert_ledger, entries, mark, owner, write_step},
    store_suite::{SHARDS, append_all, read_all},
};

store_suite!(async { new_store() });

fn new_store() -> (EmbeddedStore, TempDir) {
    let dir = TempDir::new().unwrap();
    (open(dir.path()), dir)
}

fn open(dir: &Path) -> EmbeddedStore {
    EmbeddedStore::open(dir, ShardChoice::Exactly(SHARDS)).unwrap()
}

#[track_caller]
fn assert_refused(dir: &Path, choice: ShardChoice, naming: &str) {
    let refusal = EmbeddedStore::open(dir, choice).err().expect("a refusal").to_string();
    assert!(refusal.contains(naming), "{refusal}");
}

fn flip(path: &Path, index: usize) {
    let mut contents = fs::read(path).unwrap();
    contents[index] ^= 0x10;
    fs::write(path, contents).unwrap();
}

#[tokio::test]
async fn everything_is_there_after_reopening_and_is_private() {
    let parent = TempDir::new().unwrap();
    let dir = parent.path().join("not/yet/made");
    let (store, entries, snapshot) = (open(&dir), entries(&[0], 2, 5), SnapshotInfo { position: 2, parts: 1 });
    let batches = append_all(&store, 2, [10, 100_000, 0]).await;
    write_step(&store, &entries, 0..2).await;
    store.write_snapshot_part(2, 2, 0, Bytes::from_static(b"state")).await.unwrap();
    store.finish_snapshot(2, snapshot).await.unwrap();
    store.advance_sequence_mark(0, 1000).await.unwrap();
    drop(store);

    for choice in [ShardChoice::Existing, ShardChoice::Default(8)] {
        let store = EmbeddedStore::open(&dir, choice).unwrap();
        assert_eq!(store.shards(), SHARDS);
        assert!(read_all(&store, 2, 0).await == batches);
        assert_ledger(&store, 0, &entries, 4).await;
        assert_eq!(store.history_mark(SHARD, Ledgers).await.unwrap(), mark(2));
        assert_eq!(store.latest_snapshot(2).await.unwrap(), Some(snapshot));
        assert_eq!(store.sequence_mark().await.unwrap(), 1000);
        let appended = store.append(0, 0, Tip::default().seal(0, b"")).await;
        assert_eq!(appended.is_ok(), choice != ShardChoice::Existing);
    }
    for path in fs::read_dir(&dir).unwrap().map(|entry| entry.unwrap().path()).chain([dir.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_directory_has_one_user_at_a_time() {
    // The lock belongs to an open file, so a second opener here meets it just as another process would.
    let (store, dir) = new_store();
    assert_refused(dir.path(), ShardChoice::Default(1), "in use by another Outcry process");
    assert_refused(dir.path(), ShardChoice::Existing, "in use by another Outcry process");
    drop(store);
    open(dir.path());
}

#[test]
fn the_number_of_shards_is_fixed_and_a_refusal_makes_nothing() {
    let dir = TempDir::new().unwrap();
    assert_refused(dir.path(), ShardChoice::Existing, "there is no Outcry store");
    assert_refused(dir.path(), ShardChoice::Exactly(0), "from 1 to 256 shards, not 0");
    assert_refused(dir.path(), ShardChoice::Default(257), "from 1 to 256 shards, not 257");
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
    fs::write(dir.path().join("jwt-secret"), "not part of the store").unwrap();
    open(dir.path());
    assert_refused(dir.path(), ShardChoice::Exactly(5), "made with 3 shards, not 5");
}

#[tokio::test]
async fn a_writer_upgrades_format_1_and_a_newer_format_is_refused_by_name() {
    let (store, dir) = new_store();
    let batches = append_all(&store, 2, [10, 20]).await;
    drop(store);
    let (meta, old_history) = (dir.path().join("meta"), dir.path().join("history/0.jnl"));
    let of_format = |format: u8| [&[format, 3][..], &crc32fast::hash(&[format, 3]).to_le_bytes()].concat();
    fs::write(&meta, of_format(1)).unwrap();
    fs::write(&old_history, "rows of format 1").unwrap();
    for (choice, format) in [(ShardChoice::Existing, 1), (ShardChoice::Default(1), 2)] {
        let store = EmbeddedStore::open(dir.path(), choice).unwrap();
        assert!(read_all(&store, 2, 0).await == batches);
        assert_eq!((fs::read(&meta).unwrap(), old_history.exists()), (of_format(format), format == 1));
    }
    fs::write(&meta, of_format(3)).unwrap();
    assert_refused(dir.path(), ShardChoice::Default(1), "has format 3, but this Outcry reads format 2");
}

#[test]
fn a_lost_or_damaged_part_is_never_taken_as_empty() {
    let (_, dir) = new_store();
    let aside = dir.path().join("aside");
    for part in ["meta", "sequence", "journal", "journal/1", "journal/1/index"] {
        let path = dir.path().join(part);
        fs::rename(&path, &aside).unwrap();
        assert_refused(dir.path(), ShardChoice::Default(1), "is missing");
        fs::rename(&aside, &path).unwrap();
        for index in (0..path.metadata().unwrap().len() as usize).filter(|_| path.is_file()) {
            flip(&path, index);
            assert_refused(dir.path(), ShardChoice::Default(1), &format!("{part} is damaged"));
            flip(&path, index);
        }
    }
    open(dir.path());
}

#[test]
fn a_store_that_was_half_made_is_made_again() {
    let (_, dir) = new_store();
    fs::rename(dir.path().join("meta"), dir.path().join("meta.new")).unwrap();
    fs::remove_dir_all(dir.path().join("journal/2")).unwrap();
    assert_eq!(open(dir.path()).shards(), SHARDS);
}

#[tokio::test]
async fn a_damaged_record_of_the_latest_snapshot_means_none() {
    let (store, dir) = new_store();
    store.write_snapshot_part(0, 1, 0, Bytes::new()).await.unwrap();
    store.finish_snapshot(0, SnapshotInfo { position: 1, parts: 1 }).await.unwrap();
    flip(&dir.path().join("snapshots/0/latest"), 0);
    assert_eq!(store.latest_snapshot(0).await.unwrap(), None);
}

#[tokio::test]
async fn lost_history_starts_again_from_nothing() {
    let entries = entries(&[0], 2, 5);
    let losses: [fn(PathBuf); 4] = [
        |history| fs::remove_dir_all(history).unwrap(),
        |history| fs::remove_file(history.join("version")).unwrap(),
        |history| flip(&history.join("0.jnl"), 100),
        // The first step's sequence number, which fjall's checksum leaves out.
        |history| flip(&history.join("0.jnl"), 7),
    ];
    for lose in losses {
        let (store, dir) = new_store();
        write_step(&store, &entries, 0..1).await;
        write_step(&store, &entries, 1..2).await;
        store.advance_sequence_mark(0, 1000).await.unwrap();
        drop(store);
        lose(dir.path().join("history/ledgers"));

        let store = open(dir.path());
        assert_eq!(store.history_mark(SHARD, Ledgers).await.unwrap(), HistoryMark::default());
        assert_ledger(&store, 0, &[], 10).await;
        assert_eq!(store.sequence_mark().await.unwrap(), 1000);
        write_step(&store, &entries, 0..2).await;
        assert_ledger(&store, 0, &entries, 10).await;
    }
}

#[tokio::test]
async fn a_damaged_ledger_is_an_error_that_says_what_to_do() {
    let (store, dir) = new_store();
    write_step(&store, &entries(&[0], 1, 10), 0..1).await;
    drop(store);
    let chunks = dir.path().join("history/ledgers/chunks");
    let damages: [fn(&Path); 2] = [|file| flip(file, 50), |file| fs::write(file, "").unwrap()];
    for damage in damages {
        damage(&chunks);
        match open(dir.path()).ledger(&owner(0), 1..11).await {
            Err(StoreError::Damaged(text)) => assert!(text.contains("history") && text.contains("delete that folder")),
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn what_a_crash_left_of_a_steps_chunks_is_passed_over() {
    let ((store, dir), entries) = (new_store(), entries(&[0], 2, 10));
    write_step(&store, &entries, 0..1).await;
    drop(store);
    let chunks = dir.path().join("history/ledgers/chunks");
    fs::write(&chunks, [fs::read(&chunks).unwrap(), b"half a chunk".into()].concat()).unwrap();

    let store = open(dir.path());
    write_step(&store, &entries, 1..2).await;
    assert_ledger(&store, 0, &entries, 20).await;
}
