//! Reads whole numbers exactly, however they are spelt. No float is involved.

/// The value of `100`, `100.0` or `1e2`. `None` for anything but a whole number that fits a `u64`.
#[inline]
pub fn whole(text: &str) -> Option<u64> {
    if let Ok(value) = text.parse() {
        return Some(value);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(integer) || !is_digits(fraction) {
        return None;
    }
    let exponent = i64::from(exponent.parse::<i32>().ok()?);

    // The number is `integer` and `fraction` joined, less their trailing zeros, times ten to the power of `scale`.
    let fraction = fraction.trim_end_matches('0');
    let kept = if fraction.is_empty() { integer.trim_end_matches('0') } else { integer };
    let scale = exponent + (integer.len() - kept.len()) as i64 - fraction.len() as i64;
    let mut digits = kept.bytes().chain(fraction.bytes());
    match digits.try_fold(0_u64, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))? {
        0 => Some(0),
        value => value.checked_mul(10_u64.checked_pow(scale.try_into().ok()?)?),
    }
}

#[cfg(test)]
mod tests {
    use super::whole;

    #[test]
    fn reads_every_spelling_of_a_whole_number() {
        for text in ["100", "100.0", "1e2", "1E+2", "0.1e3", "1000e-1", "100.000000000000000000000000", "0100"] {
            assert_eq!(whole(text), Some(100), "{text}");
        }
        assert_eq!(whole("9007199254740991.0"), Some(9_007_199_254_740_991));
        assert_eq!(whole("9.007199254740991e15"), Some(9_007_199_254_740_991));
        assert_eq!(whole("0.0e400"), Some(0));
    }

    #[test]
    fn refuses_all_else() {
        let fractions = ["2.9999999999999996", "1.00000000000000000001", "1e-1", "9007199254740990.5"];
        let huge = ["1e400", "1e20", "18446744073709551616", "1e99999999999999999999"];
        for text in fractions.into_iter().chain(huge).chain(["-5", "", ".", "1.", ".5", "1e", "ten", "0x10", "1 "]) {
            assert_eq!(whole(text), None, "{text}");
        }
    }
}
