//! Progress on stderr, shown only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that goes away when it is dropped.
pub fn bar(label: &'static str, length: u64) -> ProgressBar {
    styled(ProgressBar::new(length), label, "{prefix:<12} {wide_bar} {human_pos}/{human_len} {per_sec:0}")
}

/// A clock that runs until it is dropped.
pub fn waiting(label: &'static str) -> ProgressBar {
    let spinner = styled(ProgressBar::no_length(), label, "{prefix} {elapsed}");
    spinner.enable_steady_tick(Duration::from_millis(500));
    spinner
}

fn styled(bar: ProgressBar, label: &'static str, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    bar.with_style(style).with_prefix(label).with_finish(ProgressFinish::AndClear)
}
