//! A journal's files under crashes, damage and failed writes.

use bytes::Bytes;
use tempfile::TempDir;

use super::{record::SECTOR_BYTES, *};
use crate::batch::Tip;

/// A closed journal, and what was put in it.
struct Written {
    folder: TempDir,
    segment_bytes: usize,
    batches: Vec<Bytes>,
}

impl Written {
    fn new(segment_bytes: usize, facts: &[&[u8]]) -> Self {
        let mut tip = Tip::default();
        let batches = facts.iter().map(|facts| tip.seal(0, facts)).collect();
        let written = Self { folder: TempDir::new().unwrap(), segment_bytes, batches };
        Journal::create(written.folder.path()).unwrap();
        written.fill(&written.open(true).unwrap());
        written
    }

    fn open(&self, writable: bool) -> Result<Journal, StoreError> {
        Journal::open(self.folder.path().to_owned(), writable, self.segment_bytes)
    }

    fn fill(&self, journal: &Journal) {
        (0..).zip(&self.batches).for_each(|(position, batch)| journal.append(position, batch).unwrap());
    }

    fn segment(&self, first: u64) -> PathBuf {
        Segment { first, bytes: 0 }.path(self.folder.path())
    }

    /// Where each record of a single segment starts, and then where the last ends.
    fn offsets(&self) -> Vec<usize> {
        (0..=self.batches.len())
            .map(|count| self.batches[..count].iter().map(|batch| record::size(batch.len())).sum())
            .collect()
    }

    #[track_caller]
    fn assert_refused(&self, naming: &[&str]) {
        match self.open(true).map(drop) {
            Err(StoreError::Damaged(text)) => assert!(naming.iter().all(|name| text.contains(name)), "{text}"),
            other => panic!("expected damage naming {naming:?}, got {other:?}"),
        }
    }
}

fn read_all(journal: &Journal) -> Result<Vec<Bytes>, StoreError> {
    let mut batches = Vec::new();
    while (batches.len() as u64) < journal.reader.end() {
        batches.extend(journal.reader.read(batches.len() as u64)?.unwrap());
    }
    Ok(batches)
}

#[test]
fn a_tail_cut_at_any_length_is_dropped_and_written_again() {
    let written = Written::new(SEGMENT_BYTES, &[b"first", b"", &[7; 100]]);
    let whole = fs::read(written.segment(0)).unwrap();
    for length in 0..=whole.len() {
        fs::write(written.segment(0), &whole[..length]).unwrap();
        let kept = written.offsets()[1..].iter().filter(|&&end| end <= length).count();
        assert_eq!(read_all(&written.open(false).unwrap()).unwrap(), written.batches[..kept]);
        assert_eq!(fs::read(written.segment(0)).unwrap(), whole[..length], "a reader changes nothing");

        let journal = written.open(true).unwrap();
        assert_eq!(read_all(&journal).unwrap(), written.batches[..kept]);
        written.fill(&journal);
        drop(journal);
        assert_eq!(fs::read(written.segment(0)).unwrap(), whole);
    }
}

#[test]
fn a_last_write_that_missed_any_of_its_sectors_is_dropped() {
    let written = Written::new(SEGMENT_BYTES, &[b"first", &[7; 4 * SECTOR_BYTES]]);
    let mut whole = fs::read(written.segment(0)).unwrap();
    whole.resize(16 * SECTOR_BYTES, 0);
    for missed in 0..1 << 5 {
        let mut torn = whole.clone();
        for sector in (0..5).filter(|sector| missed & 1 << sector != 0) {
            torn[written.offsets()[1].max(sector * SECTOR_BYTES)..(sector + 1) * SECTOR_BYTES].fill(0);
        }
        fs::write(written.segment(0), torn).unwrap();
        let kept = if missed == 0 { 2 } else { 1 };
        assert_eq!(read_all(&written.open(true).unwrap()).unwrap(), written.batches[..kept]);
    }
}

#[test]
fn any_flipped_byte_is_named_even_in_a_last_batch_of_zeros() {
    let written = Written::new(SEGMENT_BYTES, &[b"first", b"second", &[0; 2 * SECTOR_BYTES]]);
    let whole = fs::read(written.segment(0)).unwrap();
    for (index, zeros_ahead) in (0..whole.len()).flat_map(|index| [(index, 0), (index, SECTOR_BYTES)]) {
        let mut flipped = [&whole[..], &vec![0; zeros_ahead]].concat();
        flipped[index] ^= 1 << (index % 8);
        fs::write(written.segment(0), &flipped).unwrap();
        let start = written.offsets().into_iter().rfind(|&start| start <= index).unwrap();
        written.assert_refused(&["00000.journal", &format!("at offset {start}:")]);
        assert_eq!(fs::read(written.segment(0)).unwrap(), flipped, "the evidence is kept");
    }
}

