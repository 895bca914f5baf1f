//! The throw-away server that a run without `--url` loads: `outcry serve`, in another process.

use std::{env, fs, path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::{Options, client::Client, process};

const LOG_LINES_SHOWN: usize = 10;
/// A dying process's sockets close a moment before its exit can be seen.
const EXIT_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Server {
    child: Option<Child>,
    binary: PathBuf,
    shards: Option<u16>,
    archives: bool,
    scratch: TempDir,
}

impl Server {
    /// Makes the directory, which goes when this is dropped.
    pub fn prepare(options: &Options) -> Result<Self> {
        let parent = options.scratch_dir.clone().unwrap_or_else(env::temp_dir);
        let scratch = TempDir::with_prefix_in("outcry-loadgen-", &parent)
            .with_context(|| format!("cannot make a directory in {}", parent.display()))?;
        let binary = options.server_binary.clone().map_or_else(env::current_exe, Ok)?;
        Ok(Self { child: None, binary, shards: options.server_shards, archives: options.server_archive, scratch })
    }

    /// Starts the server on whatever data is there, and waits until it is ready.
    pub async fn start(&mut self) -> Result<Client> {
        let data = self.scratch.path().join("data");
        let mut command = Command::new(&self.binary);
        // Metrics are on, as they are in production.
        command.args(["serve", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0", "--data-dir"]).arg(&data);
        if let Some(shards) = self.shards {
            command.arg(format!("--shards={shards}"));
        }
        if self.archives {
            command.arg("--archive").arg(self.scratch.path().join("archive"));
        }
        // Play money must never reach a real store.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"OUTCRY_")) {
            command.env_remove(name);
        }
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(fs::File::create(self.log())?).kill_on_drop(true);

        let child = self.child.insert(command.spawn().context("cannot start the server")?);
        let stdout = child.stdout.as_mut().context("the server has no stdout")?;
        let url = BufReader::new(stdout).lines().next_line().await?.context("the server ended before it was ready")?;
        let secret = fs::read_to_string(data.join("jwt-secret")).context("cannot read the server's secret")?;
        Client::new(&url, secret.trim().as_bytes())
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub async fn kill(&mut self) -> Result<()> {
        match self.child.take() {
            Some(mut child) => child.kill().await.context("cannot end the server"),
            None => Ok(()),
        }
    }

    /// Adds the end of the server's log to an error, if it has died.
    pub async fn explain(&mut self, error: anyhow::Error) -> anyhow::Error {
        let Some(child) = &mut self.child else { return error };
        let Ok(Ok(status)) = timeout(EXIT_TIMEOUT, child.wait()).await else { return error };
        if status.success() {
            return error;
        }
        let log = fs::read_to_string(self.log()).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let last = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        anyhow!("{error:#}. The server ended ({status}), and the last of its log was:\n{last}")
    }

    pub fn pid(&self) -> Option<u32> {
        self.child.as_ref()?.id()
    }

    pub fn file_system(&self) -> Option<String> {
        process::file_system(self.scratch.path())
    }

    fn log(&self) -> PathBuf {
        self.scratch.path().join("server.log")
    }
}
