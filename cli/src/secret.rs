//! The JWT secret that `serve` keeps in its data directory when it is given none.

use std::{fs, io::Write, path::Path};

use anyhow::Context;

const FILE: &str = "jwt-secret";

pub fn read(data_dir: &Path) -> anyhow::Result<String> {
    let path = data_dir.join(FILE);
    let text = fs::read_to_string(&path).with_context(|| {
        format!(
            "cannot read {}: `outcry serve` makes it at its first start, unless it is given --jwt-secret",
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
