//! An HTTP request's way: find its route, check its token, run its handler, and dress the answer.

mod auctions;
mod bids;
mod call;
mod cors;
mod openapi;
mod page;
mod paging;
mod reply;
mod routes;
mod tally;
#[cfg(test)]
mod tests;
mod users;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    header::{ALLOW, AUTHORIZATION, HeaderValue, SEC_WEBSOCKET_VERSION},
};
use outcry_api::{ApiError, Code, answer};
pub use reply::{Response, problem};
use tokio::time::{Instant, timeout};

use self::{
    call::{BodyBudget, Call},
    cors::Cors,
    page::Page,
    routes::{Access, Guarded, Open, Route},
    tally::Tally,
};
use crate::{Config, ConfigError, Parts, auth::Identity, upstream::PATIENCE, ws};

pub struct Http {
    /// A table for each method, since `/bids/batch` is a route to POST but a user's id to GET.
    tables: [(Method, matchit::Router<Endpoint>); 2],
    unrouted: Tally,
    cors: Cors,
    page: Page,
    openapi: Bytes,
    bodies: BodyBudget,
}

struct Endpoint {
    route: &'static Route,
    tally: Tally,
}

/// The path's parameters, in order and still percent-encoded. No route has more than two.
type Parameters<'a> = [&'a str; 2];

impl Http {
    pub fn new(config: &Config) -> Result<Self, ConfigError> {
        if config.demo.is_some() && config.auth.secret.is_none() {
            return Err(ConfigError("a demo needs a JWT secret for its guests' tokens".to_owned()));
        }
        let routes = || routes::all(config.demo.is_some());
        let tables = [Method::GET, Method::POST].map(|method| {
            let mut table = matchit::Router::new();
            for route in routes().filter(|route| route.method == method) {
                table.insert(route.path, Endpoint { route, tally: Tally::new(route.path) }).expect("distinct routes");
            }
            (method, table)
        });
        Ok(Self {
            tables,
            unrouted: Tally::new("none"),
            cors: Cors::new(&config.allow_origins)?,
            page: Page::new(),
            openapi: openapi::document(routes()).to_string().into(),
            bodies: BodyBudget::new(),
        })
    }

    fn find<'a>(&'a self, method: &Method, path: &'a str) -> Option<(&'a Endpoint, Parameters<'a>)> {
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let found = self.tables.iter().find(|(known, _)| known == method)?.1.at(path).ok()?;
        let mut values = found.params.iter().map(|(_, value)| value);
        Some((found.value, std::array::from_fn(|_| values.next().unwrap_or_default())))
    }

    fn answer_unrouted(&self, method: &Method, path: &str) -> Response {
        let allowed = match [Method::GET, Method::POST].map(|method| self.find(&method, path).is_some()) {
            [false, false] => return problem(Code::NotFound.into()),
            [true, false] => "GET, HEAD, OPTIONS",
            [false, true] => "POST, OPTIONS",
            [true, true] => "GET, HEAD, POST, OPTIONS",
        };
        let mut response = match *method {
            Method::OPTIONS => reply::empty(StatusCode::NO_CONTENT),
            _ => problem(Code::MethodNotAllowed.into()),
        };
        response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
        response
    }
}

/// If the request opens a WebSocket, `admission` is set.
pub async fn respond(parts: &Parts, mut request: Request<Incoming>, admission: &OnceLock<ws::Admission>) -> Response {
    let (http, started) = (&parts.http, Instant::now());
    let (method, uri, origin) = (request.method().clone(), request.uri().clone(), http.cors.allow(request.headers()));
    let path = uri.path().strip_suffix('/').filter(|path| !path.is_empty()).unwrap_or(uri.path());
    let (tally, mut response) = match http.find(&method, path) {
        Some((endpoint, parameters)) => {
            let answer = match endpoint.route.access {
                Access::Open(handler) => open(parts, handler, &mut request, parameters, admission).await,
                Access::Token(role, handler) => {
                    let answer = guarded(parts, role, handler, request, parameters, started).await;
                    answer.map(|body| reply::json_bytes(endpoint.route.status, body))
                }
            };
            (&endpoint.tally, answer.unwrap_or_else(problem))
        }
        None => (&http.unrouted, http.answer_unrouted(&method, path)),
    };
    http.cors.dress(&method, origin, response.headers_mut());
    tally.count(response.status(), started);
    response
}

async fn open(
    parts: &Parts,
    handler: Open,
    request: &mut Request<Incoming>,
    [asset, _]: Parameters<'_>,
    admission: &OnceLock<ws::Admission>,
) -> Result<Response, ApiError> {
    match handler {
        Open::Readiness if !parts.is_ready() => {
            Err(Code::Unavailable.because("A shard has no owner, or this router is stopping"))
        }
        Open::Health | Open::Readiness => Ok(reply::ok(&answer::Health { status: "ok".to_owned() })),
        Open::Specification => Ok(reply::json_bytes(StatusCode::OK, parts.http.openapi.clone())),
        Open::Page => parts.http.page.serve(asset, request.headers()),
        Open::Demo => Ok(reply::ok(&answer::DemoNotice { demo: true })),
        Open::Guest => Ok(reply::ok(&users::guest(parts).await?)),
        Open::Socket => {
            let response = match ws::accept(request) {
                Ok(response) => response,
                Err(error) => {
                    // RFC 6455 has a refused handshake say which version would do.
                    let mut refusal = problem(error);
                    refusal.headers_mut().insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"));
                    return Ok(refusal);
                }
            };
            let identity = match call::query_value(request.uri(), "token") {
                Some(token) => parts.auth.identify(&token).await,
                None => identify(parts, request.headers()).await,
            };
            admission.get_or_init(|| ws::admit(parts, identity));
            Ok(response)
        }
    }
}

async fn guarded(
    parts: &Parts,
    role: outcry_api::Role,
    handler: Guarded,
    request: Request<Incoming>,
    parameters: Parameters<'_>,
    started: Instant,
) -> Result<Bytes, ApiError> {
    let (head, body) = request.into_parts();
    let identity = identify(parts, &head.headers).await?;
    if identity.is_bidder() {
        parts.rate.admit(&identity.user, started)?;
    }
    identity.require(role)?;
    let (body, _room) = parts.http.bodies.read(body, identity.is_bidder(), parts.config.request_timeout).await?;
    let answer = handler(Call { parts, identity: &identity, head: &head, parameters, body: &body });
    if head.method == Method::POST {
        return answer.await;
    }
    // A read may ask several shards in turn, each of which may take as long as the whole may.
    timeout(PATIENCE, answer).await.unwrap_or(Err(Code::Unavailable.into()))
}

async fn identify(parts: &Parts, headers: &hyper::HeaderMap) -> Result<Arc<Identity>, ApiError> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    match credentials {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => parts.auth.identify(token.trim()).await,
        _ => Err(Code::Unauthorized.because("A token is required, as Authorization: Bearer <JWT>")),
    }
}
