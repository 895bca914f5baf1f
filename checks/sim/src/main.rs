//! Runs any number of seeds, or replays one with its logs.

use std::{fmt, process::ExitCode, time::Instant};

use clap::Parser;
use outcry_sim::Counts;
use tracing_subscriber::fmt::format::Writer;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PROGRESS_EVERY: u64 = 10_000;

/// Runs real Outcry nodes under seeded faults, and stops at the first seed that fails.
#[derive(Parser)]
struct Options {
    /// How many seeds to run.
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// Replay this one seed, with logs on stderr.
    #[arg(long, conflicts_with_all = ["seeds", "from"])]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let Options { mut seeds, mut from, seed } = Options::parse();
    if let Some(seed) = seed {
        (seeds, from) = (1, seed);
        let timer: fn(&mut Writer<'_>) -> fmt::Result = |out| write!(out, "{:6} ms", outcry_sim::virtual_ms());
        let logs = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(std::io::stderr);
        logs.with_timer(timer).with_ansi(std::io::IsTerminal::is_terminal(&std::io::stderr())).init();
    }
    let (started, mut counts, mut trace) = (Instant::now(), Counts::new(), 0_u64);
    for done in 1..=seeds {
        match outcry_sim::run(from.wrapping_add(done - 1)) {
            Ok(run) => {
                run.counts.into_iter().for_each(|(name, count)| *counts.entry(name).or_default() += count);
                trace = trace.rotate_left(1) ^ run.trace;
            }
            Err(failure) => {
                eprintln!("{failure}");
                return ExitCode::FAILURE;
            }
        }
        if done % PROGRESS_EVERY == 0 {
            eprintln!("{done} seeds have passed");
        }
    }
    counts.iter().for_each(|(name, count)| println!("{count:>12}  {name}"));
    println!("{seeds} seeds from {from} passed in {:.1?}; trace {trace:016x}", started.elapsed());
    ExitCode::SUCCESS
}
