//! Child processes whose output is kept, and which never outlive the test.

use std::{
    env,
    io::{BufRead, BufReader, Read},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::eventually;

/// How much of a child's log a failing test shows.
const SHOWN_LOG_LINES: usize = 30;

/// The binary under test, without any `OUTCRY_*` or `AWS_*` variable.
pub fn outcry(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_outcry"));
    let is_setting = |name: &str| name.starts_with("OUTCRY_") || name.starts_with("AWS_");
    for (name, _) in env::vars_os().filter(|(name, _)| is_setting(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.args(arguments);
    command
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    let mut process = Process::spawn(command);
    Finished { status: process.wait(), stdout: process.stdout.text(), stderr: process.stderr.text() }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub struct Process {
    child: Child,
    /// Kills the child when its input closes, which happens even if the test itself is killed.
    watchdog: Child,
    stdout: Output,
    stderr: Output,
}

impl Finished {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts an orderly failure whose message holds `cause`.
    #[track_caller]
    pub fn failed(self, cause: &str) {
        let is_orderly = matches!(self.status.code(), Some(1 | 2));
        assert!(is_orderly && self.stderr.contains(cause), "expected a failure that names {cause:?}: {self:?}");
    }
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", "read -r _; kill -KILL $0", &child.id().to_string()]);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (stdout, stderr) = (Output::keep(child.stdout.take().unwrap()), Output::keep(child.stderr.take().unwrap()));
        Self { child, watchdog, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for that line of the standard output, counted from 0.
    #[track_caller]
    pub fn line(&self, index: usize) -> String {
        eventually("a line on stdout", || {
            let has_ended = self.stdout.has_ended();
            let line = self.stdout.lines.lock().unwrap().get(index).cloned();
            assert!(line.is_some() || !has_ended, "the process ended early");
            line
        })
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Every line of stderr so far, each of which must be JSON.
    pub fn logs(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("this log line is not JSON: {line}"));
        self.stderr().lines().map(parse).collect()
    }

    /// Waits for the first log line with this `msg`.
    #[track_caller]
    pub fn log(&self, message: &str) -> Value {
        eventually(message, || self.logs().into_iter().find(|line| line["msg"] == message))
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    /// Sends SIGTERM, which must end it with status 0.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        let status = self.wait();
        assert!(status.success(), "after SIGTERM: {status}");
    }

    /// Waits for its end, and for the last of its output.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to end", || {
            self.exit_status().filter(|_| self.stdout.has_ended() && self.stderr.has_ended())
        })
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        // Once the child is reaped its id may go to a stranger, whom the watchdog must not kill.
        self.child.try_wait().unwrap().inspect(|_| drop(self.watchdog.kill()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for child in [&mut self.watchdog, &mut self.child] {
            let _ = child.kill();
            let _ = child.wait();
        }
        if thread::panicking() {
            let log = self.stderr();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(SHOWN_LOG_LINES)..].join("\n");
            eprintln!("--- the end of stderr of process {} ---\n{tail}", self.id());
        }
    }
}

/// The lines that a pipe has given so far.
struct Output {
    lines: Arc<Mutex<Vec<String>>>,
    reader: JoinHandle<()>,
}

impl Output {
    fn keep(pipe: impl Read + Send + 'static) -> Self {
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let kept = lines.clone();
        let read =
            move || BufReader::new(pipe).lines().map_while(Result::ok).for_each(|it| kept.lock().unwrap().push(it));
        Self { lines, reader: thread::spawn(read) }
    }

    fn text(&self) -> String {
        self.lines.lock().unwrap().join("\n")
    }

    fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}
