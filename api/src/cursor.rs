//! Cursors: a place in a list, as opaque text that is safe in a URL.
//!
//! A checksum over the place and the list's name catches one that was cut short, mistyped or taken from another list.
//! Consumers of `/awards` keep theirs for good, so this encoding never changes.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};

use crate::ApiError;

pub fn encode(list: &str, place: &impl Serialize) -> String {
    let mut bytes = postcard::to_stdvec(place).expect("a place is made of numbers");
    bytes.extend(checksum(list, &bytes));
    URL_SAFE_NO_PAD.encode(bytes)
}

pub fn decode<Place: DeserializeOwned>(list: &str, cursor: &str) -> Result<Place, ApiError> {
    let bytes = URL_SAFE_NO_PAD.decode(cursor).unwrap_or_default();
    let checked = bytes.split_last_chunk().filter(|(place, sum)| **sum == checksum(list, place));
    let place = checked.and_then(|(place, _)| postcard::from_bytes(place).ok());
    place.ok_or_else(|| ApiError::invalid("cursor", "must be a nextCursor of this list"))
}

fn checksum(list: &str, place: &[u8]) -> [u8; 4] {
    crc32fast::hash(&[list.as_bytes(), place].concat()).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_cursor_of_the_same_list_is_taken() {
        let place = vec![0, 300, u64::MAX];
        let cursor = encode("awards", &place);
        assert_eq!(decode("awards", &cursor), Ok(place));
        assert!(decode::<Vec<u64>>("ledger", &cursor).is_err());
        assert!((0..cursor.len()).all(|cut| decode::<Vec<u64>>("awards", &cursor[..cut]).is_err()));
    }

    #[test]
    fn the_encoding_never_changes() {
        assert_eq!(encode("awards", &vec![1_u64, 300]), "AgGsAkS7LyU");
    }
}
