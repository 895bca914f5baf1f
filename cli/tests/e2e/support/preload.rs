//! A disk and a wall clock that a test can disturb, through libraries that the server preloads.

use std::{fs, process::Command, sync::LazyLock};

use tempfile::TempDir;

use super::run;

/// From Debian's `libfaketime`. The loader fills in `$LIB`.
const FAKETIME: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1";

static SLOW_SYNC: LazyLock<String> = LazyLock::new(|| {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/preload/slow_sync.rs");
    let (dir, library) = (env!("CARGO_TARGET_TMPDIR"), concat!(env!("CARGO_TARGET_TMPDIR"), "/libslow_sync.so"));
    run(Command::new("rustc").args(["--edition=2024", "--crate-type=cdylib", source, "--out-dir", dir])).ok();
    library.into()
});

/// It starts with a quick disk and a true clock.
pub struct Machine(TempDir);

impl Machine {
    pub fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        machine.set_clock_ahead(0);
        machine
    }

    /// What puts a process on this machine.
    pub fn variables(&self) -> Vec<(String, String)> {
        let file = |name| self.0.path().join(name).display().to_string();
        let variables = [
            ("LD_PRELOAD", format!("{} {FAKETIME}", *SLOW_SYNC)),
            ("SLOW_SYNC_FILE", file("syncs")),
            ("FAKETIME_TIMESTAMP_FILE", file("clock")),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    /// Steps the wall clock, and leaves the monotonic one alone.
    pub fn set_clock_ahead(&self, seconds: i64) {
        self.write("clock", format!("{seconds:+}"));
    }

    /// Each sync of these shards' journals takes so many milliseconds, and the others' no longer than usual.
    pub fn slow_syncs(&self, shards: impl IntoIterator<Item = (u16, u64)>) {
        self.write("syncs", shards.into_iter().map(|(shard, ms)| format!("{ms} /journal/{shard}/\n")).collect());
    }

    fn write(&self, name: &str, text: String) {
        let draft = self.0.path().join("draft");
        fs::write(&draft, text).unwrap();
        fs::rename(draft, self.0.path().join(name)).unwrap();
    }
}
