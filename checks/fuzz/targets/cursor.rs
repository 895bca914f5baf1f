//! A list's cursor, with each kind of place.

#![no_main]

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use outcry_api::cursor;

const LIST: &str = "list";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    decode(&String::from_utf8_lossy(input));
    // The checksum is no secret, so a client can put any bytes behind it.
    let checksum = crc32fast::hash(&[LIST.as_bytes(), input].concat());
    decode(&URL_SAFE_NO_PAD.encode([input, &checksum.to_be_bytes()].concat()));
});

fn decode(text: &str) {
    if let Ok(place) = cursor::decode::<(u64, u64)>(LIST, text) {
        assert_eq!(cursor::decode(LIST, &cursor::encode(LIST, &place)), Ok(place));
    }
    if let Ok(place) = cursor::decode::<Vec<u64>>(LIST, text) {
        assert_eq!(cursor::decode(LIST, &cursor::encode(LIST, &place)), Ok(place));
    }
}
