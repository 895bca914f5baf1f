//! Reads what a token says, once its signature is known to be good.

use std::collections::HashMap;

use outcry_api::{
    Role,
    field::{Fault, UserId},
    token::LATEST_SECONDS,
};
use outcry_types::{Millis, Tag, limits};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::identity::Identity;
use crate::config::AuthConfig;

/// An issuer whose clock is a little ahead makes tokens that are not valid yet. Expiry gets no such leeway.
const NOT_BEFORE_LEEWAY_MS: Millis = 5000;

/// A null claim is an absent one.
#[derive(Deserialize)]
pub struct Claims(HashMap<String, Option<Box<RawValue>>>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Many(Vec<String>),
}

impl Claims {
    /// It leaves expiry to the caller, who checks it at every use.
    pub fn identity(&self, now: Millis) -> Result<Identity, Fault> {
        if self.time("nbf")?.is_some_and(|start| start > now + NOT_BEFORE_LEEWAY_MS) {
            return Err("is not valid yet".into());
        }
        let UserId(user) = self.get("sub", "a user id")?.ok_or("has no sub claim")?;
        let role = match self.get("outcry_role", "a role or a list of roles")? {
            None => Role::Bidder,
            Some(Names::One(role)) => role.parse().map_err(|_| "has an unknown outcry_role")?,
            // An issuer lists all of a user's roles, also those that are for other services.
            Some(Names::Many(roles)) => roles.iter().filter_map(|role| role.parse().ok()).max().unwrap_or_default(),
        };
        let tags = if role == Role::Bidder { self.names("outcry_tags")? } else { Vec::new() };
        if tags.len() > limits::TAGS {
            return Err(format!("has over {} outcry_tags", limits::TAGS).into());
        }
        let tags = tags.iter().map(|tag| Tag::of(tag)).collect();
        Ok(Identity { user: user.into_owned(), role, tags, expires: self.time("exp")?.ok_or("has no exp claim")? })
    }

    /// Checks whom the token is from and for. Unless `must_say`, it may leave both out.
    pub fn check_parties(&self, config: &AuthConfig, must_say: bool) -> Result<(), Fault> {
        let check = |claim: &str, wanted: &Option<String>, fault: &'static str| {
            let names = self.names(claim)?;
            match wanted {
                Some(_) if names.is_empty() && must_say => Err(format!("has no {claim} claim").into()),
                Some(wanted) if names.contains(wanted) => Ok(()),
                _ if names.is_empty() => Ok(()),
                _ => Err(Fault::from(fault)),
            }
        };
        if config.issuer.is_some() {
            check("iss", &config.issuer, "is from an issuer other than --jwt-issuer")?;
        }
        let claim = config.audience_claim.as_deref().unwrap_or("aud");
        check(claim, &config.audience, "is for an audience other than --jwt-audience")
    }

    fn names(&self, claim: &str) -> Result<Vec<String>, Fault> {
        Ok(match self.get(claim, "text or a list of texts")? {
            None => Vec::new(),
            Some(Names::One(name)) => vec![name],
            Some(Names::Many(names)) => names,
        })
    }

    fn time(&self, claim: &str) -> Result<Option<Millis>, Fault> {
        match self.get::<f64>(claim, "a number")? {
            Some(seconds) if seconds > LATEST_SECONDS as f64 => {
                Err(format!("has an {claim} after the year 9999: {claim} is in seconds, not milliseconds").into())
            }
            seconds => Ok(seconds.map(|seconds| (seconds * 1000.0) as Millis)),
        }
    }

    fn get<'a, T: Deserialize<'a>>(&'a self, claim: &str, expected: &str) -> Result<Option<T>, Fault> {
        let value = self.0.get(claim).and_then(Option::as_ref).map(|json| serde_json::from_str(json.get()));
        value.transpose().map_err(|_| format!("has a claim {claim} that is not {expected}").into())
    }
}
