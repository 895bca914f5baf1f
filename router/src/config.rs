//! What an operator can set.

use std::time::Duration;

#[derive(Clone)]
pub struct Config {
    pub auth: AuthConfig,
    /// Origins whose pages may call the API, such as `https://shop.example`, or `*` for all. Those that are named may also
    /// frame the page.
    pub allow_origins: Vec<String>,
    /// Where the page sends a bidder who needs more money.
    pub top_up_url: Option<String>,
    /// Requests a second for each bidder, with bursts of twice as many. 0 lifts the limit.
    pub bidder_rate: u32,
    /// The most WebSockets that one bidder keeps open. One more closes the oldest.
    pub bidder_sockets: usize,
    /// HTTP and WebSocket connections together.
    pub max_connections: usize,
    /// How long a connection may stay silent. A WebSocket is pinged well before.
    pub idle_timeout: Duration,
    /// How long the head of a request may take to arrive, and then its body.
    pub request_timeout: Duration,
    pub demo: Option<Demo>,
}

/// Whose tokens are trusted. At least one of `secret` and `jwks` is needed.
#[derive(Clone, Default)]
pub struct AuthConfig {
    /// For HS256, HS384 and HS512.
    pub secret: Option<Vec<u8>>,
    /// The path or URL of a set of public keys.
    pub jwks: Option<String>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// The claim that names the audience, if it is not `aud`.
    pub audience_claim: Option<String>,
}

/// Lets anybody log in as a guest with play money. Never set it beside a real store.
#[derive(Debug, Clone, Copy)]
pub struct Demo {
    pub play_money: u64,
}

/// A router cannot start with these settings. The text says why, and holds no secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);
