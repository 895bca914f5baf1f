//! Secrets: those given as flags, and the JWT secret that `serve` keeps in its data directory when it is given no key.

use std::{ffi::OsStr, fs, io::Write, path::Path};

use anyhow::Context;
use clap::{
    Arg, Command,
    builder::{StringValueParser, TypedValueParser},
    error::ErrorKind,
};

const FILE: &str = "jwt-secret";

/// Reads a flag that holds a secret. A plain function would not do, since clap prints the value that one refuses.
#[derive(Clone)]
pub struct Parser;

impl TypedValueParser for Parser {
    type Value = String;

    /// What an editor adds to a file is refused, not trimmed: the other side may or may not have trimmed it.
    fn parse_ref(&self, command: &Command, flag: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        let secret = StringValueParser::new().parse_ref(command, flag, value)?;
        let fault = match &secret {
            secret if secret.ends_with(['\n', '\r']) => "ends in a line break",
            secret if secret.starts_with('\u{feff}') => "starts with a byte order mark",
            _ => return Ok(secret),
        };
        let flag = flag.and_then(Arg::get_long).unwrap_or_default();
        let message =
            format!("--{flag} {fault}, as one read from a file often does: remove it wherever the secret is used\n");
        Err(clap::Error::raw(ErrorKind::ValueValidation, message))
    }
}

pub fn read(data_dir: &Path) -> anyhow::Result<String> {
    let path = data_dir.join(FILE);
    let text = fs::read_to_string(&path).with_context(|| {
        format!(
            "cannot read {}: `outcry serve` makes it at its first start, unless it is given --jwt-secret or --jwks",
            path.display()
        )
    })?;
    Ok(text.trim().into())
}

/// The caller holds the data directory's lock.
pub fn read_or_make(data_dir: &Path) -> anyhow::Result<String> {
    let path = data_dir.join(FILE);
    if !path.exists() {
        let make = || {
            // Only its owner can read a temporary file, and it appears whole or not at all.
            let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
            writeln!(file, "{}", random()?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            anyhow::Ok(fs::File::open(data_dir)?.sync_all()?)
        };
        make().with_context(|| format!("cannot write {}", path.display()))?;
    }
    read(data_dir)
}

pub fn random() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(const_hex::encode(bytes))
}
