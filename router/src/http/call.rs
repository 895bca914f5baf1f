//! A request as handlers see it: its caller, path, query, `Idempotency-Key` and body.

use std::{borrow::Cow, fmt::Display, str::FromStr, time::Duration};

use http_body_util::BodyExt;
use hyper::{
    Uri,
    body::{Body, Incoming},
    http::request,
};
use outcry_api::{
    ApiError, Code,
    field::{RequestId, UserId},
    limits::BODY_BYTES,
};
use outcry_link::Routed;
use outcry_types::Id;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

use super::Parameters;
use crate::{Parts, auth::Identity, upstream::PATIENCE};

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

/// A body of up to this size is not counted: the cap on connections bounds those.
const SMALL_BODY_BYTES: usize = 8 << 10;
/// Larger bodies in memory at once, from reading them to answering. Further ones wait, which slows batches down.
const BUDGET_BYTES: usize = 4 * BODY_BYTES;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub parts: &'a Parts,
    pub identity: &'a Identity,
    pub head: &'a request::Parts,
    pub parameters: Parameters<'a>,
    pub body: &'a [u8],
}

/// Bidders have a budget of their own, so that they cannot keep the operator's batches waiting.
pub struct BodyBudget {
    bidders: Semaphore,
    services: Semaphore,
}

impl<'a> Call<'a> {
    /// The id that the path starts with.
    pub fn id(&self, name: &str) -> Result<Id, ApiError> {
        self.parameters[0].parse().map_err(|fault| ApiError::invalid(name, fault))
    }

    pub fn auction(&self) -> Result<Id, ApiError> {
        self.id("auctionId")
    }

    /// The user that the path ends with, if the caller may act for them.
    pub fn user(&self) -> Result<String, ApiError> {
        let encoded = self.parameters.into_iter().rfind(|parameter| !parameter.is_empty()).unwrap_or_default();
        self.check_user(
            percent_decode_str(encoded).decode_utf8().map_err(|_| ApiError::invalid("userId", "must be UTF-8"))?,
        )
    }

    pub fn check_user(&self, user: Cow<'_, str>) -> Result<String, ApiError> {
        let UserId(user) = UserId::new(user).map_err(|fault| ApiError::invalid("userId", fault))?;
        self.identity.act_for(&user)?;
        Ok(user.into_owned())
    }

    pub fn query<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        let parsed = query_value(&self.head.uri, name).map(|value| value.parse());
        parsed.transpose().map_err(|fault| ApiError::invalid(name, fault))
    }

    pub fn key(&self) -> Result<Option<&'a str>, ApiError> {
        let Some(value) = self.head.headers.get(IDEMPOTENCY_KEY) else { return Ok(None) };
        let key = str::from_utf8(value.as_bytes()).map_err(|_| ApiError::invalid(IDEMPOTENCY_KEY, "must be UTF-8"))?;
        // The header's draft standard puts the key in quotes; most clients do not.
        let key = key.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(key);
        RequestId::new(key.into()).map_err(|fault| ApiError::invalid(IDEMPOTENCY_KEY, fault))?;
        Ok(Some(key))
    }

    pub fn json<T: Deserialize<'a>>(&self) -> Result<T, ApiError> {
        outcry_api::json::read_body(self.body)
    }

    pub async fn ask<Q: Routed>(&self, query: Q) -> Result<Q::Answer, ApiError> {
        Ok(self.parts.upstream.ask(query).await?)
    }

    /// Whether the caller may see who is behind a paddle.
    pub fn sees_users(&self) -> bool {
        !self.identity.is_bidder()
    }
}

/// An empty value counts as none.
pub fn query_value<'a>(uri: &'a Uri, name: &str) -> Option<Cow<'a, str>> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value)
}

/// The request id of a batch's item: its own, or else the batch's `Idempotency-Key`, a colon and its index.
pub fn item_request_id<'a>(
    own: &'a Option<RequestId<'_>>,
    key: Option<&str>,
    index: usize,
    buffer: &'a mut String,
) -> Result<Option<&'a str>, ApiError> {
    use std::fmt::Write;

    let (None, Some(key)) = (own, key) else { return Ok(own.as_ref().map(|id| &*id.0)) };
    buffer.clear();
    write!(buffer, "{key}:{index}").expect("a String takes any write");
    RequestId::new(buffer.as_str().into())
        .map_err(|fault| ApiError::invalid("Idempotency-Key with the item's index", fault))?;
    Ok(Some(buffer))
}

impl BodyBudget {
    pub fn new() -> Self {
        Self { bidders: Semaphore::new(BUDGET_BYTES), services: Semaphore::new(BUDGET_BYTES) }
    }

    /// The whole body, and the room that it takes.
    pub async fn read(
        &self,
        mut body: Incoming,
        is_bidder: bool,
        patience: Duration,
    ) -> Result<(Vec<u8>, Option<SemaphorePermit<'_>>), ApiError> {
        let too_large = || Code::TooLarge.because(format!("A request body is at most {BODY_BYTES} bytes"));
        let announced = body.size_hint().exact();
        if announced.is_some_and(|bytes| bytes > BODY_BYTES as u64) {
            return Err(too_large());
        }
        let most_bytes = announced.map_or(BODY_BYTES, |bytes| bytes as usize);
        let budget = if is_bidder { &self.bidders } else { &self.services };
        let (mut whole, mut room, mut is_waiting) = (Vec::new(), None, false);
        let reading = async {
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|_| ApiError::invalid("body", "was cut short"))?;
                let chunk = frame.into_data().unwrap_or_default();
                if whole.len() + chunk.len() > most_bytes {
                    return Err(too_large());
                }
                if room.is_none() && whole.len() + chunk.len() > SMALL_BODY_BYTES {
                    is_waiting = true;
                    let waited = timeout(PATIENCE, budget.acquire_many(most_bytes as u32)).await;
                    room = Some(waited.ok().and_then(Result::ok).ok_or(Code::Unavailable)?);
                    is_waiting = false;
                    whole.reserve(announced.map_or(0, |_| most_bytes - whole.len()));
                }
                whole.extend_from_slice(&chunk);
            }
            Ok(())
        };
        match timeout(patience, reading).await {
            Ok(read) => read.map(|()| (whole, room)),
            Err(_) => Err(if is_waiting { Code::Unavailable } else { Code::RequestTimeout }.into()),
        }
    }
}
