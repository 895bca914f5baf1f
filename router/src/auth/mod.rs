//! Checks tokens, and says who their bearers are.

mod claims;
mod identity;
mod jwks;
#[cfg(test)]
mod tests;
mod worker;

use std::sync::Arc;

use hyper::{HeaderMap, header::AUTHORIZATION};
pub use identity::Identity;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation, errors::ErrorKind};
use outcry_api::{ApiError, Code, field::Fault, token};
use quick_cache::{Weighter, sync::Cache};

use self::{claims::Claims, jwks::Jwks, worker::Worker};
use crate::{
    clock::unix_ms,
    config::{AuthConfig, ConfigError},
    tasks::Tasks,
};

/// Verified tokens are remembered, so that a request does not pay for a signature. This holds some 100,000.
const CACHE_BYTES: u64 = 32 << 20;
/// The cache's own cost for a token, roughly.
const CACHE_ENTRY_BYTES: u64 = 160;

pub struct Auth {
    config: AuthConfig,
    secret: Option<DecodingKey>,
    public: Option<(Arc<Jwks>, Worker)>,
    verified: Cache<String, Verified, TokenBytes>,
}

#[derive(Clone)]
struct Verified {
    identity: Arc<Identity>,
    /// The version of the public keys at the time.
    keys_version: u64,
}

#[derive(Clone)]
struct TokenBytes;

/// The token of an `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Result<&str, ApiError> {
    match headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Code::Unauthorized.because("A token is required, as Authorization: Bearer <JWT>")),
    }
}

impl Auth {
    pub async fn start(config: &AuthConfig, tasks: &Tasks) -> Result<Self, ConfigError> {
        let secret = config.secret.as_deref().map(|secret| {
            token::check_secret(secret).map_err(|error| ConfigError(error.to_string()))?;
            DecodingKey::from_secret(secret).map_err(|error| ConfigError(error.to_string()))
        });
        let worker = || Worker::start().map_err(|error| ConfigError(format!("cannot start a thread: {error}")));
        let public = match &config.jwks {
            Some(source) => Some((Jwks::start(source, tasks).await?, worker()?)),
            None if secret.is_none() => return Err(ConfigError("tokens need --jwt-secret or --jwks".to_owned())),
            None => None,
        };
        let verified = Cache::with_weighter((CACHE_BYTES / CACHE_ENTRY_BYTES / 2) as usize, CACHE_BYTES, TokenBytes);
        Ok(Self { config: config.clone(), secret: secret.transpose()?, public, verified })
    }

    pub async fn identify(&self, token: &str) -> Result<Arc<Identity>, ApiError> {
        let refuse = |fault: &str| Code::Unauthorized.because(format!("The token {fault}"));
        if token.len() > token::LONGEST_BYTES {
            return Err(refuse(&format!("is over {} bytes", token::LONGEST_BYTES)));
        }
        let Verified { identity, .. } = match self.verified.get(token) {
            Some(verified) if verified.keys_version == self.keys_version() => verified,
            _ => {
                // Boxed, since it is rare, and its state would otherwise be part of every request's.
                let verified = Box::pin(self.verify(token)).await.map_err(|fault| refuse(&fault))?;
                self.verified.insert(token.to_owned(), verified.clone());
                verified
            }
        };
        if unix_ms() < identity.expires { Ok(identity) } else { Err(refuse("has expired")) }
    }

    async fn verify(&self, token: &str) -> Result<Verified, Fault> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| "is not a signed JWT of a known algorithm")?;
        let (algorithm, is_hmac) = (header.alg, header.alg.family() == AlgorithmFamily::Hmac);
        // The algorithm picks the kind of key, so a public key can never be taken for an HMAC secret.
        let (keys_version, claims) = if is_hmac {
            let secret = self.secret.as_ref().ok_or_else(|| not_accepted(algorithm, "--jwt-secret"))?;
            (self.keys_version(), decode(token, algorithm, std::slice::from_ref(secret))?)
        } else {
            let (jwks, worker) = self.public.as_ref().ok_or_else(|| not_accepted(algorithm, "--jwks"))?;
            let ((version, keys), token) = (jwks.keys_for(&header).await, token.to_owned());
            (version, worker.run(move || decode(&token, algorithm, &keys)).await?)
        };
        // Beside public keys, the secret is for the operator's own `outcry token`, which names no issuer or audience.
        claims.check_parties(&self.config, !is_hmac || self.public.is_none())?;
        Ok(Verified { identity: Arc::new(claims.identity(unix_ms())?), keys_version })
    }

    fn keys_version(&self) -> u64 {
        self.public.as_ref().map_or(0, |(jwks, _)| jwks.version())
    }
}

impl Weighter<String, Verified> for TokenBytes {
    fn weight(&self, token: &String, _: &Verified) -> u64 {
        token.len() as u64 + CACHE_ENTRY_BYTES
    }
}

/// The claims, if one of the keys signed them.
fn decode(token: &str, algorithm: Algorithm, keys: &[DecodingKey]) -> Result<Claims, Fault> {
    let required_spec_claims = Default::default();
    let signature_only =
        Validation { required_spec_claims, validate_exp: false, validate_aud: false, ..Validation::new(algorithm) };
    let mut fault = "is signed with an unknown key";
    for key in keys {
        fault = match jsonwebtoken::decode(token, key, &signature_only) {
            Ok(decoded) => return Ok(decoded.claims),
            Err(error) if matches!(error.kind(), ErrorKind::InvalidSignature) => "has a wrong signature",
            Err(_) => "is malformed",
        };
    }
    Err(fault.into())
}

fn not_accepted(algorithm: Algorithm, flag: &str) -> String {
    format!("is signed with {algorithm:?}, which is not accepted without {flag}")
}
