//! WebSocket frames (RFC 6455) in plain buffers, so that one read or write can carry thousands of them.

pub use fastwebsockets::{CloseCode, OpCode, unmask};

/// The most that a ping, a pong or a close may carry.
pub const CONTROL_PAYLOAD_BYTES: usize = 125;

const FINAL_BIT: u8 = 0x80;
const RESERVED_BITS: u8 = 0x70;
const MASK_BIT: u8 = 0x80;
/// Lengths that announce a 16-bit or a 64-bit length.
const LENGTH_16: u8 = 126;
const LENGTH_64: u8 = 127;

/// A client masks each frame with a key of its choice; a server never does.
pub type Mask = Option<[u8; 4]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub is_final: bool,
    pub opcode: OpCode,
    pub mask: Mask,
    pub header_bytes: usize,
    /// As announced: check it against a limit before waiting for that much.
    pub payload_bytes: usize,
}

/// The peer broke the protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Violation(pub &'static str);

impl Header {
    /// Reads the header at the start of `input`. `None` if it has not all arrived.
    #[inline]
    pub fn parse(input: &[u8]) -> Result<Option<Self>, Violation> {
        let &[first, second, ref rest @ ..] = input else { return Ok(None) };
        if first & RESERVED_BITS != 0 {
            return Err(Violation("a reserved bit is set"));
        }
        let opcode = OpCode::try_from(first & 0x0F).map_err(|_| Violation("unknown opcode"))?;
        let (is_final, length) = (first & FINAL_BIT != 0, second & !MASK_BIT);
        let is_control = matches!(opcode, OpCode::Close | OpCode::Ping | OpCode::Pong);
        if is_control && (!is_final || usize::from(length) > CONTROL_PAYLOAD_BYTES) {
            return Err(Violation("a control frame must be whole and at most 125 bytes"));
        }
        let sized = match length {
            LENGTH_16 => rest.split_first_chunk().map(|(length, rest)| (u16::from_be_bytes(*length).into(), rest)),
            LENGTH_64 => rest.split_first_chunk().map(|(length, rest)| (u64::from_be_bytes(*length), rest)),
            _ => Some((length.into(), rest)),
        };
        let Some((payload_bytes, rest)) = sized else { return Ok(None) };
        let payload_bytes = isize::try_from(payload_bytes).map_err(|_| Violation("impossible length"))? as usize;
        let (mask, rest) = match rest.split_first_chunk() {
            _ if second & MASK_BIT == 0 => (None, rest),
            Some((mask, rest)) => (Some(*mask), rest),
            None => return Ok(None),
        };
        Ok(Some(Self { is_final, opcode, mask, header_bytes: input.len() - rest.len(), payload_bytes }))
    }

    /// The length of the whole frame.
    #[inline]
    pub fn frame_bytes(&self) -> usize {
        self.header_bytes + self.payload_bytes
    }
}

/// Appends one final frame.
pub fn write(out: &mut Vec<u8>, opcode: OpCode, mask: Mask, payload: &[u8]) {
    write_with(out, opcode, mask, |out| out.extend_from_slice(payload));
}

/// Appends one text frame, whose payload `fill` appends in place.
#[inline]
pub fn write_text(out: &mut Vec<u8>, mask: Mask, fill: impl FnOnce(&mut Vec<u8>)) {
    write_with(out, OpCode::Text, mask, fill);
}

/// The header of a server's text frame, for a payload that is written apart from it.
pub fn text_header(payload_bytes: usize) -> Vec<u8> {
    let mut header = vec![FINAL_BIT | OpCode::Text as u8, LENGTH_16, 0, 0];
    set_length(&mut header, 0, payload_bytes);
    header
}

/// Appends a close frame. A long reason is cut short.
pub fn write_close(out: &mut Vec<u8>, mask: Mask, code: CloseCode, reason: &str) {
    let fitting = (0..=reason.len().min(CONTROL_PAYLOAD_BYTES - 2)).rev().find_map(|end| reason.get(..end));
    write_with(out, OpCode::Close, mask, |out| {
        out.extend_from_slice(&u16::from(code).to_be_bytes());
        out.extend_from_slice(fitting.unwrap_or_default().as_bytes());
    });
}

#[inline]
fn write_with(out: &mut Vec<u8>, opcode: OpCode, mask: Mask, fill: impl FnOnce(&mut Vec<u8>)) {
    // Most messages take the 16-bit length, so room is left for that, and the payload moves only if it takes another.
    let start = out.len();
    out.extend_from_slice(&[FINAL_BIT | opcode as u8, LENGTH_16, 0, 0]);
    if let Some(key) = mask {
        out.extend_from_slice(&key);
    }
    let payload_start = out.len();
    fill(out);
    let payload_bytes = out.len() - payload_start;
    if let Some(key) = mask {
        unmask(&mut out[payload_start..], key);
    }
    set_length(out, start, payload_bytes);
    if mask.is_some() {
        out[start + 1] |= MASK_BIT;
    }
}

/// Completes the header at `start`, which has room for a 16-bit length.
#[inline]
fn set_length(out: &mut Vec<u8>, start: usize, payload_bytes: usize) {
    match u16::try_from(payload_bytes) {
        Ok(short) if short < LENGTH_16.into() => {
            out[start + 1] = short as u8;
            out.drain(start + 2..start + 4);
        }
        Ok(medium) => out[start + 2..start + 4].copy_from_slice(&medium.to_be_bytes()),
        Err(_) => {
            out[start + 1] = LENGTH_64;
            out.splice(start + 2..start + 4, (payload_bytes as u64).to_be_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_the_examples_of_the_rfc() {
        let mut out = Vec::new();
        write(&mut out, OpCode::Text, None, b"Hello");
        write(&mut out, OpCode::Text, Some([0x37, 0xfa, 0x21, 0x3d]), b"Hello");
        assert_eq!(out, b"\x81\x05Hello\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58");
    }

    #[test]
    fn every_length_reads_back_once_its_header_is_whole() {
        for (length, header_bytes) in [(0, 2), (125, 2), (126, 4), (65_535, 4), (65_536, 10)] {
            for mask in [None, Some([1, 2, 3, 4])] {
                let (payload, mut out) = (vec![7; length], Vec::new());
                write(&mut out, OpCode::Binary, mask, &payload);
                let header = Header::parse(&out).unwrap().unwrap();
                assert_eq!((header.mask, header.frame_bytes()), (mask, out.len()));
                assert_eq!(header.header_bytes, header_bytes + mask.map_or(0, |key| key.len()));
                assert!((0..header.header_bytes).all(|cut| Header::parse(&out[..cut]) == Ok(None)));
                unmask(&mut out[header.header_bytes..], mask.unwrap_or_default());
                assert_eq!(out[header.header_bytes..], payload);
            }
        }
    }

    #[test]
    fn refuses_what_the_rfc_forbids() {
        for input in [&b"\xC1\x00"[..], b"\x83\x00", b"\x09\x00", b"\x89\x7E", b"\x81\x7F\x80\0\0\0\0\0\0\0"] {
            assert!(Header::parse(input).is_err(), "{input:?}");
        }
    }

    #[test]
    fn a_close_reason_is_cut_between_characters() {
        let mut out = Vec::new();
        write_close(&mut out, None, CloseCode::Policy, &"é".repeat(100));
        assert_eq!(str::from_utf8(&out[4..]), Ok(&*"é".repeat(61)));
    }
}
