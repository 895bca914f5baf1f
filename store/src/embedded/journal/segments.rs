//! The segment files of one journal, and the index that says which there must be.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::record::Flaw;
use crate::{StoreError, embedded::files};

const INDEX: &str = "index";
const EXTENSION: &str = "journal";

/// A file of whole records.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Segment {
    /// The position of its first batch, which is also its name.
    pub first: u64,
    /// Its durable records end here. The index has 0 for the last segment, which is read instead.
    pub bytes: usize,
}

impl Segment {
    pub fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{:020}.{EXTENSION}", self.first))
    }

    pub fn damaged(self, folder: &Path, position: u64, offset: usize, flaw: Flaw) -> StoreError {
        files::damaged(&self.path(folder), format_args!("batch {position}, at offset {offset}: {flaw}"))
    }
}

/// Makes the last of `segments`, and only then lists it.
pub fn add_last(folder: &Path, segments: &[Segment]) -> Result<fs::File, StoreError> {
    let path = segments.last().expect("a segment to add").path(folder);
    let file = files::create(&path)?;
    file.sync_all().map_err(files::cannot("sync", &path))?;
    files::sync(folder)?;
    files::save(&folder.join(INDEX), &segments)?;
    Ok(file)
}

/// Lists only `segments`, and then removes the files before them, with any that an earlier try has left.
pub fn keep_only(folder: &Path, segments: &[Segment]) -> Result<(), StoreError> {
    files::save(&folder.join(INDEX), &segments)?;
    let first = segments[0].path(folder);
    for entry in fs::read_dir(folder).map_err(files::cannot("list", folder))? {
        let path = entry.map_err(files::cannot("list", folder))?.path();
        if path.extension() == first.extension() && path < first {
            fs::remove_file(&path).map_err(files::cannot("remove", &path))?;
        }
    }
    Ok(())
}

/// Reads the index, and holds the folder against it without reading any segment.
pub fn list(folder: &Path) -> Result<Vec<Segment>, StoreError> {
    let index = folder.join(INDEX);
    let segments: Vec<Segment> = files::load(&index)?.ok_or_else(|| files::missing(&index))?;
    let (last, full) = segments.split_last().ok_or_else(|| files::damaged(&index, "it lists no segment"))?;
    for segment in full {
        let path = segment.path(folder);
        let found = length(&path)?;
        if found != segment.bytes {
            return Err(files::damaged(&path, format_args!("it ends at offset {found}, not {}", segment.bytes)));
        }
    }
    let last = last.path(folder);
    length(&last)?;
    for entry in fs::read_dir(folder).map_err(files::cannot("list", folder))? {
        let path = entry.map_err(files::cannot("list", folder))?.path();
        // An empty one is left by a crash in `add_last`.
        if path.extension() == last.extension() && path > last && length(&path)? > 0 {
            return Err(files::damaged(&index, format_args!("it does not list {}", path.display())));
        }
    }
    Ok(segments)
}

fn length(path: &Path) -> Result<usize, StoreError> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(files::missing(path)),
        metadata => Ok(metadata.map_err(files::cannot("read", path))?.len() as usize),
    }
}
