//! User ids and request ids that look like real ones, and are cheap to make from a number and to read back.

use core::fmt::NumBuffer;

/// There are this many numbers of ten digits.
const USER_IDS: u64 = 9_000_000_000;
const FIRST_USER_ID: u64 = 1_000_000_000;
const USER_ID_DIGITS: usize = 10;
/// Shares no factor with `USER_IDS`, so multiplying by it scatters users without two of them meeting.
const USER_STRIDE: u64 = 1_618_033_999;
/// Each undoes multiplying by the other, in 32 bits.
const SCRAMBLE: u32 = 0x9E37_79B1;
const UNSCRAMBLE: u32 = 0x0E8B_2F51;
const UUID_BYTES: usize = 36;

/// Ten digits, as Telegram's are, and then noise if they are to be longer.
#[derive(Clone, Copy)]
pub struct UserIds {
    /// Drawn anew for each run, so that runs against one server do not share wallets.
    first: u64,
    length: usize,
}

impl UserIds {
    pub fn new(length: usize) -> Self {
        Self { first: fastrand::u64(..USER_IDS), length }
    }

    /// The ids of other users than the first `users` of these.
    pub fn after(self, users: u32) -> Self {
        Self { first: (self.first + u64::from(users)) % USER_IDS, ..self }
    }

    pub fn write(&self, user: u32, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        out.extend_from_slice(self.digits(user).format_into(&mut NumBuffer::new()).as_bytes());
        let mut noise = u64::from(user);
        while out.len() < end {
            noise = mix(noise);
            out.extend_from_slice(&hex(noise as u32));
        }
        out.truncate(end);
    }

    /// Whether `id` starts with this user's digits.
    pub fn names(&self, id: &str, user: u32) -> bool {
        id.as_bytes().get(..USER_ID_DIGITS) == Some(self.digits(user).format_into(&mut NumBuffer::new()).as_bytes())
    }

    fn digits(&self, user: u32) -> u64 {
        FIRST_USER_ID + (self.first + u64::from(user)) * USER_STRIDE % USER_IDS
    }
}

/// A version 4 UUID, whose last eight digits hide the bid's number.
pub fn request_id(number: u32) -> [u8; UUID_BYTES] {
    let (noise, mut id) = (mix(number.into()), [b'-'; UUID_BYTES]);
    let [first, second, third] = [noise, noise >> 32, mix(noise)].map(|bits| hex(bits as u32));
    id[..8].copy_from_slice(&first);
    id[9..13].copy_from_slice(&second[..4]);
    id[14..18].copy_from_slice(&second[4..]);
    id[19..23].copy_from_slice(&third[..4]);
    id[24..28].copy_from_slice(&third[4..]);
    id[28..].copy_from_slice(&hex(number.wrapping_mul(SCRAMBLE)));
    (id[14], id[19]) = (b'4', b'8');
    id
}

/// The number in what [`request_id`] made.
pub fn bid_number(request_id: &str) -> Option<u32> {
    let digits: [u8; 8] = request_id.as_bytes().get(UUID_BYTES - 8..)?.try_into().ok()?;
    let scrambled = digits.iter().fold(0, |number, digit| number << 4 | u32::from((digit & 15) + (digit >> 6) * 9));
    Some(scrambled.wrapping_mul(UNSCRAMBLE))
}

pub fn mix(value: u64) -> u64 {
    fastrand::Rng::with_seed(value).u64(..)
}

/// All eight digits at once: each nibble is spread into a byte, and those over 9 are moved up to the letters.
fn hex(value: u32) -> [u8; 8] {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let halves = (u64::from(value) << 16 | u64::from(value)) & 0x0000_FFFF_0000_FFFF;
    let bytes = (halves << 8 | halves) & 0x00FF_00FF_00FF_00FF;
    let nibbles = (bytes << 4 | bytes) & (ONES * 15);
    let letters = ((nibbles + ONES * 6) >> 4) & ONES;
    (nibbles + ONES * u64::from(b'0') + letters * u64::from(b'a' - b'9' - 1)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_request_id_is_a_uuid_that_gives_its_number_back() {
        for number in (0..=u32::MAX).step_by(1_000_003) {
            assert_eq!(hex(number), format!("{number:08x}").as_bytes());
            let id = String::from_utf8(request_id(number).into()).unwrap();
            assert_eq!(Vec::from_iter(id.split('-').map(str::len)), [8, 4, 4, 4, 12]);
            assert_eq!(bid_number(&id), Some(number));
        }
        assert_eq!(bid_number("7"), None);
    }

    #[test]
    fn user_ids_have_ten_digits_and_never_meet() {
        let ids = UserIds { first: USER_IDS - 5000, length: 10 };
        let digits = |ids: UserIds| (0..10_000).map(move |user| ids.digits(user));
        let all =
            HashSet::<u64>::from_iter(digits(ids).chain(digits(ids.after(10_000))).chain([ids.digits(999_999_999)]));
        assert!(all.len() == 20_001 && all.iter().all(|id| id.to_string().len() == 10));
    }
}
