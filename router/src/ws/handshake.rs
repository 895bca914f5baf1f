//! The opening handshake, and the places where it may carry a token.

use std::{borrow::Cow, sync::Arc};

use fastwebsockets::upgrade;
use hyper::{
    Request, Response,
    header::{HeaderValue, SEC_WEBSOCKET_PROTOCOL},
};
use outcry_api::{ApiError, Code};
use tokio::time::Instant;

use super::client::Client;
use crate::{auth, caller::Caller, parts::Parts};

/// A browser can set no header but the list of protocols, so it offers this one and `bearer.<JWT>`.
const PROTOCOL: &str = "outcry";

/// A socket that is about to open. A browser cannot see why a handshake failed, so one with a bad token opens too,
/// and is closed at once with the reason.
pub struct Admission(pub(super) Result<Box<Client>, ApiError>);

/// Answers the opening handshake. The client exists before the answer is sent, so that a bidder misses no change to
/// their wallet once they see the socket open.
pub async fn accept<B>(parts: &Parts, request: &mut Request<B>) -> Result<(Response<()>, Admission), ApiError> {
    let refuse = || Code::InvalidRequest.because("This route takes a WebSocket handshake, version 13");
    if request.method() != hyper::Method::GET || !upgrade::is_upgrade_request(request) {
        return Err(refuse());
    }
    let mut response = upgrade::upgrade(&mut *request).map_err(|_| refuse())?.0.map(drop);
    if protocols(request).any(|protocol| protocol == PROTOCOL) {
        response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(PROTOCOL));
    }
    let token = token(request);
    let identity = match async { parts.auth.identify(&token?).await }.await {
        Ok(identity) => identity,
        Err(error) => return Ok((response, Admission(Err(error)))),
    };
    let budget = Caller::of(request).identify(&identity, &parts.budgets);
    if budget.as_ref().is_some_and(|budget| budget.is_paused(Instant::now())) {
        return Err(Code::RateLimited.into());
    }
    Ok((response, Admission(Ok(Box::new(Client::new(parts, Arc::unwrap_or_clone(identity), budget))))))
}

/// The `Authorization` header comes last, since it may be meant for a proxy.
fn token<B>(request: &Request<B>) -> Result<Cow<'_, str>, ApiError> {
    let mut query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    (protocols(request).find_map(|protocol| protocol.strip_prefix("bearer.")).map(Cow::from))
        .or_else(|| query.find(|(name, token)| name == "token" && !token.is_empty()).map(|(_, token)| token))
        .map_or_else(|| auth::bearer(request.headers()).map(Cow::from), Ok)
}

fn protocols<B>(request: &Request<B>) -> impl Iterator<Item = &str> {
    let lists = request.headers().get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}
