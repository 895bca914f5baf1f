//! What a long command says on stderr as it goes.

use std::{
    cell::Cell,
    fmt,
    time::{Duration, Instant, SystemTime},
};

use outcry_types::Millis;

const SAY_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Progress(Cell<Option<Instant>>);

impl Progress {
    /// Says it, unless it has just said something.
    pub fn say(&self, text: fmt::Arguments<'_>) {
        if self.0.get().is_none_or(|said_at| said_at.elapsed() >= SAY_EVERY) {
            self.0.set(Some(Instant::now()));
            eprintln!("{text}");
        }
    }
}

/// In RFC 3339, as `--until` takes it.
pub fn moment(time: Millis) -> impl fmt::Display {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(time))
}
