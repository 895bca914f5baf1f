//! What each stage of a bid costs with nothing else running.

mod books;
mod kernel;
mod path;
mod watch;

use std::path::PathBuf;

use clap::Parser;

/// The server's own.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Prints, as JSON, the nanoseconds of CPU that each stage takes for a bid.
#[derive(Parser)]
struct Flags {
    /// How many bids, each from a bidder of its own
    #[arg(long, default_value_t = 10_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    bids: u32,
    /// Where the journals go: a disk, not tmpfs
    #[arg(long, default_value_os_t = std::env::temp_dir())]
    scratch_dir: PathBuf,
    /// Time bare sockets instead
    #[arg(long)]
    kernel: bool,
}

/// Amounts are spread as the load generator spreads them.
fn amounts() -> impl Iterator<Item = u64> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(move || random.u64(1..=MOST_AMOUNT))
}

const MOST_AMOUNT: u64 = 1_000_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let Flags { bids, scratch_dir, kernel } = Flags::parse();
    if kernel {
        println!("{}", kernel::measure()?);
        return Ok(());
    }
    let stages = path::measure(bids, tempfile::tempdir_in(scratch_dir)?.path()).await?;
    println!("{}", serde_json::json!({"stages": stages, "books": books::measure(bids)?}));
    Ok(())
}
