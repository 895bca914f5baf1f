//! Builds responses: JSON answers and problem documents.

use axum::{body::Body, response::IntoResponse};
use bytes::Bytes;
use hyper::{StatusCode, header::*};
use outcry_api::{ApiError, Code};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

pub type Response = axum::response::Response;

pub const JSON: &str = "application/json";
pub const PROBLEM_JSON: &str = "application/problem+json";

/// What a handler gives.
pub type Answered = Result<Response, Rejection>;

/// Any error of the API, as axum can send it.
pub struct Rejection(ApiError);

/// A body with its `ETag`, for a client or a cache to keep.
pub struct Tagged {
    content_type: HeaderValue,
    etag: HeaderValue,
    body: Bytes,
}

pub fn to_json(value: &impl Serialize) -> Bytes {
    let mut body = Vec::with_capacity(256);
    outcry_api::json::write(&mut body, value);
    body.into()
}

pub fn json(value: &impl Serialize) -> Response {
    json_bytes(to_json(value))
}

pub fn json_bytes(body: Bytes) -> Response {
    with_body(const { HeaderValue::from_static(JSON) }, const { HeaderValue::from_static("no-store") }, body)
}

pub fn uncached(content_type: &'static str, body: Body) -> Response {
    with_body(HeaderValue::from_static(content_type), const { HeaderValue::from_static("no-store") }, body)
}

fn with_body(content_type: HeaderValue, caching: HeaderValue, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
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

impl Tagged {
    pub fn new(content_type: &str, body: Bytes) -> Self {
        let header = |text: &str| HeaderValue::try_from(text).expect("ASCII");
        Self { content_type: header(content_type), etag: header(&format!("\"{:016x}\"", xxh3_64(&body))), body }
    }

    /// The body, or 304 to a request that has it already.
    pub fn answer(&self, request: &HeaderMap, caching: HeaderValue) -> Response {
        // The header is a list, and a proxy may have marked our tag as weak.
        let names_it =
            |tags: &HeaderValue| tags.as_bytes().windows(self.etag.len()).any(|tag| tag == self.etag.as_bytes());
        let (status, body) = match request.get(IF_NONE_MATCH) {
            Some(tags) if names_it(tags) => (StatusCode::NOT_MODIFIED, Bytes::new()),
            _ => (StatusCode::OK, self.body.clone()),
        };
        let mut response = with_body(self.content_type.clone(), caching, body);
        *response.status_mut() = status;
        response.headers_mut().insert(ETAG, self.etag.clone());
        response
    }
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
