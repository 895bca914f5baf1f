//! User ids. Most are short numbers, as Telegram's are, and take no room but their row's. The others lie end to end,
//! each after its length.

use core::fmt::NumBuffer;

use serde::{Deserialize, Serialize};

use super::{Packed, Paged, prefetch};

/// Where a name starts, or with [`NUMBER`] set, the number that it spells.
pub type Name = Packed<5>;

const NUMBER: u64 = 1 << 39;
/// Any number of this many digits lies below [`NUMBER`].
const MOST_DIGITS: usize = 11;

/// A user id, in the one form in which it is compared and hashed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameKey<'a> {
    Number(u64),
    Text(&'a [u8]),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Names {
    pub bytes: Paged<u8>,
}

impl<'a> NameKey<'a> {
    #[inline]
    pub fn of(name: &'a [u8]) -> Self {
        // A leading zero would be lost.
        let is_short = matches!(name, [b'1'..=b'9', ..]) && name.len() <= MOST_DIGITS;
        let add_digit = |number: u64, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + u64::from(byte - b'0'));
        is_short.then(|| name.iter().try_fold(0, add_digit)).flatten().map_or(Self::Text(name), Self::Number)
    }
}

impl Names {
    #[inline]
    pub fn push(&mut self, name: &str) -> Name {
        if let NameKey::Number(number) = NameKey::of(name.as_bytes()) {
            return Name::new(NUMBER | number);
        }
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
    pub fn key(&self, name: Name) -> NameKey<'_> {
        name.get().checked_sub(NUMBER).map_or_else(|| NameKey::of(self.stored(name)), NameKey::Number)
    }

    /// Starts to fetch where a usual name begins and ends, which may be two cache lines.
    #[inline]
    pub fn warm(&self, name: Name) {
        if name.get() < NUMBER {
            let bytes = self.bytes.page_from(name.get() as usize);
            [0, 16.min(bytes.len() - 1)].into_iter().for_each(|at| prefetch(&bytes[at]));
        }
    }

    #[inline]
    pub fn write(&self, name: Name, into: &mut String) {
        match name.get().checked_sub(NUMBER) {
            Some(number) => into.push_str(number.format_into(&mut NumBuffer::new())),
            None => into.push_str(str::from_utf8(self.stored(name)).expect("names are stored whole")),
        }
    }

    pub fn text(&self, name: Name) -> String {
        let mut text = String::new();
        self.write(name, &mut text);
        text
    }

    #[inline]
    fn stored(&self, name: Name) -> &[u8] {
        let bytes = self.bytes.page_from(name.get() as usize);
        &bytes[1..=usize::from(bytes[0])]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_reads_back_as_itself_and_as_no_other() {
        let ids = ["7", "07", "0", "+7", "7 ", "99999999999", "100000000000", "549755813895", "7a", "é"];
        let mut names = Names::default();
        for (id, name) in ids.map(|id| (id, names.push(id))) {
            assert_eq!(names.text(name), id);
            assert!(ids.iter().all(|other| (names.key(name) == NameKey::of(other.as_bytes())) == (*other == id)));
        }
    }
}
