//! `outcry demo`: `serve` on a throw-away store, with bots and guests. It reads no `OUTCRY_*` variable, so play money
//! never reaches a real store, nor a guest a real token.

use std::{net::SocketAddr, time::Duration};

use outcry_api::{Role, token};
use outcry_node::Limits;
use outcry_router::{Config, Demo};
use tracing::level_filters::LevelFilter;

use super::serve::{Server, open_store};
use crate::{
    flags::{self, Clients},
    logs, process, secret,
};

const PLAY_MONEY: u64 = 10_000;
const OPERATOR_TTL: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(clap::Args)]
pub struct Flags {
    /// Where the page is served
    #[arg(long, default_value = flags::DEFAULT_LISTEN, value_name = "ADDRESS", value_parser = flags::address)]
    listen: SocketAddr,
}

pub async fn run(Flags { listen }: Flags) -> anyhow::Result<()> {
    logs::start(LevelFilter::WARN);
    let (stop, listener) = (process::stop_signal()?, process::listen(listen, "--listen")?);
    let (data_dir, secret) = (tempfile::Builder::new().prefix("outcry-demo-").tempdir()?, secret::random()?);
    let config = Clients::defaults(listen).config(Some(secret.clone()));
    let config = Config { demo: Some(Demo { play_money: PLAY_MONEY }), ..config };
    let limits = Limits { disk: Some(data_dir.path().into()), ..Limits::default() };
    let server = Server::start(open_store(data_dir.path(), None)?, None, Default::default(), limits, config).await?;
    let run_bots = async |address| {
        let url = format!("http://{address}");
        println!("{url}");
        println!("{url}/#token={}", token::mint(secret.as_bytes(), "operator", Role::Admin, OPERATOR_TTL));
        eprintln!(
            "Open the first address to bid with play money, or the second for the operator's console. Ctrl-C stops."
        );
        let played = stop.run_until_cancelled(outcry_loadgen::bots::run(&url, secret.as_bytes())).await;
        // Looked at last: a stop that comes while a bot is connecting makes its request fail.
        played.filter(|_| !stop.is_cancelled()).unwrap_or(Ok(()))
    };
    server.serve(listener, stop.clone(), run_bots).await
}
