//! Roles, and minting the tokens that carry them.

use std::{fmt, str::FromStr, time::Duration};

use jsonwebtoken::{EncodingKey, Header};
use serde::Serialize;

/// HS256 is only as strong as its key, which RFC 7518 wants as long as the hash.
pub const SHORTEST_SECRET_BYTES: usize = 32;
/// Room for an issuer that lists a user's every group. Most proxies take no longer header.
pub const LONGEST_BYTES: usize = 16 << 10;
/// A later `exp` can only be in milliseconds, as which this is in 1978.
pub const LATEST_SECONDS: u64 = outcry_types::limits::LATEST_TIME_MS / 1000;

/// Each role may do all that those before it may, except that a viewer may not bid.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    Bidder,
    /// Reads all that a service can, and changes nothing.
    Viewer,
    Service,
    Admin,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be bidder, viewer, service or admin")]
pub struct UnknownRole;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the JWT secret must be at least {SHORTEST_SECRET_BYTES} bytes, but is {0}")]
pub struct ShortSecret(usize);

pub fn check_secret(secret: &[u8]) -> Result<(), ShortSecret> {
    if secret.len() < SHORTEST_SECRET_BYTES { Err(ShortSecret(secret.len())) } else { Ok(()) }
}

/// An HS256 token for user `sub`.
///
/// # Panics
/// If `secret` is empty. Call [`check_secret`] on one that a user gave.
pub fn mint(secret: &[u8], sub: &str, role: Role, ttl: Duration) -> String {
    mint_with_tags(secret, sub, role, &[], ttl)
}

/// The same, for auctions that have a `requiredTag`.
pub fn mint_with_tags(secret: &[u8], sub: &str, role: Role, tags: &[String], ttl: Duration) -> String {
    #[derive(Serialize)]
    struct Claims<'a> {
        sub: &'a str,
        exp: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        outcry_role: Option<&'static str>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        outcry_tags: &'a [String],
    }

    let exp = jsonwebtoken::get_current_timestamp().saturating_add(ttl.as_secs()).min(LATEST_SECONDS);
    let claims = Claims { sub, exp, outcry_role: (role != Role::Bidder).then(|| role.name()), outcry_tags: tags };
    EncodingKey::from_secret(secret)
        .and_then(|key| jsonwebtoken::encode(&Header::default(), &claims, &key))
        .expect("a checked secret")
}

impl Role {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bidder => "bidder",
            Self::Viewer => "viewer",
            Self::Service => "service",
            Self::Admin => "admin",
        }
    }
}

impl FromStr for Role {
    type Err = UnknownRole;

    fn from_str(text: &str) -> Result<Self, UnknownRole> {
        [Self::Bidder, Self::Viewer, Self::Service, Self::Admin]
            .into_iter()
            .find(|role| role.name() == text)
            .ok_or(UnknownRole)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
