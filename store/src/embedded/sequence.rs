//! The high-water mark of sequence numbers, in a file of its own.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::files;
use crate::StoreError;

pub struct SequenceMark {
    path: PathBuf,
    mark: Mutex<u64>,
}

impl SequenceMark {
    pub fn create(path: &Path) -> Result<(), StoreError> {
        files::save(path, &0_u64)
    }

    pub fn open(path: PathBuf) -> Result<Self, StoreError> {
        let mark = files::load(&path)?.ok_or_else(|| files::missing(&path))?;
        Ok(Self { path, mark: Mutex::new(mark) })
    }

    pub fn get(&self) -> u64 {
        *self.mark.lock()
    }

    /// After a failure the file may hold either mark. Both are safe, since nobody uses the numbers between them.
    pub fn advance(&self, from: u64, to: u64) -> Result<bool, StoreError> {
        let mut mark = self.mark.lock();
        if *mark != from {
            return Ok(false);
        }
        files::save(&self.path, &to)?;
        *mark = to;
        Ok(true)
    }
}
