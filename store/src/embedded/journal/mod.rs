//! One shard's journal: append-only segment files, and their recovery after a crash or a failed write.

mod reader;
mod record;
mod segments;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    io::{self, IoSlice, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use bytes::Bytes;
use parking_lot::Mutex;
pub use reader::Reader;

use self::segments::Segment;
use super::files;
use crate::{AppendError, StoreError};

/// A segment takes no more batches once it is this long. Opening reads the last one of each shard.
pub const SEGMENT_BYTES: usize = 32 << 20;
/// Zeros are written ahead of small batches, because a sync that need not change the file's length is about twice as
/// fast. For larger batches that gain is less than the cost of writing twice.
const SMALL_BATCH_BYTES: usize = 16 << 10;
const ZEROS_AHEAD_BYTES: usize = 128 << 10;
/// A journal that is being written looks damaged now and then, for as long as one write takes.
const LOOKS: u32 = 40;
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(50);

pub struct Journal {
    reader: Reader,
    writer: Option<Mutex<Writer>>,
}

impl Journal {
    pub fn create(folder: &Path) -> Result<(), StoreError> {
        files::create_folder(folder)?;
        segments::add_last(folder, &[Segment::default()]).map(drop)
    }

    pub fn open(folder: PathBuf, writable: bool, segment_bytes: usize) -> Result<Self, StoreError> {
        let mut segments = segments::list(&folder)?;
        let last = segments.last_mut().expect("a checked index");
        let path = last.path(&folder);
        let contents = fs::read(&path).map_err(files::cannot("read", &path))?;
        let (mut end, mut last_record) = (last.first, 0..0);
        let flaw = loop {
            match record::check(&contents[last_record.end..], end) {
                Ok(batch) => last_record = last_record.end..last_record.end + record::size(batch.len()),
                Err(flaw) => break flaw,
            }
            end += 1;
        };
        last.bytes = last_record.end;
        let tail = &contents[last.bytes..];
        if !record::is_torn(tail, last.bytes, &flaw) {
            return Err(last.damaged(&folder, end, last.bytes, flaw));
        }
        if !record::is_blank(tail) {
            tracing::warn!("leaving out a write that never finished, at offset {} of {}", last.bytes, path.display());
        }

        let mut writer = None;
        if writable {
            let file = files::create(&path)?;
            // If its sync failed, the last record may be in the page cache alone, where no later sync would find it.
            (file.write_all_at(&contents[last_record.clone()], last_record.start as u64))
                .map_err(files::cannot("write", &path))?;
            let (folder, segments) = (folder.clone(), segments.clone());
            writer
                .insert(Writer { folder, segments, segment_bytes, file, file_bytes: None, is_segment_due: false })
                .cut()?;
        } else {
            files::sync(&path)?;
        }
        files::sync(&folder)?;
        Ok(Self { reader: Reader::new(folder, segments, end), writer: writer.map(Mutex::new) })
    }

    /// Opens it for reading, while another process may be writing it.
    pub fn open_running(folder: PathBuf) -> Result<Self, StoreError> {
        for _ in 1..LOOKS {
            match Self::open(folder.clone(), false, SEGMENT_BYTES) {
                Err(StoreError::Damaged(_)) => thread::sleep(LOOK_AGAIN_AFTER),
                opened => return opened,
            }
        }
        Self::open(folder, false, SEGMENT_BYTES)
    }

    pub fn reader(&self) -> Reader {
        self.reader.clone()
    }

    pub fn append(&self, position: u64, batch: &[u8]) -> Result<(), AppendError> {
        self.add(position, batch, true)
    }

    /// Syncs only the last batch, so a crash meanwhile leaves damage.
    pub fn fill(&self, position: u64, batches: &[Bytes]) -> Result<(), AppendError> {
        (0..)
            .zip(batches)
            .try_for_each(|(index, batch)| self.add(position + index, batch, index + 1 == batches.len() as u64))
    }

