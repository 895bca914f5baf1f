//! A Redis cluster and a CQL server that belong to one test, so that it may harm them.

use std::{
    fs,
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::*;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/services");
const PORTS: u16 = 22;
pub const REDIS_SERVERS: std::ops::Range<usize> = 1..7;

/// A small machine has room for one such set at a time.
static TURN: Mutex<()> = Mutex::new(());

pub struct Services {
    /// What `scripts/services up` printed.
    pub variables: Vec<(String, String)>,
    dir: TempDir,
    first_port: u16,
    /// Stops the servers when its input closes, which happens even if the test itself is killed.
    watchdog: Child,
    _turn: MutexGuard<'static, ()>,
}

impl Services {
    pub fn start() -> Self {
        let (turn, dir) = (TURN.lock().unwrap_or_else(PoisonError::into_inner), TempDir::new().unwrap());
        // Below both the script's own choices and those of the kernel.
        let candidates = std::iter::repeat_with(|| 10_000 + (getrandom::u32().unwrap() % 9000) as u16);
        let is_free = |first: &u16| (*first..first + PORTS).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok());
        let first_port = candidates.take(100).find(is_free).expect("free ports");
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", r#"trap "" INT; read -r _; "$0" down"#, SCRIPT]).env("OUTCRY_SERVICES_DIR", dir.path());
        let watchdog = watchdog.stdin(Stdio::piped()).spawn().unwrap();
        let mut services = Self { variables: Vec::new(), dir, first_port, watchdog, _turn: turn };
        services.up();
        services
    }

    /// Starts whichever servers are not running.
    pub fn up(&mut self) {
        let mut command = Command::new(SCRIPT);
        command.arg("up").env("OUTCRY_SERVICES_DIR", self.dir.path());
        let output = command.env("OUTCRY_SERVICES_PORT", self.first_port.to_string()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let lines = str::from_utf8(&output.stdout).unwrap().lines().filter_map(|line| line.split_once('='));
        self.variables = lines.map(|(name, value)| (name.into(), value.into())).collect();
    }

    /// `server` is `redis-N` or `cql-N`, and must be running.
    pub fn signal(&self, server: &str, signal: Signal) {
        let id = fs::read_to_string(self.dir.path().join(server).join("pid")).unwrap();
        kill_process(Pid::from_raw(id.trim().parse().unwrap()).unwrap(), signal).unwrap();
    }

    pub fn cql_servers(&self) -> Vec<String> {
        (1..).map(|index| format!("cql-{index}")).take_while(|name| self.dir.path().join(name).exists()).collect()
    }

    pub fn redis_masters(&self) -> Vec<usize> {
        REDIS_SERVERS.filter(|&index| self.redis(index, &["role"]).starts_with("master")).collect()
    }

    /// What `redis-cli` prints for a command to that one server.
    pub fn redis(&self, index: usize, command: &[&str]) -> String {
        let port = (usize::from(self.first_port) + index - 1).to_string();
        run(Command::new(self.dir.path().join("bin/redis-cli")).args(["-h", "127.0.0.1", "-p", &port]).args(command))
            .ok()
    }
}

impl Drop for Services {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.watchdog.wait();
    }
}
