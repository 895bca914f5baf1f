//! A frame from another process, and the bids in it.

#![no_main]

use outcry_link::{Bids, Frame, ToShard, quic};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(frame) = quic::decode(input) else { return };
    if let Frame::ToShard { message: ToShard::Bids { bids, .. }, .. } = &frame {
        let mut copy = Bids::default();
        bids.iter().for_each(|bid| copy.push(bid));
        assert!(copy.len() <= bids.len() && copy.iter().eq(bids.iter()));
    }
    assert_eq!(quic::decode(&quic::encode(&frame).unwrap()).unwrap(), frame);
});