    /// Removes the segments that end by `before`.
    pub fn trim(&self, before: u64) -> Result<(), StoreError> {
        let Some(mut writer) = self.writer.as_ref().map(Mutex::lock) else { return Ok(()) };
        // A quiet journal might not fill its segment for years.
        if before > writer.last().first {
            writer.is_segment_due = true;
        }
        let passed = writer.segments.partition_point(|segment| segment.first <= before).saturating_sub(1);
        if passed == 0 {
            return Ok(());
        }
        writer.segments.drain(..passed);
        self.reader.start_at(writer.segments[0].first);
        segments::keep_only(&writer.folder, &writer.segments)
    }

    fn add(&self, position: u64, batch: &[u8], syncs: bool) -> Result<(), AppendError> {
        let unknown = |error: StoreError| AppendError::Unknown(error.to_string());
        let Some(mut writer) = self.writer.as_ref().map(Mutex::lock) else {
            return Err(AppendError::Unknown("the store was opened only for reading".into()));
        };
        let end = self.reader.end();
        if position < end {
            let is_repeat = self.reader.read(position).map_err(unknown)?.is_some_and(|found| found[0] == batch);
            return if is_repeat { Ok(()) } else { Err(AppendError::Taken) };
        }
        if position > end {
            return Err(AppendError::Unknown(format!("batch {position} cannot follow a journal of {end} batches")));
        }
        self.reader.extend(writer.append(position, batch, syncs).map_err(unknown)?);
        Ok(())
    }
}

struct Writer {
    folder: PathBuf,
    segments: Vec<Segment>,
    segment_bytes: usize,
    file: File,
    /// The file holds zeros from its last record to here. `None` while anything might follow that record.
    file_bytes: Option<usize>,
    /// Whether the next batch starts a segment, however short the last is.
    is_segment_due: bool,
}

impl Writer {
    /// Returns the segment that the batch now ends.
    fn append(&mut self, position: u64, batch: &[u8], syncs: bool) -> Result<Segment, StoreError> {
        if self.last().bytes >= self.segment_bytes || self.is_segment_due && self.last().bytes > 0 {
            self.start_segment(position)?;
        }
        let file_bytes = match self.file_bytes.take() {
            Some(file_bytes) => file_bytes,
            None => self.cut()?,
        };
        let offset = self.last().bytes;
        let end = offset + record::size(batch.len());
        let zeros = vec![0; if end > file_bytes && batch.len() <= SMALL_BATCH_BYTES { ZEROS_AHEAD_BYTES } else { 0 }];
        let (header, padding) = record::frame(batch, position, offset);
        let written = self.write(offset, &mut [&header, batch, padding, &zeros].map(IoSlice::new));
        if let Err(error) = written.and_then(|()| if syncs { self.file.sync_data() } else { Ok(()) }) {
            // What the page cache now shows may never reach the disk, so none of it is kept. If this fails too, the
            // next append tries again.
            let _ = self.cut();
            return Err(files::cannot("write", &self.last().path(&self.folder))(error));
        }
        self.file_bytes = Some(file_bytes.max(end + zeros.len()));
        self.segments.last_mut().expect("never empty").bytes = end;
        Ok(self.last())
    }

    fn write(&mut self, offset: usize, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset as u64))?;
        while !parts.is_empty() {
            match self.file.write_vectored(parts)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => IoSlice::advance_slices(&mut parts, written),
            }
        }
        Ok(())
    }

    /// After a failure the next append comes here again, so the full segment never grows past what an index says.
    fn start_segment(&mut self, first: u64) -> Result<(), StoreError> {
        self.cut()?;
        let segments = [&self.segments[..], &[Segment { first, bytes: 0 }]].concat();
        self.file = segments::add_last(&self.folder, &segments)?;
        (self.segments, self.file_bytes, self.is_segment_due) = (segments, Some(0), false);
        Ok(())
    }

    /// Durably cuts the file after its last good record, and returns its length.
    fn cut(&mut self) -> Result<usize, StoreError> {
        let last = self.last();
        self.file_bytes = None;
        (self.file.set_len(last.bytes as u64).and_then(|()| self.file.sync_all()))
            .map_err(files::cannot("write", &last.path(&self.folder)))?;
        Ok(*self.file_bytes.insert(last.bytes))
    }

    fn last(&self) -> Segment {
        *self.segments.last().expect("never empty")
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // Only for tidiness: opening does the same.
        let _ = self.cut();
    }
}
