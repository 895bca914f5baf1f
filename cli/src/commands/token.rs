//! `outcry token`: prints an HS256 JWT.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow};
use outcry_api::{Role, field::UserId, token};

use crate::{flags, secret};

#[derive(clap::Args)]
pub struct Flags {
    /// The user id
    #[arg(long, env = "OUTCRY_SUB", value_name = "USER")]
    sub: String,
    /// bidder, viewer, service or admin
    #[arg(long, env = "OUTCRY_ROLE", default_value = "bidder")]
    role: Role,
    /// A tag for auctions that have a requiredTag; give it once for each
    #[arg(long = "tag", env = "OUTCRY_TAG", value_name = "TAG")]
    tags: Vec<String>,
    /// How long it is valid: seconds, or a length such as 90s or 12h
    #[arg(long, env = "OUTCRY_TTL", default_value = "1h", value_name = "DURATION", value_parser = flags::duration)]
    ttl: Duration,
    /// Sign with the secret that `outcry serve` keeps in this directory
    #[arg(long, env = "OUTCRY_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Sign with this secret instead
    #[arg(long, env = "OUTCRY_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    #[arg(value_parser = secret::Parser)]
    jwt_secret: Option<String>,
}

pub fn run(Flags { sub, role, tags, ttl, data_dir, jwt_secret }: Flags) -> anyhow::Result<()> {
    let UserId(sub) = UserId::new(sub.into()).map_err(|fault| anyhow!("--sub {fault}"))?;
    let secret = match jwt_secret {
        Some(secret) => secret,
        None => secret::read(&data_dir.context("give --data-dir or --jwt-secret")?)?,
    };
    token::check_secret(secret.as_bytes())?;
    println!("{}", token::mint_with_tags(secret.as_bytes(), &sub, role, &tags, ttl));
    Ok(())
}
