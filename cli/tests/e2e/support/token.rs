//! JWTs, put together here so that the product's own library is not its own judge.

use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use super::now_ms;

/// The `--jwt-secret` of the servers that the fixtures start.
pub const SECRET: &str = "a secret for tests, of over 32 bytes";

/// Claims that hold for an hour. A bidder has no role.
pub fn claims(user: &str, role: Option<&str>) -> Value {
    let mut claims = json!({"sub": user, "exp": now_ms() / 1000 + 3600});
    role.inspect(|&role| claims["outcry_role"] = role.into());
    claims
}

pub fn hs256(secret: &str, claims: &Value) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    signed(&json!({"alg": "HS256", "typ": "JWT"}), claims, |bytes| hmac::sign(&key, bytes).as_ref().to_vec())
}

pub fn signed(header: &Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let body = format!("{}.{}", base64url(header.to_string()), base64url(claims.to_string()));
    format!("{body}.{}", base64url(sign(body.as_bytes())))
}

pub fn base64url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}
