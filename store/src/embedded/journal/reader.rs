//! Reads the durable part of a journal, beside its writer.

use std::{collections::VecDeque, fs::File, os::unix::fs::FileExt, path::PathBuf, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{
    record::{self, Flaw},
    segments::Segment,
};
use crate::{StoreError, batch, embedded::files};

/// The most that one read takes from a file.
const READ_BYTES: usize = 4 << 20;
const _: () = assert!(READ_BYTES >= record::size(batch::MAX_BYTES));
/// Enough for each of the few who follow one journal to find where they stopped.
const BOOKMARKS: usize = 16;

#[derive(Clone)]
pub struct Reader {
    folder: PathBuf,
    /// Never held across I/O.
    state: Arc<Mutex<State>>,
}

struct State {
    segments: Vec<Segment>,
    end: u64,
    bookmarks: VecDeque<Bookmark>,
}

/// Where a batch starts in its segment.
#[derive(Clone, Copy)]
struct Bookmark {
    position: u64,
    offset: usize,
}

impl Reader {
    pub fn new(folder: PathBuf, segments: Vec<Segment>, end: u64) -> Self {
        Self { folder, state: Arc::new(Mutex::new(State { segments, end, bookmarks: VecDeque::new() })) }
    }

    /// The first free position.
    pub fn end(&self) -> u64 {
        self.state.lock().end
    }

    /// Shows one more batch, which is durable and ends `segment`.
    pub fn extend(&self, segment: Segment) {
        let mut state = self.state.lock();
        state.segments.pop_if(|last| last.first == segment.first);
        state.segments.push(segment);
        state.end += 1;
    }

    /// Forgets the segments before the one that starts at `first`.
    pub fn start_at(&self, first: u64) {
        self.state.lock().segments.retain(|segment| segment.first >= first);
    }

    /// At least one batch from `from`, which lies before the end; `None` if that has been trimmed.
    pub fn read(&self, from: u64) -> Result<Option<Vec<Bytes>>, StoreError> {
        let Some((segment, mut next)) = self.state.lock().nearest(from) else { return Ok(None) };
        let path = segment.path(&self.folder);
        let file = match File::open(&path) {
            Err(_) if self.state.lock().nearest(from).is_none() => return Ok(None),
            file => file.map_err(files::cannot("open", &path))?,
        };
        let mut batches = Vec::new();
        while batches.is_empty() {
            let mut bytes = vec![0; READ_BYTES.min(segment.bytes - next.offset)];
            file.read_exact_at(&mut bytes, next.offset as u64).map_err(|error| match error.kind() {
                std::io::ErrorKind::UnexpectedEof => {
                    files::damaged(&path, format_args!("it ends before offset {}", segment.bytes))
                }
                _ => files::cannot("read", &path)(error),
            })?;
            let (mut rest, start) = (Bytes::from(bytes), next.position);
            loop {
                match record::check(&rest, next.position) {
                    Ok(batch) => {
                        let record = rest.split_to(record::size(batch.len()));
                        batches.extend((next.position >= from).then(|| record.slice(batch)));
                        next = Bookmark { position: next.position + 1, offset: next.offset + record.len() };
                    }
                    Err(Flaw::Short) if next.position > start => break,
                    Err(flaw) => return Err(segment.damaged(&self.folder, next.position, next.offset, flaw)),
                }
            }
        }
        let mut state = self.state.lock();
        state.bookmarks.truncate(BOOKMARKS - 1);
        state.bookmarks.push_front(next);
        Ok(Some(batches))
    }
}

impl State {
    /// The segment of `position`, and the last known place in it that is not past the position.
    fn nearest(&self, position: u64) -> Option<(Segment, Bookmark)> {
        let segment =
            self.segments[self.segments.partition_point(|segment| segment.first <= position).checked_sub(1)?];
        // A bookmark at a segment's first position may have been made at the end of the one before.
        let inside = self.bookmarks.iter().filter(|mark| segment.first < mark.position && mark.position <= position);
        let nearest = inside.max_by_key(|mark| mark.position).copied();
        Some((segment, nearest.unwrap_or(Bookmark { position: segment.first, offset: 0 })))
    }
}
