//! Frames as bytes. On a stream, each follows its length as a little-endian `u32`.

use rkyv::{rancor, util::AlignedVec};

use crate::Frame;

/// Raise this with any change to a type that a frame can hold: rkyv has no other way to notice one.
pub const VERSION: u32 = 3;
/// Far above any batch of bids; a page of auctions that each list thousands of rounds comes nearest.
pub const MAX_FRAME_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BadFrame {
    #[error("a frame of {0} bytes is over the limit of {MAX_FRAME_BYTES}")]
    TooLarge(usize),
    #[error("a frame is malformed: {0}")]
    Malformed(#[from] rancor::BoxedError),
}

/// The bytes of a frame, without the length.
pub fn encode(frame: &Frame) -> Result<AlignedVec, BadFrame> {
    let bytes = rkyv::to_bytes::<rancor::BoxedError>(frame)?;
    check_length(bytes.len())?;
    Ok(bytes)
}

/// Validates and reads what [`encode`] made. The bytes may lie at any alignment.
pub fn decode(bytes: &[u8]) -> Result<Frame, BadFrame> {
    let mut aligned = AlignedVec::with_capacity(check_length(bytes.len())?);
    aligned.extend_from_slice(bytes);
    decode_aligned(&aligned)
}

pub(super) fn decode_aligned(bytes: &AlignedVec) -> Result<Frame, BadFrame> {
    Ok(rkyv::from_bytes::<Frame, rancor::BoxedError>(bytes)?)
}

pub(super) fn check_length(bytes: usize) -> Result<usize, BadFrame> {
    if bytes <= MAX_FRAME_BYTES { Ok(bytes) } else { Err(BadFrame::TooLarge(bytes)) }
}
