//! Checks tokens, and says what their bearers may do.

mod jwks;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind};
use outcry_api::{ApiError, Code, Role, field::UserId, token};
use outcry_types::Millis;
use quick_cache::{Weighter, sync::Cache};
use serde::Deserialize;
use serde_json::value::RawValue;

use self::jwks::Jwks;
use crate::{AuthConfig, ConfigError, Tasks, unix_ms};

/// Verified tokens are remembered, so that a request does not pay for a signature. This holds some 100,000.
const CACHE_BYTES: u64 = 32 << 20;
/// The cache's own cost for a token, roughly.
const CACHE_ENTRY_BYTES: u64 = 160;
/// An issuer whose clock is a little ahead makes tokens that are not valid yet. Expiry gets no such leeway.
const NOT_BEFORE_LEEWAY_SECONDS: u64 = 5;

pub struct Auth {
    secret: Option<DecodingKey>,
    jwks: Option<Arc<Jwks>>,
    issuer: Option<String>,
    audience: Option<String>,
    verified: Cache<String, Arc<Identity>, TokenBytes>,
}

/// The bearer of a valid token.
#[derive(Debug, Clone)]
pub struct Identity {
    pub user: String,
    pub role: Role,
    pub expires: Millis,
    /// The edition of the public keys that vouched for it.
    keys_edition: u64,
}

#[derive(Deserialize)]
struct Claims {
    sub: Option<Box<RawValue>>,
    exp: Option<f64>,
    outcry_role: Option<String>,
}

#[derive(Clone)]
struct TokenBytes;

impl Auth {
    pub async fn start(config: &AuthConfig, tasks: &Tasks) -> Result<Self, ConfigError> {
        let secret = config.secret.as_deref().map(|secret| {
            token::check_secret(secret).map_err(|error| ConfigError(error.to_string()))?;
            DecodingKey::from_secret(secret).map_err(|error| ConfigError(error.to_string()))
        });
        let jwks = match &config.jwks {
            Some(source) => Some(Jwks::start(source, tasks).await?),
            None if secret.is_none() => return Err(ConfigError("tokens need --jwt-secret or --jwks".to_owned())),
            None => None,
        };
        Ok(Self {
            secret: secret.transpose()?,
            jwks,
            issuer: config.issuer.clone(),
            audience: config.audience.clone(),
            verified: Cache::with_weighter((CACHE_BYTES / CACHE_ENTRY_BYTES / 2) as usize, CACHE_BYTES, TokenBytes),
        })
    }

    pub async fn identify(&self, token: &str) -> Result<Arc<Identity>, ApiError> {
        let identity = match self.verified.get(token) {
            Some(identity) if identity.keys_edition == self.keys_edition() => identity,
            _ => {
                // Boxed, since it is rare, and its state would otherwise be part of every request's.
                let identity = Arc::new(Box::pin(self.verify(token)).await?);
                self.verified.insert(token.to_owned(), identity.clone());
                identity
            }
        };
        if unix_ms() < identity.expires { Ok(identity) } else { Err(refuse("has expired")) }
    }

    async fn verify(&self, token: &str) -> Result<Identity, ApiError> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refuse("is not a signed JWT"))?;
        // The algorithm picks the kind of key, so a public key can never be taken for an HMAC secret.
        let (keys_edition, keys) = match (header.alg, &self.secret, &self.jwks) {
            (Algorithm::HS256, Some(secret), _) => (self.keys_edition(), vec![secret.clone()]),
            (Algorithm::RS256 | Algorithm::ES256 | Algorithm::EdDSA, _, Some(jwks)) => jwks.keys_for(&header).await,
            (other, ..) => return Err(refuse(&format!("is signed with {other:?}, which is not accepted here"))),
        };
        let validation = self.validation(header.alg);
        let mut decoded = Err(refuse("is signed with an unknown key"));
        for key in &keys {
            decoded = jsonwebtoken::decode::<Claims>(token, key, &validation).map_err(|error| explain(error.kind()));
            if decoded.is_ok() {
                break;
            }
        }
        let Claims { sub, exp, outcry_role } = decoded?.claims;
        let sub = sub.ok_or_else(|| refuse("has no sub claim"))?;
        let UserId(user) = serde_json::from_str(sub.get()).map_err(|_| refuse("has a sub that is not a user id"))?;
        let role = outcry_role.map_or(Ok(Role::Bidder), |role| role.parse());
        Ok(Identity {
            user: user.into_owned(),
            role: role.map_err(|_| refuse("has an unknown outcry_role"))?,
            expires: (exp.ok_or_else(|| refuse("has no exp claim"))? * 1000.0) as Millis,
            keys_edition,
        })
    }

    fn validation(&self, algorithm: Algorithm) -> Validation {
        let mut validation = Validation::new(algorithm);
        // `identify` checks expiry, to the millisecond and at every use.
        (validation.validate_exp, validation.validate_nbf) = (false, true);
        validation.leeway = NOT_BEFORE_LEEWAY_SECONDS;
        validation.iss = self.issuer.clone().map(|issuer| [issuer].into());
        validation.aud = self.audience.clone().map(|audience| [audience].into());
        // Beside public keys, the secret is for the operator's own `outcry token`, which names neither.
        if algorithm != Algorithm::HS256 || self.jwks.is_none() {
            let required = [self.issuer.as_ref().map(|_| "iss"), self.audience.as_ref().map(|_| "aud")];
            validation.required_spec_claims.extend(required.into_iter().flatten().map(str::to_owned));
        }
        validation
    }

    fn keys_edition(&self) -> u64 {
        self.jwks.as_ref().map_or(0, |jwks| jwks.edition())
    }
}

impl Identity {
    pub fn is_bidder(&self) -> bool {
        self.role == Role::Bidder
    }

    pub fn require(&self, role: Role) -> Result<(), ApiError> {
        if self.role >= role { Ok(()) } else { Err(Code::Forbidden.because(format!("This needs the {role} role"))) }
    }

    #[inline]
    pub fn act_for(&self, user: &str) -> Result<(), ApiError> {
        if self.is_bidder() && user != self.user {
            return Err(Code::Forbidden.because("A bidder may act only as themselves"));
        }
        Ok(())
    }

    /// Whose bid it is, when the bid names `named`.
    #[inline]
    pub fn bidder<'a>(&'a self, named: &'a Option<UserId<'_>>) -> Result<&'a str, ApiError> {
        match named {
            Some(UserId(user)) => self.act_for(user).map(|()| &**user),
            None if self.is_bidder() => Ok(&self.user),
            None => Err(ApiError::invalid("userId", "is required with a service or admin token")),
        }
    }
}

impl Weighter<String, Arc<Identity>> for TokenBytes {
    fn weight(&self, token: &String, _: &Arc<Identity>) -> u64 {
        token.len() as u64 + CACHE_ENTRY_BYTES
    }
}

fn explain(error: &ErrorKind) -> ApiError {
    match error {
        ErrorKind::MissingRequiredClaim(claim) => refuse(&format!("has no {claim} claim")),
        ErrorKind::InvalidSignature => refuse("has a wrong signature"),
        ErrorKind::ImmatureSignature => refuse("is not valid yet"),
        ErrorKind::InvalidIssuer => refuse("is from an issuer other than --jwt-issuer"),
        ErrorKind::InvalidAudience => refuse("is for an audience other than --jwt-audience"),
        _ => refuse("is malformed"),
    }
}

fn refuse(fault: &str) -> ApiError {
    Code::Unauthorized.because(format!("The token {fault}"))
}
