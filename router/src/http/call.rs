//! A request as handlers see it: its caller, path, query, `Idempotency-Key` and body.

use std::{fmt::Display, str::FromStr, sync::Arc};

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use hyper::{HeaderMap, http::request};
use outcry_api::{
    ApiError, Code,
    field::{self, Reason, RequestId},
};
use outcry_link::{Routed, query::AwaitEffects};
use outcry_types::{Actor, Id, Slot};
use serde::Deserialize;

use super::{
    parameter::{self, Key, UserId},
    reply::Rejection,
};
use crate::{auth::Identity, parts::Parts};

/// In place of a user's id in a path, it says that the id is in the query, which no proxy or client rewrites.
pub const USER_IN_QUERY: &str = "-";

/// What a route's guard hands on to the handler.
#[derive(Clone)]
pub struct Admitted {
    pub identity: Arc<Identity>,
    pub body: Vec<u8>,
}

pub struct Call {
    pub parts: Arc<Parts>,
    pub identity: Arc<Identity>,
    pub body: Vec<u8>,
    head: request::Parts,
    path: Option<RawPathParams>,
}

impl FromRequest<Arc<Parts>> for Call {
    type Rejection = Rejection;

    /// On a route that declares no role, it always fails.
    async fn from_request(request: Request, parts: &Arc<Parts>) -> Result<Self, Rejection> {
        let (mut head, _) = request.into_parts();
        let admitted = head.extensions.remove();
        let path = RawPathParams::from_request_parts(&mut head, &()).await;
        let path = path.map_err(|fault| ApiError::invalid("path", fault))?;
        Ok(Self { path: Some(path), ..Self::new(parts, head, admitted)? })
    }
}

impl Call {
    /// One that knows nothing of its path.
    pub fn new(parts: &Arc<Parts>, head: request::Parts, admitted: Option<Admitted>) -> Result<Self, Rejection> {
        let Admitted { identity, body } = admitted.ok_or(Code::Unauthorized)?;
        Ok(Self { parts: parts.clone(), identity, body, head, path: None })
    }

    /// An id in the path.
    pub fn id(&self, name: &str) -> Result<Id, ApiError> {
        self.segment(name).unwrap_or_default().parse().map_err(|fault| ApiError::invalid(name, fault))
    }

    pub fn auction(&self) -> Result<Id, ApiError> {
        self.id("auctionId")
    }

    /// The user that the path or the query names, or else the caller; if the caller may act for them.
    pub fn user(&self) -> Result<String, ApiError> {
        let invalid = |fault| ApiError::invalid(UserId::NAME, fault);
        let user = match (self.segment(UserId::NAME), parameter::value(&self.head.uri, UserId::NAME)?) {
            // Even an empty one: the caller did not mean the user `-`.
            (Some(USER_IN_QUERY), Some(in_query)) => in_query,
            (Some(in_path), Some(in_query)) if !in_query.is_empty() && in_query != in_path => {
                return Err(invalid("differs from the path's; put - in the path".into()));
            }
            (Some(in_path), _) => in_path.to_owned(),
            (None, in_query) => in_query.filter(|it| !it.is_empty()).unwrap_or_else(|| self.identity.user.clone()),
        };
        self.identity.act_for(&field::UserId::new(user.as_str().into()).map_err(invalid)?.0)?;
        Ok(user)
    }

    /// An empty value counts as none.
    pub fn query<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, ApiError> {
        let parsed = parameter::value(&self.head.uri, name)?.filter(|it| !it.is_empty()).map(|it| it.parse());
        parsed.transpose().map_err(|fault| ApiError::invalid(name, fault))
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// Unlike another parameter, one without a value is refused: whoever wrote `?dryRun` did not mean false.
    pub fn flag(&self, name: &str) -> Result<bool, ApiError> {
        let parsed = parameter::value(&self.head.uri, name)?.map(|it| it.to_ascii_lowercase().parse());
        parsed.unwrap_or(Ok(false)).map_err(|_| ApiError::invalid(name, "must be true or false"))
    }

    pub fn key(&self) -> Result<Option<&str>, ApiError> {
        let Some(value) = self.head.headers.get(Key::NAME) else { return Ok(None) };
        let key = str::from_utf8(value.as_bytes()).map_err(|_| ApiError::invalid(Key::NAME, "must be UTF-8"))?;
        // The header's draft standard puts the key in quotes; most clients do not.
        let key = key.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(key);
        RequestId::new(key.into()).map_err(|fault| ApiError::invalid(Key::NAME, fault))?;
        Ok(Some(key))
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        outcry_api::json::read_body(&self.body)
    }

    pub fn optional_json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        outcry_api::json::read_optional_body(&self.body)
    }

    pub fn actor(&self, reason: Option<Reason>) -> Actor {
        Actor { id: self.identity.user.clone(), reason: reason.and_then(Reason::text) }
    }

    /// For a control that is done and durable, and so has not failed if this does.
    pub async fn await_effects(&self, slot: Slot, user: Option<String>) {
        _ = self.ask(AwaitEffects { slot, user }).await;
    }

    pub async fn ask<Q: Routed>(&self, query: Q) -> Result<Q::Answer, ApiError> {
        Ok(self.parts.upstream.ask(query).await?)
    }

    /// Whether the caller may see who is behind a paddle.
    pub fn sees_users(&self) -> bool {
        !self.identity.is_bidder()
    }

    pub fn segment(&self, name: &str) -> Option<&str> {
        self.path.iter().flatten().find(|&(it, _)| it == name).map(|(_, value)| value)
    }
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
