//! Archives: writing one, trimming behind it, restoring it and moving a store through it.

mod copying;
mod moving;
mod restoring;
mod trimming;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// A place for an archive, which does not exist yet.
struct Place {
    url: String,
    /// What a process needs to reach it.
    variables: Vec<(String, String)>,
    _parent: Option<TempDir>,
}

impl Place {
    fn folder() -> Self {
        let parent = TempDir::new().unwrap();
        let url = parent.path().join("the archive").to_str().unwrap().into();
        Self { url, variables: Vec::new(), _parent: Some(parent) }
    }

    /// On the S3 server of `scripts/services`.
    fn bucket() -> Self {
        Self::bucket_at(&service("OUTCRY_S3_ENDPOINT"))
    }

    fn bucket_at(endpoint: &str) -> Self {
        let variables = [
            ("AWS_ENDPOINT", endpoint),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "outcry"),
            ("AWS_SECRET_ACCESS_KEY", "outcry"),
        ];
        let url = format!("s3://outcry/e2e/{:016x}", getrandom::u64().unwrap());
        Self { url, variables: variables.map(|(name, value)| (name.into(), value.into())).into(), _parent: None }
    }

    #[track_caller]
    fn serve(&self, flags: &[&str]) -> Serve {
        let variables = [&self.variables[..], &[("OUTCRY_ARCHIVE".into(), self.url.clone())]].concat();
        Serve::start_with(variables, TempDir::new().unwrap(), flags)
    }

    /// Runs the command with this place as the value of `flag`.
    #[track_caller]
    fn run(&self, command: &mut Command, flag: &str) -> Finished {
        run(command.envs(self.variables.clone()).args([flag, &self.url]))
    }

    #[track_caller]
    fn back_up(&self, dir: &TempDir, flags: &[&str]) -> Finished {
        self.run(on(dir, "backup").args(flags), "--to")
    }

    #[track_caller]
    fn restore(&self, dir: &TempDir, flags: &[&str]) -> Finished {
        self.run(on(dir, "restore").args(flags), "--from")
    }

    /// Serves a restore of it.
    #[track_caller]
    fn restored(&self, flags: &[&str]) -> Serve {
        let dir = TempDir::new().unwrap();
        self.restore(&dir, flags).ok();
        Serve::start_in(dir, &[])
    }

    #[track_caller]
    fn audit(&self) -> Finished {
        self.run(&mut outcry(&["audit"]), "--archive")
    }

    /// Waits until it holds deposits of this much.
    #[track_caller]
    fn await_deposited(&self, amount: u64) {
        until("the archive to catch up", || self.audit().stdout.contains(&format!("payments  {amount} deposited")));
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(&self.url).join(name)
    }
}

/// A command on a data directory.
fn on(dir: &TempDir, subcommand: &str) -> Command {
    let mut command = outcry(&[subcommand, "--data-dir"]);
    command.arg(dir.path());
    command
}

fn copy_of(dir: &TempDir) -> TempDir {
    let copy = TempDir::new().unwrap();
    run(Command::new("cp").arg("-R").arg(dir.path().join(".")).arg(copy.path())).ok();
    copy
}

fn flip_last_byte(path: &Path) {
    let mut contents = fs::read(path).unwrap();
    *contents.last_mut().unwrap() ^= 1;
    fs::write(path, contents).unwrap();
}

fn long_auction() -> Value {
    json!({"totalGifts": 2, "totalRounds": 1, "roundDurationMs": HOUR_MS})
}
