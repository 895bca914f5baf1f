//! The `outcry` binary: flags and wiring.

mod commands;
mod flags;
mod logs;
mod monitor;
mod process;
mod progress;
mod secret;
mod stores;

use std::process::ExitCode;

use clap::Parser;

/// It hands freed books back to the system, and backs large tables with huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Multi-round auctions of limited gifts.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Run a router and a node in one process, on the embedded store
    Serve(commands::serve::Flags),
    /// Try Outcry: live auctions, bots and play money, on a throw-away store
    Demo(commands::demo::Flags),
    /// Run a cluster node, on ScyllaDB and Redis
    Node(commands::node::Flags),
    /// Run a cluster router: HTTP, WebSocket and the web page
    Router(commands::router::Flags),
    /// Run a drop inside Telegram: log-in, Stars and notices
    Telegram(commands::telegram::Flags),
    /// Print a JWT
    Token(commands::token::Flags),
    /// Put load on a server, then verify winners and balances
    Loadgen(commands::loadgen::Flags),
    /// Check a store or an archive from its journals alone
    Audit(commands::audit::Flags),
    /// Make or update an archive of a store, running or stopped
    Backup(commands::backup::Flags),
    /// Make a store from an archive
    Restore(commands::restore::Flags),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Serve(flags) => commands::serve::run(flags).await,
        Command::Demo(flags) => commands::demo::run(flags).await,
        Command::Node(flags) => commands::node::run(flags).await,
        Command::Router(flags) => commands::router::run(flags).await,
        Command::Telegram(flags) => commands::telegram::run(flags).await,
        Command::Token(flags) => commands::token::run(flags),
        Command::Loadgen(flags) => commands::loadgen::run(flags).await,
        Command::Audit(flags) => commands::audit::run(flags).await,
        Command::Backup(flags) => commands::backup::run(flags).await,
        Command::Restore(flags) => commands::restore::run(flags).await,
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    logs::fatal(&error);
    ExitCode::FAILURE
}
