//! Runs a drop inside Telegram: log-in, Stars and notices. It knows Outcry only by its public API.
//!
//! Money depends on nothing that the bridge stores, so it may be killed at any moment: see [`stars`].

mod bot;
mod http;
mod login;
mod notices;
mod outcry;
mod retry;
mod stars;
mod state;
mod texts;
mod updates;
mod user;

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use anyhow::Context;
pub use reqwest::Url;
use tokio::net::TcpListener;

use crate::{bot::Bot, login::Login, notices::Notices, outcry::Outcry, stars::Stars, state::State};

pub struct Config {
    pub bot_token: String,
    pub bot_api_url: Url,
    /// Outcry's API.
    pub url: Url,
    pub jwt_secret: String,
    /// The page, as users reach it.
    pub public_url: Url,
    pub state_dir: PathBuf,
    /// Whom users may ask about a payment.
    pub support_contact: Option<String>,
    pub terms_url: Option<Url>,
}

pub struct Bridge {
    config: Config,
    bot: Arc<Bot>,
    outcry: Arc<Outcry>,
    login: Login,
    stars: Stars,
    state: Arc<State>,
    notices: Notices,
}

impl Bridge {
    /// Checks the settings and opens the state. It calls nobody yet.
    pub fn open(config: Config) -> anyhow::Result<Self> {
        outcry_api::token::check_secret(config.jwt_secret.as_bytes())?;
        let bot = Arc::new(Bot::new(&config.bot_api_url, &config.bot_token)?);
        let outcry = Arc::new(Outcry::new(&config.url, &config.jwt_secret)?);
        let login = Login::new(&config.bot_token, &config.jwt_secret)?;
        let cannot_read = || format!("cannot use {} (--state-dir)", config.state_dir.display());
        let state = Arc::new(State::open(&config.state_dir).with_context(cannot_read)?);
        let notices = Notices::new(state.clone()).with_context(cannot_read)?;
        let stars = Stars::new(bot.clone(), outcry.clone());
        Ok(Self { config, bot, outcry, login, stars, state, notices })
    }

    /// Returns only if Telegram refuses the bot's token, or the state cannot be written. To stop it, drop it.
    pub async fn run(self, listener: TcpListener) -> anyhow::Result<()> {
        let bridge = Arc::new(self);
        let serve = async { anyhow::Ok(axum::serve(listener, http::routes(bridge.clone())).await?) };
        let work = async {
            bridge.bot.set_up(&bridge.config.public_url).await?;
            tokio::select! {
                never = updates::follow(&bridge) => never,
                never = bridge.stars.reconcile_daily() => never,
                ended = notices::run(&bridge) => ended.context("cannot write to --state-dir"),
            }
        };
        tokio::try_join!(serve, work).map(drop)
    }
}

fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
