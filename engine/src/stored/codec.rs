//! The encoding of facts and of a snapshot's head: postcard values, end to end.

use serde::Serialize;

/// Bytes that are not what this version of Outcry writes.
#[derive(Debug, thiserror::Error)]
#[error("it cannot be decoded ({0})")]
pub struct Garbled(#[from] postcard::Error);

impl Garbled {
    pub(crate) const SHAPE: Self = Self(postcard::Error::DeserializeBadEncoding);
}

#[inline]
pub(crate) fn encode(value: &impl Serialize, into: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Append(into)).expect("a vector has room");
}

/// 128 bits that stand for an id in memory. Never zero, which marks an absent id.
pub(crate) fn digest(scope: u64, id: &[u8]) -> [u8; 16] {
    let mut digest = siphasher::sip128::SipHasher13::new_with_keys(scope, 0).hash(id).as_bytes();
    digest[15] |= 1;
    digest
}

/// The half of a digest that is never zero. It is enough to tell one user's ids apart.
pub(crate) fn short(digest: [u8; 16]) -> [u8; 8] {
    *digest.last_chunk().expect("a longer digest")
}

/// postcard's own flavours take the vector by value, and moving it in and out costs more than encoding a fact.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most are short numbers, and a copy of a known length needs no call.
        match *bytes {
            [a] => self.0.push(a),
            [a, b] => self.0.extend_from_slice(&[a, b]),
            [a, b, c] => self.0.extend_from_slice(&[a, b, c]),
            [a, b, c, d] => self.0.extend_from_slice(&[a, b, c, d]),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    #[inline(always)]
    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
