//! A Telegram user's id, and the id that they have in Outcry.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Telegram's ids have at most 52 bits.
const LARGEST_ID: u64 = (1 << 52) - 1;

/// In Outcry it is written as its digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UserId(pub u64);

/// What the bridge reads of a user, wherever Telegram describes one.
#[derive(Debug, Deserialize)]
pub struct User {
    pub id: UserId,
    pub language_code: Option<String>,
}

impl UserId {
    /// `042` and `+42` are other wallets than `42`, and so not that Telegram user.
    pub fn from_outcry(text: &str) -> Option<Self> {
        text.parse().ok().filter(|id| (1..=LARGEST_ID).contains(id) && id.to_string() == text).map(Self)
    }
}

impl fmt::Display for UserId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_digits_name_a_telegram_user() {
        assert_eq!(UserId::from_outcry("4503599627370495"), Some(UserId(LARGEST_ID)));
        for other in ["", "0", "042", "+42", "-42", "42 ", "alice", "4503599627370496"] {
            assert_eq!(UserId::from_outcry(other), None, "{other}");
        }
    }
}
