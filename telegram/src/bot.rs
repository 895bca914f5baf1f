//! Calls to the Bot API. Each obeys `retry_after`, and no error of theirs holds the bot's token.

use std::{collections::HashMap, fmt::Debug, time::Duration};

use anyhow::{bail, ensure};
use frankenstein::{
    AsyncTelegramApi, client_reqwest,
    methods::{DeleteWebhookParams, SetChatMenuButtonParams, SetMyCommandsParams},
    response::{ErrorResponse, MethodResponse},
    types::{BotCommand, MenuButton, MenuButtonWebApp, WebAppInfo},
};
use parking_lot::Mutex;
use reqwest::{Client, Url, redirect::Policy};
use serde::{Serialize, de::DeserializeOwned, de::IgnoredAny};
use tokio::time::Instant;

use crate::{
    retry::{self, persist},
    texts::{Command, Language},
};

/// How long `getUpdates` waits for one.
pub const POLL_SECONDS: u32 = 20;
const TIMEOUT: Duration = Duration::from_secs(POLL_SECONDS as u64 + 10);
/// For a 429 that names no time.
const DEFAULT_RETRY_SECONDS: u16 = 1;
/// An error may quote a proxy's whole page.
const LONGEST_CAUSE_CHARS: usize = 300;

pub type Failure = retry::Failure<Refusal>;

pub struct Bot {
    api: client_reqwest::Bot,
    /// The part of the token after the bot's public id. No URL escapes it, so it can be found in any text.
    secret: String,
    /// Until when Telegram wants no call of each method.
    holds: Mutex<HashMap<&'static str, Instant>>,
}

/// A 400 or a 403.
#[derive(Debug, thiserror::Error)]
#[error("{description}")]
pub struct Refusal {
    pub status: u64,
    pub description: String,
}

impl Bot {
    pub fn new(server: &Url, token: &str) -> anyhow::Result<Self> {
        let (id, secret) = token.split_once(':').unwrap_or_default();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        ensure!(
            id.parse::<u64>().is_ok() && !secret.is_empty() && secret.bytes().all(is_plain),
            "--bot-token must be as BotFather gave it: digits, a colon, and then letters, digits, _ and -"
        );
        let api = client_reqwest::Bot {
            api_url: format!("{}/bot{token}", server.as_str().trim_end_matches('/')),
            // After a redirect, the URL with the token would go on as the `Referer`.
            client: Client::builder().timeout(TIMEOUT).redirect(Policy::none()).build()?,
        };
        Ok(Self { api, secret: secret.into(), holds: Mutex::default() })
    }

    /// Checks the token, turns to polling, and gives the bot its commands and its button into the page.
    pub async fn set_up(&self, page: &Url) -> anyhow::Result<()> {
        let identify = || async {
            match self.api.request::<(), MethodResponse<IgnoredAny>>("getMe", None).await {
                Err(frankenstein::Error::Api(ErrorResponse { error_code: 401 | 404, .. })) => Ok(false),
                answer => answer.map(|_| true).map_err(|error| self.failure("getMe", error)),
            }
        };
        if !persist("reach Telegram", identify).await? {
            bail!("Telegram refuses --bot-token");
        }
        self.configure("deleteWebhook", DeleteWebhookParams::builder().build()).await;
        for language in Language::ALL {
            let describe = |it: Command| BotCommand::builder().command(it.name()).description(language.summary(it));
            let commands = Command::ALL.map(|command| describe(command).build()).into();
            let code = (language != Language::default()).then(|| language.code());
            let commands = SetMyCommandsParams::builder().commands(commands).maybe_language_code(code);
            self.configure("setMyCommands", commands.build()).await;
        }
        let (text, web_app) = (Language::default().open_auctions().into(), WebAppInfo { url: page.to_string() });
        let button =
            SetChatMenuButtonParams::builder().menu_button(MenuButton::WebApp(MenuButtonWebApp { text, web_app }));
        self.configure("setChatMenuButton", button.build()).await;
        tracing::info!("connected to Telegram");
        Ok(())
    }

    /// `Answer` should hold only what is needed, so that a novelty elsewhere in it cannot hold up a payment.
    pub async fn call<Answer: DeserializeOwned>(
        &self,
        method: &'static str,
        parameters: &(impl Serialize + Debug + Sync),
    ) -> Result<Answer, Failure> {
        let held = self.holds.lock().get(method).and_then(|until| until.checked_duration_since(Instant::now()));
        if let Some(wait) = held {
            return Err(Failure::Throttled(wait));
        }
        let answer = self.api.request::<_, MethodResponse<Answer>>(method, Some(parameters)).await;
        answer.map(|answer| answer.result).map_err(|error| self.failure(method, error))
    }

    /// Payments work without these settings, so a refusal stops nothing.
    async fn configure(&self, method: &'static str, parameters: impl Serialize + Debug + Sync) {
        if let Err(refusal) = persist("set the bot up", || self.call::<bool>(method, &parameters)).await {
            tracing::warn!(method, cause = %refusal, "Telegram refused a setting");
        }
    }

    fn failure(&self, method: &'static str, error: frankenstein::Error) -> Failure {
        match error {
            frankenstein::Error::Api(ErrorResponse { error_code: 429, parameters, .. }) => {
                let seconds = parameters.and_then(|parameters| parameters.retry_after).unwrap_or(DEFAULT_RETRY_SECONDS);
                let wait = Duration::from_secs(seconds.max(DEFAULT_RETRY_SECONDS).into());
                let until = Instant::now() + wait;
                self.holds.lock().entry(method).and_modify(|held| *held = until.max(*held)).or_insert(until);
                tracing::warn!(method, seconds, "Telegram asks to wait");
                Failure::Throttled(wait)
            }
            frankenstein::Error::Api(ErrorResponse { error_code: status @ (400 | 403), description, .. }) => {
                Failure::Refused(Refusal { status, description: self.without_token(&description) })
            }
            error => Failure::Unanswered(self.without_token(&format!("{:#}", anyhow::Error::from(error)))),
        }
    }

    /// The token is in every URL, which a proxy's error page may repeat.
    fn without_token(&self, text: &str) -> String {
        text.replace(&self.secret, "…").chars().take(LONGEST_CAUSE_CHARS).collect()
    }
}
