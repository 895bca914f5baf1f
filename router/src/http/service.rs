//! Handlers that need no token: probes, the API's documents, and the WebSocket's handshake.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
};
use bytes::Bytes;
use hyper::header::{HeaderValue, SEC_WEBSOCKET_VERSION};
use outcry_api::{Code, answer::Health, asyncapi};
use parking_lot::Mutex;
use serde_json::Value;
use utoipa_axum::{router::UtoipaMethodRouterExt, routes};

use super::{
    parameter::Token,
    reply::{Answered, Response, json, json_bytes, problem},
    route::Route,
};
use crate::{parts::Parts, ws};

/// Carries a socket out of the router on its handshake's answer, whose extensions must be `Clone`.
#[derive(Clone)]
pub struct Opened(Arc<Mutex<Option<ws::Admission>>>);

pub fn probes() -> Vec<Route> {
    vec![routes!(get_health), routes!(get_readiness)]
}

pub fn routes(openapi: &Value) -> Vec<Route> {
    let [openapi, asyncapi] = [openapi, &asyncapi::document()].map(|document| Bytes::from(document.to_string()));
    vec![routes!(open_socket), routes!(get_openapi).with_state(openapi), routes!(get_asyncapi).with_state(asyncapi)]
}

/// Whether the router runs
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = Health)))]
async fn get_health() -> Response {
    json(&Health { status: "ok".to_owned() })
}

/// Whether every shard can be reached
#[utoipa::path(get, path = "/readyz", responses((status = 200, body = Health)))]
async fn get_readiness(State(parts): State<Arc<Parts>>) -> Answered {
    if !parts.is_ready() {
        return Err(Code::Unavailable.because("A shard has no owner, or this router is stopping").into());
    }
    Ok(get_health().await)
}

#[utoipa::path(get, path = "/openapi.json")]
async fn get_openapi(State(document): State<Bytes>) -> Response {
    json_bytes(document)
}

#[utoipa::path(get, path = "/asyncapi.json")]
async fn get_asyncapi(State(document): State<Bytes>) -> Response {
    json_bytes(document)
}

#[utoipa::path(get, path = "/ws/auction", params(Token))]
async fn open_socket(State(parts): State<Arc<Parts>>, mut request: Request) -> Response {
    match ws::accept(&parts, &mut request).await {
        Ok((mut response, admission)) => {
            response.extensions_mut().insert(Opened(Arc::new(Mutex::new(Some(admission)))));
            response.map(|()| Body::empty())
        }
        Err(error) => {
            // RFC 6455 has a refused handshake say which version would do.
            let mut refusal = problem(error);
            refusal.headers_mut().insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"));
            refusal
        }
    }
}

impl Opened {
    pub fn take(self) -> Option<ws::Admission> {
        self.0.lock().take()
    }
}
