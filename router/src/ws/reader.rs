//! Turns a client's bytes into messages, in place, holding it to RFC 6455.

use std::{
    cell::RefCell,
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use outcry_api::{
    frame::{CloseCode, Header, OpCode, unmask},
    limits::MESSAGE_BYTES,
};
use tokio::{
    io::{AsyncRead, ReadBuf},
    net::tcp::OwnedReadHalf,
};

use super::close::Close;

/// The most that one read takes: some 2,000 bids, which is under a millisecond of work.
pub const LARGEST_READ_BYTES: usize = 256 << 10;

thread_local! {
    /// Input is handled as soon as it is read, so one buffer serves all the sockets of a thread.
    static INPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Holds no memory between messages.
#[derive(Default)]
pub struct Reader {
    /// The start of a frame whose rest has not arrived.
    partial: Vec<u8>,
    /// The kind and the start of a message whose last fragment has not arrived.
    fragments: Option<(OpCode, Vec<u8>)>,
    /// How many frames the last call of `parse` took, of whatever kind.
    pub frames: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Incoming<'a> {
    Text(&'a str),
    Binary,
    Ping(&'a [u8]),
}

impl Reader {
    pub fn held_bytes(&self) -> usize {
        self.partial.capacity() + self.fragments.as_ref().map_or(0, |(_, start)| start.capacity())
    }

    /// Reads up to `most_bytes`, and lends `take` all the input that is not parsed yet.
    pub fn poll_read<T>(
        &mut self,
        context: &mut Context<'_>,
        stream: &mut OwnedReadHalf,
        most_bytes: usize,
        take: impl FnOnce(&mut Self, &mut [u8]) -> T,
    ) -> Poll<io::Result<T>> {
        INPUT.with_borrow_mut(|input| {
            let kept = self.partial.len();
            if input.len() < kept + most_bytes {
                input.resize(kept + most_bytes, 0);
            }
            let mut fresh = ReadBuf::new(&mut input[kept..kept + most_bytes]);
            ready!(Pin::new(stream).poll_read(context, &mut fresh))?;
            let read = fresh.filled().len();
            if read == 0 {
                return Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()));
            }
            input[..kept].copy_from_slice(&self.partial);
            Poll::Ready(Ok(take(self, &mut input[..kept + read])))
        })
    }

    /// Hands on each whole message and keeps the rest. An error, or the client's own close, ends the input.
    #[inline]
    pub fn parse(&mut self, mut input: &mut [u8], mut handle: impl FnMut(Incoming<'_>)) -> Result<(), Close> {
        self.frames = 0;
        while let Some(header) = Header::parse(input).map_err(|violation| protocol(violation.0))? {
            let mask = header.mask.ok_or_else(|| protocol("a client must mask its frames"))?;
            self.check_place(&header)?;
            if input.len() < header.frame_bytes() {
                break;
            }
            let (frame, rest) = input.split_at_mut(header.frame_bytes());
            input = rest;
            self.frames += 1;
            let payload = &mut frame[header.header_bytes..];
            unmask(payload, mask);
            match header.opcode {
                OpCode::Text | OpCode::Binary if header.is_final => handle(message(header.opcode, payload)?),
                OpCode::Text | OpCode::Binary => self.fragments = Some((header.opcode, payload.to_vec())),
                OpCode::Continuation => {
                    self.fragments.iter_mut().for_each(|(_, start)| start.extend_from_slice(payload));
                    if let Some((opcode, whole)) = self.fragments.take_if(|_| header.is_final) {
                        handle(message(opcode, &whole)?);
                    }
                }
                OpCode::Ping => handle(Incoming::Ping(payload)),
                OpCode::Pong => {}
                OpCode::Close => return Err(answer_close(payload)),
            }
        }
        self.partial = input.to_vec();
        Ok(())
    }

    /// Checks that a frame may come now and fits the limit, before its payload is waited for.
    #[inline]
    fn check_place(&self, header: &Header) -> Result<(), Close> {
        let bytes_before = match (header.opcode, &self.fragments) {
            (OpCode::Text | OpCode::Binary, Some(_)) => return Err(protocol("a message began inside another")),
            (OpCode::Continuation, None) => return Err(protocol("a fragment continues nothing")),
            (OpCode::Continuation, Some((_, start))) => start.len(),
            _ => 0,
        };
        if header.payload_bytes > MESSAGE_BYTES - bytes_before {
            return Err(Close(CloseCode::Size, format!("A message is at most {MESSAGE_BYTES} bytes").into()));
        }
        Ok(())
    }
}

#[inline]
fn message(opcode: OpCode, payload: &[u8]) -> Result<Incoming<'_>, Close> {
    if opcode == OpCode::Text { text(payload).map(Incoming::Text) } else { Ok(Incoming::Binary) }
}

#[inline]
fn text(payload: &[u8]) -> Result<&str, Close> {
    str::from_utf8(payload).map_err(|_| Close(CloseCode::Invalid, "Text must be UTF-8".into()))
}

/// A valid close is answered with its own code.
fn answer_close(payload: &[u8]) -> Close {
    /// Registered after our library's list of codes was written.
    const BAD_GATEWAY: u16 = 1014;

    match payload.split_first_chunk().map(|(code, reason)| (u16::from_be_bytes(*code), reason)) {
        None if payload.is_empty() => Close(CloseCode::Normal, "".into()),
        Some((code, reason)) if CloseCode::from(code).is_allowed() || code == BAD_GATEWAY => {
            text(reason).err().unwrap_or(Close(code.into(), "".into()))
        }
        _ => protocol("not a valid close code"),
    }
}

fn protocol(reason: &'static str) -> Close {
    Close(CloseCode::Protocol, reason.into())
}

#[cfg(test)]
mod tests {
    use outcry_api::frame;

    use super::*;

    fn frames(frames: &[(u8, &[u8])]) -> Vec<u8> {
        let mut out = Vec::new();
        for &(first_byte, payload) in frames {
            let start = out.len();
            frame::write(&mut out, OpCode::Text, Some([9, 8, 7, 6]), payload);
            out[start] = first_byte;
        }
        out
    }

    /// What the reader makes of `input` when it arrives in pieces of `piece_bytes`.
    fn read(input: &[u8], piece_bytes: usize) -> (Vec<String>, Option<u16>) {
        let (mut reader, mut seen) = (Reader::default(), Vec::new());
        let close = input.chunks(piece_bytes).find_map(|piece| {
            let mut unparsed = [&reader.partial, piece].concat();
            reader.parse(&mut unparsed, |incoming| seen.push(format!("{incoming:?}"))).err()
        });
        (seen, close.map(|close| close.0.into()))
    }

    #[test]
    fn fragments_join_around_a_ping_however_the_bytes_arrive() {
        let input =
            frames(&[(0x01, b"a\xC3"), (0x89, &[7]), (0x00, b""), (0x80, b"\xA9"), (0x8A, b""), (0x82, b"\xFF")]);
        for piece_bytes in 1..=input.len() {
            let (seen, close) = read(&input, piece_bytes);
            assert_eq!((seen.join(" "), close), (r#"Ping([7]) Text("aé") Binary"#.to_owned(), None));
        }
    }

    #[test]
    fn each_fault_has_its_close_code() {
        let half = [b'a'; MESSAGE_BYTES / 2];
        for (input, code) in [
            (b"\x81\x01a".to_vec(), Some(1002)),
            (frames(&[(0x80, b"a")]), Some(1002)),
            (frames(&[(0x01, b"a"), (0x81, b"a")]), Some(1002)),
            (frames(&[(0x81, b"\xFF")]), Some(1007)),
            (frames(&[(0x01, &half), (0x80, &half)]), None),
            (frames(&[(0x01, &half), (0x00, &half), (0x80, b"a")]), Some(1009)),
            (b"\x81\xFF\x7F\0\0\0\0\0\0\0mask".to_vec(), Some(1009)),
            (frames(&[(0x88, b"")]), Some(1000)),
            (frames(&[(0x88, b"\x0F\xA0bye")]), Some(4000)),
            (frames(&[(0x88, b"\x03")]), Some(1002)),
            (frames(&[(0x88, b"\x03\xED")]), Some(1002)),
            (frames(&[(0x88, b"\x03\xE8\xFF")]), Some(1007)),
        ] {
            assert_eq!(read(&input, 1000).1, code, "{:?}", &input[..input.len().min(20)]);
        }
    }

    #[test]
    fn random_input_never_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let valid = frames(&[(0x01, b"ab"), (0x89, b""), (0x80, &[b'c'; 130]), (0x88, b"\x03\xE8")]);
        for _ in 0..10_000 {
            let mut input = valid.clone();
            input[random.usize(..24)] = random.u8(..);
            assert!(read(&input, random.usize(1..200)).0.len() <= input.len() / 6);
        }
    }
}
