//! `outcry telegram`: the bridge between a Telegram bot and Outcry's API.

use std::{net::SocketAddr, path::PathBuf};

use outcry_telegram::{Bridge, Config, Url};

use crate::{
    flags::{self, Monitoring},
    monitor::Monitor,
    process, secret,
};

#[derive(clap::Args)]
pub struct Flags {
    /// The bot's token, from BotFather
    #[arg(long, env = "OUTCRY_BOT_TOKEN", hide_env_values = true, value_name = "TOKEN", value_parser = secret::Parser)]
    bot_token: String,
    /// Outcry's API
    #[arg(long, env = "OUTCRY_URL", default_value = "http://127.0.0.1:3000", value_parser = url)]
    url: Url,
    /// Outcry's key of HS256 tokens
    #[arg(long, env = "OUTCRY_JWT_SECRET", hide_env_values = true, value_name = "SECRET")]
    #[arg(value_parser = secret::Parser)]
    jwt_secret: String,
    /// Where the routes under /telegram/ are served
    #[arg(long, env = "OUTCRY_LISTEN", default_value = "127.0.0.1:3002", value_name = "ADDRESS")]
    #[arg(value_parser = flags::address)]
    listen: SocketAddr,
    /// The page's https address, as users reach it
    #[arg(long, env = "OUTCRY_PUBLIC_URL", value_name = "URL", value_parser = page_url)]
    public_url: Url,
    /// Where users' languages and unsent notices are kept. No money depends on it
    #[arg(long, env = "OUTCRY_STATE_DIR", value_name = "DIR")]
    state_dir: PathBuf,
    /// Whom /paysupport tells users to ask, such as @shop_help
    #[arg(long, env = "OUTCRY_SUPPORT_CONTACT", value_name = "CONTACT")]
    support_contact: Option<String>,
    /// Your terms, to which /terms links
    #[arg(long, env = "OUTCRY_TERMS_URL", value_name = "URL")]
    terms_url: Option<Url>,
    /// The Bot API server
    #[arg(long, env = "OUTCRY_BOT_API_URL", default_value = "https://api.telegram.org", value_name = "URL")]
    #[arg(value_parser = url)]
    bot_api_url: Url,
    #[command(flatten)]
    monitoring: Monitoring,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let (monitor, stop) = (Monitor::start(&flags.monitoring)?, process::stop_signal()?);
    let listener = process::listen(flags.listen, "--listen")?;
    let Flags { bot_token, url, jwt_secret, public_url, state_dir, support_contact, terms_url, bot_api_url, .. } =
        flags;
    let config = Config { bot_token, bot_api_url, url, jwt_secret, public_url, state_dir, support_contact, terms_url };
    let bridge = Bridge::open(config)?;
    // Log-in needs neither Telegram nor Outcry.
    monitor.ready_when(|| true);
    println!("http://{}", listener.local_addr()?);
    stop.run_until_cancelled(bridge.run(listener)).await.unwrap_or(Ok(()))
}

/// An address under which paths can be put.
fn url(text: &str) -> Result<Url, &'static str> {
    let is_base = |url: &Url| ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none();
    text.parse().ok().filter(is_base).ok_or("must be an http or https URL, without a query or a fragment")
}

fn page_url(text: &str) -> Result<Url, &'static str> {
    let mut url = url(text)?;
    if url.scheme() != "https" {
        return Err("must be https, since Telegram opens no other page");
    }
    // The page finds its files, the API and the bridge by paths relative to this one.
    url.path_segments_mut().expect("an https URL has a path").pop_if_empty().push("");
    Ok(url)
}