#[test]
fn a_blank_sector_before_the_last_batch_is_damage() {
    let written = Written::new(SEGMENT_BYTES, &[&[7; 3 * SECTOR_BYTES], b"last"]);
    let whole = fs::read(written.segment(0)).unwrap();
    for sector in 0..3 {
        let mut blanked = whole.clone();
        blanked[sector * SECTOR_BYTES..][..SECTOR_BYTES].fill(0);
        fs::write(written.segment(0), blanked).unwrap();
        written.assert_refused(&["batch 0, at offset 0"]);
    }
}

#[test]
fn reads_start_at_any_position_of_any_segment() {
    let written = Written::new(200, &[&b"facts"[..]; 20]);
    let journal = written.open(true).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    for from in std::iter::repeat_with(|| random.usize(..20)).take(200) {
        let batches = journal.reader.read(from as u64).unwrap().unwrap();
        assert!(!batches.is_empty() && written.batches[from..].starts_with(&batches));
    }
}

#[test]
fn a_missing_short_or_unlisted_segment_is_named() {
    let written = Written::new(1, &[b"a", b"b", b"c"]);
    for first in 0..3 {
        let contents = fs::read(written.segment(first)).unwrap();
        fs::remove_file(written.segment(first)).unwrap();
        written.assert_refused(&[&format!("0000{first}.journal is missing")]);
        if first < 2 {
            fs::write(written.segment(first), &contents[..20]).unwrap();
            written.assert_refused(&[&format!("0000{first}.journal"), "offset 20"]);
        }
        fs::write(written.segment(first), contents).unwrap();
    }
    fs::write(written.segment(3), b"").unwrap();
    assert_eq!(read_all(&written.open(true).unwrap()).unwrap(), written.batches);
    fs::write(written.segment(3), b"a batch").unwrap();
    written.assert_refused(&["does not list", "00003.journal"]);
}

#[test]
fn damage_in_a_full_segment_is_named_when_it_is_read() {
    let written = Written::new(1, &[b"a", b"b"]);
    let mut contents = fs::read(written.segment(0)).unwrap();
    contents[40] ^= 1;
    fs::write(written.segment(0), contents).unwrap();
    let error = read_all(&written.open(true).unwrap()).unwrap_err().to_string();
    assert!(error.contains("00000.journal is damaged: batch 0, at offset 0"), "{error}");
}

#[test]
fn appends_go_on_from_what_is_stored_after_a_failed_write() {
    let written = Written::new(SEGMENT_BYTES, &[b"first"]);
    let journal = written.open(true).unwrap();
    let next = Tip { position: 1, checksum: 0 }.seal(0, b"second");
    let swap = |file| std::mem::replace(&mut journal.writer.as_ref().unwrap().lock().file, file);

    // Neither the write nor the cut after it can succeed, and part of a long record stays behind.
    let writable = swap(File::open(written.segment(0)).unwrap());
    writable.write_all_at(&[7; 2 * ZEROS_AHEAD_BYTES], written.offsets()[1] as u64).unwrap();
    for _ in 0..2 {
        assert!(matches!(journal.append(1, &next), Err(AppendError::Unknown(text)) if text.contains("00000.journal")));
        assert_eq!(read_all(&journal).unwrap(), written.batches);
    }

    swap(writable);
    journal.append(1, &next).unwrap();
    assert_eq!(read_all(&written.open(false).unwrap()).unwrap(), [written.batches[0].clone(), next]);
}

#[test]
fn appends_go_on_after_a_segment_could_not_be_started() {
    let written = Written::new(1, &[b"first"]);
    let journal = written.open(true).unwrap();
    let next = Tip { position: 1, checksum: 0 }.seal(0, b"second");
    let obstacle = written.folder.path().join("index.new");
    fs::create_dir(&obstacle).unwrap();
    assert!(matches!(journal.append(1, &next), Err(AppendError::Unknown(_))));
    assert_eq!(read_all(&written.open(false).unwrap()).unwrap(), written.batches);

    fs::remove_dir(obstacle).unwrap();
    journal.append(1, &next).unwrap();
    assert_eq!(read_all(&written.open(false).unwrap()).unwrap(), [written.batches[0].clone(), next]);
}
