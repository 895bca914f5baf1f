//! Builds responses: JSON answers and problem documents.

use axum::{body::Body, response::IntoResponse};
use bytes::Bytes;
use hyper::{StatusCode, header::*};
use outcry_api::{ApiError, Code};
use serde::Serialize;

pub type Response = axum::response::Response;

pub const PROBLEM_JSON: &str = "application/problem+json";

/// What a handler gives.
pub type Answered = Result<Response, Rejection>;

/// Any error of the API, as axum can send it.
pub struct Rejection(ApiError);

pub fn json(value: &impl Serialize) -> Response {
    let mut body = Vec::with_capacity(256);
    outcry_api::json::write(&mut body, value);
    json_bytes(body.into())
}

pub fn json_bytes(body: Bytes) -> Response {
    with_body(
        const { HeaderValue::from_static("application/json") },
        const { HeaderValue::from_static("no-store") },
        body,
    )
}

pub fn with_body(content_type: HeaderValue, caching: HeaderValue, body: Bytes) -> Response {
    let mut response = Response::new(Body::from(body));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, content_type);
    headers.insert(CACHE_CONTROL, caching);
    headers.insert(X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    response
}

pub fn problem(error: ApiError) -> Response {
    let code = error.code;
    let status = StatusCode::from_u16(code.status()).expect("the catalogue's statuses are valid");
    let mut response = json(&error.into_problem(status.canonical_reason().unwrap_or_default()));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(PROBLEM_JSON));
    match code {
        Code::RateLimited | Code::Unavailable => headers.insert(RETRY_AFTER, HeaderValue::from_static("1")),
        Code::Unauthorized => headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
        Code::UnsupportedEncoding => headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip")),
        _ => None,
    };
    response
}

impl<E: Into<ApiError>> From<E> for Rejection {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        problem(self.0)
    }
}
