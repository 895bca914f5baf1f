//! A run of WebSocket frames.

#![no_main]

use outcry_api::frame::{self, Header, unmask};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rest = input;
    while let Ok(Some(header)) = Header::parse(rest) {
        // However the bytes are cut on their way, the header reads the same.
        assert!((0..header.header_bytes).all(|cut| Header::parse(&rest[..cut]) == Ok(None)));
        assert_eq!(Header::parse(&rest[..header.header_bytes]), Ok(Some(header)));

        let Some((whole, later)) = rest.split_at_checked(header.frame_bytes()) else { return };
        let (mut payload, mut written) = (whole[header.header_bytes..].to_vec(), Vec::new());
        unmask(&mut payload, header.mask.unwrap_or_default());
        frame::write(&mut written, header.opcode, header.mask, &payload);
        let again = Header::parse(&written).unwrap().unwrap();
        assert_eq!((again.opcode, again.mask, again.frame_bytes()), (header.opcode, header.mask, written.len()));
        assert_eq!(written[again.header_bytes..], whole[header.header_bytes..]);
        rest = later;
    }
});
