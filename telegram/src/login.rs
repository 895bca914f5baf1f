//! Turns the data with which Telegram launches a Mini App into a bidder's token, and knows that token again.

use std::{collections::BTreeMap, time::Duration};

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use jsonwebtoken::{DecodingKey, Validation};
use outcry_api::{Role, token};
use serde::Deserialize;

use crate::user::{User, UserId};

const TOKEN_LIFE: Duration = Duration::from_hours(1);
/// The data is as good as a password until then, and the page renews its token with it.
const LAUNCH_LIFE: Duration = Duration::from_hours(24);

pub struct Login {
    launch_key: Key,
    secret: String,
    token_key: DecodingKey,
}

impl Login {
    pub fn new(bot_token: &str, secret: &str) -> anyhow::Result<Self> {
        let launch_key = hmac::sign(&Key::new(HMAC_SHA256, b"WebAppData"), bot_token.as_bytes());
        Ok(Self {
            launch_key: Key::new(HMAC_SHA256, launch_key.as_ref()),
            secret: secret.into(),
            token_key: DecodingKey::from_secret(secret.as_bytes())?,
        })
    }

    /// Whom Telegram vouches for, or what is wrong with the data.
    pub fn check_launch(&self, init_data: &str, now_ms: u64) -> Result<User, &'static str> {
        let mut fields = BTreeMap::new();
        for (name, value) in form_urlencoded::parse(init_data.as_bytes()) {
            // With these, other fields than Telegram's could make the same text.
            if name.contains(['=', '\n']) || value.contains('\n') {
                return Err("has a field that spans lines");
            }
            if fields.insert(name, value).is_some() {
                return Err("repeats a field");
            }
        }
        let hash = fields.remove("hash").and_then(|hash| const_hex::decode(&*hash).ok()).ok_or("has no hash")?;
        let lines: Vec<_> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        // It compares in constant time.
        hmac::verify(&self.launch_key, lines.join("\n").as_bytes(), &hash).map_err(|_| "has a wrong hash")?;

        let signed_at = fields.get("auth_date").and_then(|date| date.parse().ok()).ok_or("has no auth_date")?;
        if (now_ms / 1000).saturating_sub(signed_at) > LAUNCH_LIFE.as_secs() {
            return Err("is over a day old");
        }
        fields.get("user").and_then(|user| serde_json::from_str(user).ok()).ok_or("names no user")
    }

    pub fn token(&self, user: UserId) -> String {
        token::mint(self.secret.as_bytes(), &user.to_string(), Role::Bidder, TOKEN_LIFE)
    }

    /// The `sub` of a token that is signed with our secret and has not expired.
    pub fn subject(&self, token: &str) -> Option<String> {
        #[derive(Deserialize)]
        struct Claims {
            sub: String,
        }

        let validation = Validation { leeway: 0, validate_nbf: true, ..Validation::default() };
        jsonwebtoken::decode::<Claims>(token, &self.token_key, &validation).ok().map(|token| token.claims.sub)
    }
}
