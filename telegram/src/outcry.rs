//! A client of Outcry's public API, with a service token. Its types hold only the fields that the bridge reads.

use std::time::Duration;

use outcry_api::{Role, token};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use crate::{
    retry::{self, insist},
    user::UserId,
};

/// The `sub` of the bridge's token, and so the `actor` of its payments in the ledger.
pub const ACTOR: &str = "telegram";
/// Each request has a token of its own. This allows for a clock that is behind Outcry's.
const TOKEN_LIFE: Duration = Duration::from_mins(10);
const EVENTS_WAIT_SECONDS: u32 = 20;
/// Longer than a poll of events, and than the 9 s for which Outcry waits for a shard.
const TIMEOUT: Duration = Duration::from_secs(35);
/// The most that Outcry puts on a page.
const PAGE_ITEMS: &str = "1000";

pub type Failure = retry::Failure<Refusal>;

pub struct Outcry {
    client: Client,
    url: String,
    secret: String,
}

/// A problem document.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{code}: {detail}")]
pub struct Refusal {
    pub code: String,
    pub detail: String,
}

#[derive(Clone, Copy)]
pub enum Payment {
    Deposit,
    Withdrawal,
    Chargeback,
}

#[derive(Deserialize)]
pub struct Paid {
    pub duplicate: bool,
}

#[derive(Deserialize)]
pub struct Wallet {
    pub available: u64,
    pub frozen: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<Item> {
    pub data: Vec<Item>,
    pub next_cursor: Option<String>,
    complete: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    #[serde(rename = "type")]
    pub kind: String,
    pub amount: u64,
    pub request_id: Option<String>,
    pub actor: Option<String>,
    pub time: u64,
}

/// An `outbid` or a `won`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub auction_id: String,
    pub user_id: String,
    pub amount: u64,
    pub serial: Option<u32>,
    pub recipient: Option<String>,
    pub note: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Dashboard {
    pub auction: Auction,
    pub my_bid: Option<Bid>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Auction {
    pub name: String,
    pub status: String,
    pub price_to_win: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bid {
    pub amount: u64,
    pub status: String,
    pub winning: bool,
    pub reason: Option<String>,
    pub min_amount: Option<u64>,
}

impl Outcry {
    pub fn new(url: &Url, secret: &str) -> anyhow::Result<Self> {
        // A proxy in the environment is for the way out to Telegram, and must not see a service token.
        let client = Client::builder().no_proxy().timeout(TIMEOUT).build()?;
        Ok(Self { client, url: url.as_str().trim_end_matches('/').into(), secret: secret.into() })
    }

    pub async fn pay(&self, user: UserId, payment: Payment, amount: u64, request_id: &str) -> Result<Paid, Failure> {
        let route = match payment {
            Payment::Deposit => "deposits",
            Payment::Withdrawal => "withdrawals",
            Payment::Chargeback => "chargebacks",
        };
        let request = self.client.post(format!("{}/users/{user}/{route}", self.url));
        self.send(request.json(&json!({"amount": amount, "requestId": request_id}))).await
    }

    pub async fn wallet(&self, user: UserId) -> Result<Wallet, Failure> {
        self.send(self.get(&format!("/users/{user}/wallet"))).await
    }

    pub async fn auction(&self, id: &str) -> Result<Auction, Failure> {
        self.send(self.get(&format!("/auctions/{id}"))).await
    }

    pub async fn dashboard(&self, auction: &str, user: UserId) -> Result<Dashboard, Failure> {
        self.send(self.get(&format!("/auctions/{auction}/dashboard?userId={user}"))).await
    }

    /// Waits a while for events, if there are none.
    pub async fn events(&self, from_ms: u64, cursor: Option<&str>) -> Result<Page<Event>, Failure> {
        let path = format!("/events?types=outbid,won&from={from_ms}&wait={EVENTS_WAIT_SECONDS}");
        self.send(self.list(&path, cursor)).await
    }

    /// Gives `take` every entry that the ledger had at the time of the call, however long history takes to catch up.
    pub async fn read_ledger(&self, user: UserId, mut take: impl FnMut(LedgerEntry)) {
        let mut cursor = None;
        loop {
            let page = insist("read a ledger", || self.ledger_page(user, cursor.as_deref())).await;
            page.data.into_iter().for_each(&mut take);
            let Some(next) = page.next_cursor else { return };
            cursor = Some(next);
        }
    }

    async fn ledger_page(&self, user: UserId, cursor: Option<&str>) -> Result<Page<LedgerEntry>, Failure> {
        let page: Page<_> = self.send(self.list(&format!("/users/{user}/ledger"), cursor)).await?;
        if page.complete == Some(false) { Err(Failure::Unanswered("history is behind".into())) } else { Ok(page) }
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    fn list(&self, path: &str, cursor: Option<&str>) -> RequestBuilder {
        self.get(path).query(&[("limit", Some(PAGE_ITEMS)), ("cursor", cursor)])
    }

    async fn send<Answer: DeserializeOwned>(&self, request: RequestBuilder) -> Result<Answer, Failure> {
        let unanswered = |error: reqwest::Error| Failure::Unanswered(format!("{:#}", anyhow::Error::from(error)));
        let token = token::mint(self.secret.as_bytes(), ACTOR, Role::Service, TOKEN_LIFE);
        let response = request.bearer_auth(token).send().await.map_err(unanswered)?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.map_err(unanswered);
        }
        let refusal = response.json::<Refusal>().await;
        let refusal = refusal.map_err(|_| Failure::Unanswered(format!("--url answered {status}")))?;
        // Only these speak of the request itself. A wrong secret or address must never pass for a refused payment.
        let is_final = matches!(status, StatusCode::CONFLICT | StatusCode::GONE | StatusCode::UNPROCESSABLE_ENTITY)
            || matches!(&*refusal.code, "invalid_request" | "auction_not_found");
        Err(if is_final { Failure::Refused(refusal) } else { Failure::Unanswered(refusal.to_string()) })
    }
}
