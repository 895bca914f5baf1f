//! Tokens that must pass, and forged or faulty ones that must not.

use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jsonwebtoken::{EncodingKey, Header, jwk::Jwk};
use outcry_api::Role;
use serde_json::{Value, json};

use super::*;

const SECRET: &[u8] = b"0123456789abcdef0123456789abcdef";

fn in_an_hour() -> u64 {
    unix_ms() / 1000 + 3600
}

fn signed(secret: &[u8], algorithm: Algorithm, claims: &Value) -> String {
    jsonwebtoken::encode(&Header::new(algorithm), claims, &EncodingKey::from_secret(secret).unwrap()).unwrap()
}

async fn start(config: AuthConfig) -> Result<Auth, ConfigError> {
    Auth::start(&config, &Tasks::default()).await
}

fn with_secret(secret: &[u8]) -> AuthConfig {
    AuthConfig { secret: Some(secret.to_vec()), ..Default::default() }
}

/// A key set of one new key, and a signer for it.
fn new_key(id: &str) -> (String, impl Fn(&Value) -> String) {
    let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
    let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
    let mut public = Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap();
    public.common.key_id = Some(id.to_owned());
    let header = Header { kid: Some(id.to_owned()), ..Header::new(Algorithm::ES256) };
    let set = json!({"keys": [{"kty": "unheard of"}, {"kty": "oct", "k": "c2VjcmV0"}, public]}).to_string();
    (set, move |claims| jsonwebtoken::encode(&header, claims, &key).unwrap())
}

#[tokio::test]
async fn a_token_names_its_user_and_role() {
    let auth = start(with_secret(SECRET)).await.unwrap();
    let admin = auth.identify(&token::mint(SECRET, "amy", Role::Admin, Duration::from_secs(60))).await.unwrap();
    assert_eq!((&*admin.user, admin.role), ("amy", Role::Admin));
    let numeric = signed(SECRET, Algorithm::HS256, &json!({"sub": 42, "exp": in_an_hour() as f64 + 0.5}));
    let bidder = auth.identify(&numeric).await.unwrap();
    assert_eq!((&*bidder.user, bidder.role), ("42", Role::Bidder));
    assert!(bidder.act_for("42").is_ok() && bidder.act_for("amy").is_err() && bidder.require(Role::Service).is_err());
}

#[tokio::test]
async fn a_list_of_roles_gives_the_highest() {
    let auth = start(with_secret(SECRET)).await.unwrap();
    for (roles, role) in [
        (json!(["admin"]), Role::Admin),
        (json!(["offline_access", "admin", "service"]), Role::Admin),
        (json!(["bidder", "service"]), Role::Service),
        (json!(["offline_access", "administrator"]), Role::Bidder),
        (json!([]), Role::Bidder),
    ] {
        let claims = json!({"sub": "amy", "exp": in_an_hour(), "outcry_role": roles});
        assert_eq!(auth.identify(&signed(SECRET, Algorithm::HS256, &claims)).await.unwrap().role, role, "{claims}");
    }
}

#[tokio::test]
async fn the_longest_life_that_can_be_minted_is_taken() {
    let auth = start(with_secret(SECRET)).await.unwrap();
    assert!(auth.identify(&token::mint(SECRET, "amy", Role::Bidder, Duration::MAX)).await.is_ok());
}

#[tokio::test]
async fn faulty_tokens_are_refused_with_the_cause() {
    let (auth, exp) = (start(with_secret(SECRET)).await.unwrap(), in_an_hour());
    let (valid, ours) = (json!({"sub": "amy", "exp": exp}), |claims| signed(SECRET, Algorithm::HS256, &claims));
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", ours(valid.clone()).split('.').nth(1).unwrap());
    for (token, cause) in [
        (unsigned, "not a signed JWT"),
        (String::new(), "not a signed JWT"),
        (signed(&[7; 32], Algorithm::HS256, &valid), "wrong signature"),
        (signed(&[7; 32], Algorithm::HS512, &valid), "wrong signature"),
        (ours(json!({"sub": "amy", "exp": exp, "groups": "g".repeat(token::LONGEST_BYTES)})), "is over"),
        (ours(json!({"sub": "amy", "exp": exp * 1000})), "exp is in seconds"),
        (ours(json!({"sub": "amy", "exp": exp, "nbf": unix_ms()})), "nbf is in seconds"),
        (ours(json!({"sub": "amy", "exp": exp.to_string()})), "exp that is not a number"),
        (new_key("a").1(&valid), "not accepted"),
        (ours(json!({"sub": "amy"})), "no exp"),
        (ours(json!({"sub": "amy", "exp": exp - 3600})), "expired"),
        (ours(json!({"sub": "amy", "exp": exp, "nbf": exp})), "not valid yet"),
        (ours(json!({"exp": exp})), "no sub"),
        (ours(json!({"sub": "", "exp": exp})), "not a user id"),
        (ours(json!({"sub": "amy", "exp": exp, "outcry_role": "root"})), "outcry_role"),
        (ours(json!({"sub": "amy", "exp": exp, "aud": "another app"})), "audience"),
    ] {
        // The second time, it may come from the cache.
        for _ in 0..2 {
            let error = auth.identify(&token).await.unwrap_err();
            assert!(error.code == Code::Unauthorized && error.message.contains(cause), "{error} is not {cause}");
        }
    }
}

#[tokio::test]
async fn a_router_does_not_start_without_a_strong_key() {
    let missing_file = AuthConfig { jwks: Some("no-such-file.json".to_owned()), ..Default::default() };
    for (config, cause) in
        [(with_secret(b"short"), "32 bytes"), (AuthConfig::default(), "--jwks"), (missing_file, "no-such-file")]
    {
        assert!(start(config).await.is_err_and(|error| error.to_string().contains(cause)), "{cause}");
    }
}

#[tokio::test]
async fn public_keys_rotate_and_need_the_issuer_and_audience() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ((old_set, old), (new_set, new)) = (new_key("old"), new_key("new"));
    std::fs::write(&file, &old_set).unwrap();
    let (jwks, issuer, audience) =
        (Some(file.path().display().to_string()), Some("us".to_owned()), Some("outcry".to_owned()));
    let auth = start(AuthConfig { secret: None, jwks, issuer, audience, audience_claim: None }).await.unwrap();

    let valid = json!({"sub": "amy", "exp": in_an_hour(), "iss": "us", "aud": ["other", "outcry"]});
    let old_token = old(&valid);
    assert!(auth.identify(&old_token).await.is_ok());
    for (claim, value) in [("iss", json!("them")), ("iss", Value::Null), ("aud", json!("other")), ("aud", Value::Null)]
    {
        let mut claims = valid.clone();
        claims[claim] = value;
        assert!(auth.identify(&old(&claims)).await.is_err(), "{claims}");
    }
    for public_text in [old_set.as_bytes(), b"secret"] {
        assert!(auth.identify(&signed(public_text, Algorithm::HS256, &valid)).await.is_err());
    }

    std::fs::write(&file, new_set).unwrap();
    assert!(auth.identify(&new(&valid)).await.is_ok());
    assert!(auth.identify(&old_token).await.is_err());
}
