//! A scanner for plain JSON: objects, arrays, strings without escapes, unsigned integers, `true`, `false` and `null`,
//! in any order and spacing. Nearly every bid is written so, and this reads one in a third of `serde_json`'s time.
//!
//! It never reports an error. On anything else it gives up with `None`, and the caller asks `serde_json`, which reads
//! the rest of JSON and explains what is wrong.

pub struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    /// Scans a whole text that is one object. `member` gets each key, and must scan its value.
    #[inline(always)]
    pub fn document(text: &'a str, member: impl FnMut(&mut Self, &'a [u8]) -> Option<()>) -> Option<()> {
        let mut scanner = Self { text, at: 0 };
        scanner.object(member)?;
        scanner.peek().is_none().then_some(())
    }

    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &'a [u8]) -> Option<()>) -> Option<()> {
        self.expect(b'{')?;
        loop {
            let key = self.string_span()?;
            self.expect(b':')?;
            member(self, &self.text.as_bytes()[key])?;
            if self.expect(b',').is_none() {
                return self.expect(b'}');
            }
        }
    }

    #[inline(always)]
    pub fn array(&mut self, mut item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.expect(b'[')?;
        loop {
            item(self)?;
            if self.expect(b',').is_none() {
                return self.expect(b']');
            }
        }
    }

    /// A string's contents.
    #[inline(always)]
    pub fn string(&mut self) -> Option<&'a str> {
        let span = self.string_span()?;
        self.text.get(span)
    }

    /// Anything that may follow a number's digits, such as a fraction, then makes the next step give up.
    #[inline(always)]
    pub fn integer(&mut self) -> Option<u64> {
        /// Any number of this many digits fits.
        const MOST_DIGITS: usize = 19;
        let first = self.peek()?;
        let (start, mut value) = (self.at, 0_u64);
        while let Some(digit @ b'0'..=b'9') = self.text.as_bytes().get(self.at) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            self.at += 1;
        }
        (1..=if first == b'0' { 1 } else { MOST_DIGITS }).contains(&(self.at - start)).then_some(value)
    }

    /// A string's contents, or an integer's digits.
    #[inline(always)]
    pub fn string_or_integer(&mut self) -> Option<&'a str> {
        if self.peek()? == b'"' {
            return self.string();
        }
        let start = self.at;
        self.integer()?;
        self.text.get(start..self.at)
    }

    /// Passes over a value that is neither an object nor an array.
    #[inline(always)]
    pub fn skip_scalar(&mut self) -> Option<()> {
        let word = match self.peek()? {
            b'"' => return self.string_span().map(drop),
            b't' => "true",
            b'f' => "false",
            b'n' => "null",
            _ => return self.integer().map(drop),
        };
        self.text.as_bytes()[self.at..].starts_with(word.as_bytes()).then(|| self.at += word.len())
    }

    /// The next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.text.as_bytes().get(self.at) == Some(&byte) || self.peek()? == byte).then(|| self.at += 1)
    }

    #[inline(always)]
    fn string_span(&mut self) -> Option<std::ops::Range<usize>> {
        self.expect(b'"')?;
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let end = start + first_special(&bytes[start..])?;
        self.at = end + 1;
        (bytes[end] == b'"').then_some(start..end)
    }
}

/// Where the first quote, backslash or control character is: the bytes that a JSON string cannot hold as they are.
#[inline(always)]
pub fn first_special(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Eight bytes at a time. Subtracting sets the top bit of the first byte that is under `limit`.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let mut at = 0;
    while let Some(word) = bytes[at..].first_chunk().map(|chunk| u64::from_le_bytes(*chunk)) {
        let equal = |byte: u8| under(word ^ (ONES * u64::from(byte)), 1);
        match under(word, b' ') | equal(b'"') | equal(b'\\') {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
    bytes[at..].iter().position(|&byte| byte < b' ' || byte == b'"' || byte == b'\\').map(|place| at + place)
}

/// Fills a member's place; `None` if its key came twice.
#[inline(always)]
pub fn once<T>(place: &mut Option<T>, value: T) -> Option<()> {
    place.is_none().then(|| *place = Some(value))
}
