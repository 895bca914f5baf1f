//! Builds responses: JSON answers and problem documents.

use bytes::Bytes;
use http_body_util::Full;
use hyper::{
    StatusCode,
    header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS},
};
use outcry_api::{ApiError, Code};
use serde::Serialize;

pub type Response = hyper::Response<Full<Bytes>>;

pub const JSON: &str = "application/json";
pub const PROBLEM_JSON: &str = "application/problem+json";

/// A handler's JSON answer.
pub type Answered = Result<Bytes, ApiError>;

pub fn json(value: &impl Serialize) -> Bytes {
    let mut body = Vec::with_capacity(256);
    outcry_api::json::write(&mut body, value);
    body.into()
}

pub fn ok(value: &impl Serialize) -> Response {
    json_bytes(StatusCode::OK, json(value))
}

pub fn json_bytes(status: StatusCode, body: Bytes) -> Response {
    with_body(status, const { HeaderValue::from_static(JSON) }, const { HeaderValue::from_static("no-store") }, body)
}

pub fn with_body(status: StatusCode, content_type: HeaderValue, caching: HeaderValue, body: Bytes) -> Response {
    let mut response = empty(status).map(|_| Full::new(body));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, content_type);
    headers.insert(CACHE_CONTROL, caching);
    headers.insert(X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    response
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn problem(error: ApiError) -> Response {
    let code = error.code;
    let status = StatusCode::from_u16(code.status()).expect("the catalogue's statuses are valid");
    let mut response = json_bytes(status, json(&error.into_problem(status.canonical_reason().unwrap_or_default())));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(PROBLEM_JSON));
    match code {
        Code::RateLimited | Code::Unavailable => headers.insert(RETRY_AFTER, HeaderValue::from_static("1")),
        Code::Unauthorized => headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
        _ => None,
    };
    response
}
