//! What every test needs: processes, tokens, clients and ways to wait.

mod client;
mod cluster;
mod preload;
mod process;
mod serve;
mod socket;
pub mod token;

use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

pub use client::{Client, Reply, escape};
pub use cluster::{Cluster, service};
use outcry_types::{Id, Slot};
pub use preload::Machine;
pub use process::{Finished, Process, outcry, run};
use serde_json::Value;
pub use serve::{Serve, Server};
pub use socket::Socket;

/// How long any one thing may take before a test gives up: ample for a debug build on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// A round that no test outlasts.
pub const HOUR_MS: u64 = 3_600_000;
pub const POLL: Duration = Duration::from_millis(25);

/// Asks until there is an answer.
#[track_caller]
pub fn eventually<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(answer) = ask() {
            return answer;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(POLL);
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

pub fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

pub fn sleep_until(time_ms: u64) {
    thread::sleep(Duration::from_millis(time_ms.saturating_sub(now_ms())));
}

/// The shard of an auction or a collection.
pub fn shard_of(id: &str, shards: u16) -> u16 {
    id.parse::<Id>().unwrap().slot().shard(shards)
}

/// User ids that start with `prefix`, and whose wallets are on this shard.
pub fn users_on(shard: u16, shards: u16, prefix: &str) -> impl Iterator<Item = String> {
    (0..).map(move |index| format!("{prefix}-{index}")).filter(move |user| Slot::of(user).shard(shards) == shard)
}

/// Asserts that `actual` has all that `expected` has. Objects may have more fields; arrays must be as long.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    assert!(has(actual, &expected), "expected {expected}\n  within {actual}");
}

/// A null in `expected` also matches a field that is absent.
pub fn has(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, field)| has(&actual[name], field)),
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, expected)| has(actual, expected))
        }
        _ => actual == expected,
    }
}

/// Reads a JSON value as the type that it must have.
pub trait Json {
    fn number(&self) -> u64;
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
}

impl Json for Value {
    #[track_caller]
    fn number(&self) -> u64 {
        let Some(number) = self.as_u64() else { panic!("{self} is not a whole number") };
        number
    }

    #[track_caller]
    fn text(&self) -> &str {
        let Some(text) = self.as_str() else { panic!("{self} is not a string") };
        text
    }

    #[track_caller]
    fn items(&self) -> &[Value] {
        let Some(items) = self.as_array() else { panic!("{self} is not an array") };
        items
    }
}
