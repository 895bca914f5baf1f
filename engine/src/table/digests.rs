//! A number for each remembered id.

use serde::{Deserialize, Serialize};

use super::{Index, Packed, Paged, row};

#[derive(Default, Serialize, Deserialize)]
pub struct Digests {
    pub rows: Paged<DigestRow>,
    #[serde(skip)]
    index: Index,
}

row! {
    pub struct DigestRow {
        digest: [u8; 16],
        value: Packed<7>,
    }
}

impl Digests {
    pub fn get(&self, digest: [u8; 16]) -> Option<u64> {
        let row = self.index.find(self.index.hash(digest), |row| self.rows[row].digest == digest)?;
        Some(self.rows[row].value.get())
    }

    pub fn insert(&mut self, digest: [u8; 16], value: u64) {
        let row = self.rows.push(DigestRow { digest, value: Packed::new(value) });
        self.index.insert(self.index.hash(digest), row);
    }

    /// Oldest first.
    pub fn digests(&self) -> impl Iterator<Item = [u8; 16]> {
        self.rows.iter().map(|(_, row)| row.digest)
    }

    pub fn warm(&self, digest: [u8; 16]) {
        self.index.warm(self.index.hash(digest));
    }

    pub fn reindex(&mut self) {
        self.index.rebuild(self.rows.iter().map(|(_, row)| row.digest));
    }
}
