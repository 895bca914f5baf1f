//! The bulk of the ledgers: chunks of entries, end to end in one file that only grows. A row says where each lies.
//!
//! The database would write them twice, and many megabytes at a time. A journal's sync waits for all that the disk was
//! given before it, so bids would wait too.

use std::{
    fs::{File, OpenOptions},
    io::{self, ErrorKind},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
};

use fjall::Slice;
use serde::{Deserialize, Serialize};

/// What is written between two syncs, and so the most that a journal's sync waits behind.
const PIECE_BYTES: usize = 256 << 10;
/// A chunk of one or two entries stays in its row, where compaction brings it together with the rest of its tile.
const LONGEST_IN_ROW: usize = 128;

pub struct ChunkFile(File);

/// The chunks of one step.
#[derive(Default)]
pub struct Chunks {
    bytes: Vec<u8>,
    /// Offsets count from the start of `bytes`.
    rows: Vec<(Slice, Row)>,
}

#[derive(Serialize, Deserialize)]
pub enum Row {
    Whole(Vec<u8>),
    InFile { offset: u64, length: usize, checksum: u32 },
}

impl Chunks {
    pub fn add(&mut self, key: Slice, pack: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        pack(&mut self.bytes);
        let row = match &self.bytes[start..] {
            chunk if chunk.len() <= LONGEST_IN_ROW => Row::Whole(self.bytes.drain(start..).collect()),
            chunk => Row::InFile { offset: start as u64, length: chunk.len(), checksum: crc32fast::hash(chunk) },
        };
        self.rows.push((key, row));
    }
}

impl ChunkFile {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        let file = options.read(true).write(true).create(true).mode(0o600).open(folder.join("chunks"))?;
        File::open(folder)?.sync_all()?;
        Ok(Self(file))
    }

    /// Makes the chunks durable, and returns their rows. No row ever leads to what a failed step has left here.
    pub fn append(&self, Chunks { bytes, mut rows }: Chunks) -> io::Result<Vec<(Slice, Row)>> {
        let start = self.0.metadata()?.len();
        for (piece, offset) in bytes.chunks(PIECE_BYTES).zip((start..).step_by(PIECE_BYTES)) {
            self.0.write_all_at(piece, offset)?;
            self.0.sync_data()?;
        }
        for (_, row) in &mut rows {
            if let Row::InFile { offset, .. } = row {
                *offset += start;
            }
        }
        Ok(rows)
    }

    pub fn read(&self, row: Row) -> io::Result<Vec<u8>> {
        match row {
            Row::Whole(chunk) => Ok(chunk),
            Row::InFile { offset, length, checksum } => {
                let mut chunk = vec![0; length];
                self.0.read_exact_at(&mut chunk, offset)?;
                let wrong =
                    || io::Error::new(ErrorKind::InvalidData, format!("the chunk at {offset} fails its checksum"));
                (crc32fast::hash(&chunk) == checksum).then_some(chunk).ok_or_else(wrong)
            }
        }
    }
}
