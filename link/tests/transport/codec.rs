//! Frames as bytes.

use std::sync::Arc;

use outcry_link::{
    Bids, Frame, ToShard,
    quic::{BadFrame, MAX_FRAME_BYTES, decode, encode},
};
use outcry_types::{Amount, BidRequest, Id};

fn bids() -> Frame {
    let mut bids = Bids::default();
    for user in ["amy", "a user with a longer id 🎁"] {
        let amount = Amount::new(500).unwrap();
        bids.push(BidRequest {
            auction: Id([9; 12]),
            user,
            request_id: Some("r1"),
            offer: outcry_types::Offer { round: Some(2), ..amount.into() },
            extras: None,
        });
    }
    Frame::ToShard {
        shard: 3,
        message: ToShard::Bids { epoch: 1, request: 2, admission: Default::default(), bids: Arc::new(bids) },
    }
}

#[test]
fn a_frame_reads_back_at_any_alignment() {
    for offset in 0..16 {
        let shifted = [&vec![0; offset][..], &encode(&bids()).unwrap()].concat();
        assert_eq!(decode(&shifted[offset..]).unwrap(), bids());
    }
}

#[test]
fn mangled_bytes_are_refused_or_make_a_sound_frame() {
    let (whole, mut random, mut refused) = (encode(&bids()).unwrap(), fastrand::Rng::with_seed(1), 0);
    for _ in 0..5000 {
        let mut mangled = whole[..if random.bool() { whole.len() } else { random.usize(1..whole.len()) }].to_vec();
        let index = random.usize(..mangled.len());
        mangled[index] = random.u8(..);
        match decode(&mangled) {
            Ok(frame) => assert_eq!(decode(&encode(&frame).unwrap()).unwrap(), frame),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
    assert!(matches!(decode(&vec![0; MAX_FRAME_BYTES + 1]), Err(BadFrame::TooLarge(_))));
}
