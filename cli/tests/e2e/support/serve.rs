//! A running server, and `outcry serve` on a directory of its own.

use std::process::Command;

use tempfile::TempDir;

use super::{Client, Finished, Json, Process, outcry, run, token};

/// A `serve`, `demo`, `router` or `node`.
pub struct Server {
    pub process: Process,
    /// The first line that it printed: its URL, or a node's link address.
    pub url: String,
}

pub struct Serve {
    pub server: Server,
    pub dir: TempDir,
    /// For the next start.
    pub flags: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Server {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let process = Process::spawn(command);
        Self { url: process.line(0), process }
    }

    pub fn admin(&self) -> Client {
        Client::new(&self.url).as_admin()
    }

    /// A client of its `--metrics-listen`.
    pub fn monitor(&self) -> Client {
        Client::new(&format!("http://{}", self.process.log("serving metrics")["address"].text()))
    }

    /// The sum of the samples whose name and labels start like this.
    pub fn metric(&self, prefix: &str) -> f64 {
        let page = self.monitor().get("/metrics").text;
        let samples = page.lines().filter(|line| line.starts_with(prefix));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

impl Serve {
    /// On free ports, with [`token::SECRET`], and with three shards unless the flags say otherwise.
    #[track_caller]
    pub fn start(flags: &[&str]) -> Self {
        Self::start_in(TempDir::new().unwrap(), flags)
    }

    #[track_caller]
    pub fn start_in(dir: TempDir, flags: &[&str]) -> Self {
        Self::start_with(Vec::new(), dir, flags)
    }

    #[track_caller]
    pub fn start_with(variables: Vec<(String, String)>, dir: TempDir, flags: &[&str]) -> Self {
        let flags: Vec<_> = flags.iter().map(|&flag| flag.to_owned()).collect();
        Self { server: Server::start(command(&dir, &flags).envs(variables.clone())), dir, flags, variables }
    }

    /// The command that started it.
    pub fn command(&self) -> Command {
        let mut command = command(&self.dir, &self.flags);
        command.envs(self.variables.clone());
        command
    }

    /// Kills it if it still runs, and starts it again on the same directory and a new port.
    #[track_caller]
    pub fn restart(&mut self) {
        self.server.process.kill();
        self.server = Server::start(&mut self.command());
    }

    pub fn admin(&self) -> Client {
        self.server.admin()
    }

    /// The server must have been stopped or killed.
    #[track_caller]
    pub fn audit(&self) -> Finished {
        run(outcry(&["audit", "--data-dir"]).arg(self.dir.path()))
    }
}

fn command(dir: &TempDir, flags: &[String]) -> Command {
    let mut command = outcry(&["serve", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]);
    // As variables, so that a flag overrides them.
    command.env("OUTCRY_JWT_SECRET", token::SECRET).env("OUTCRY_SHARDS", "3");
    command.arg("--data-dir").arg(dir.path()).args(flags);
    command
}
