//! A library for `LD_PRELOAD` that slows `fdatasync`. `e2e/support/preload.rs` builds and steers it.
//!
//! The file that `SLOW_SYNC_FILE` names has a line for each rule: milliseconds, a space, and a part of a path. It is
//! read again during a wait, so a sync that is stuck can be let go.

use std::{
    env,
    ffi::c_int,
    fs, thread,
    time::{Duration, Instant},
};

unsafe extern "C" {
    safe fn fsync(descriptor: c_int) -> c_int;
}

#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    let (started, path) = (Instant::now(), fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap());
    let is_held = |rule: &str| {
        let (delay_ms, part) = rule.split_once(' ').unwrap();
        path.to_string_lossy().contains(part) && started.elapsed().as_millis() < delay_ms.parse().unwrap()
    };
    while fs::read_to_string(env::var("SLOW_SYNC_FILE").unwrap()).unwrap_or_default().lines().any(is_held) {
        thread::sleep(Duration::from_millis(10));
    }
    fsync(descriptor)
}
