//! User ids, end to end, each after its length.

use serde::{Deserialize, Serialize};

use super::{Packed, Paged};

/// Where a name starts.
pub type Name = Packed<5>;

#[derive(Default, Serialize, Deserialize)]
pub struct Names {
    pub bytes: Paged<u8>,
}

impl Names {
    #[inline]
    pub fn push(&mut self, name: &str) -> Name {
        let room = Paged::<u8>::PAGE_ROWS - self.bytes.len() % Paged::<u8>::PAGE_ROWS;
        if room <= name.len() {
            self.bytes.extend(&[0; 256][..room]);
        }
        let start = Name::new(self.bytes.len() as u64);
        self.bytes.extend(&[name.len().try_into().expect("a short name")]);
        self.bytes.extend(name.as_bytes());
        start
    }

    #[inline]
    pub fn bytes(&self, name: Name) -> &[u8] {
        let bytes = self.bytes.page_from(name.get() as usize);
        &bytes[1..=usize::from(bytes[0])]
    }

    /// Reads where a usual name begins and ends, which may be two cache lines, without waiting for its length.
    #[inline]
    pub fn first_bytes(&self, name: Name) -> u64 {
        let bytes = self.bytes.page_from(name.get() as usize);
        (bytes[0] ^ bytes[16.min(bytes.len() - 1)]).into()
    }

    #[inline]
    pub fn text(&self, name: Name) -> &str {
        std::str::from_utf8(self.bytes(name)).expect("names are stored whole")
    }
}
