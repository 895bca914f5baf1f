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

use std::sync::Arc;

use bytes::Bytes;
use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    header::{ALLOW, HeaderValue, SEC_WEBSOCKET_VERSION},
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
use crate::{auth, config::ConfigError, parts::Parts, upstream::PATIENCE, ws};

pub struct Http {
    parts: Arc<Parts>,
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
    pub fn new(parts: &Arc<Parts>) -> Result<Self, ConfigError> {
        let config = &parts.config;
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
            parts: parts.clone(),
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

impl Http {
    /// The answer, and the socket if it opens one.
    pub async fn respond(&self, mut request: Request<Incoming>) -> (Response, Option<ws::Admission>) {
        let (http, started, mut admission) = (self, Instant::now(), None);
        let (method, uri, origin) =
            (request.method().clone(), request.uri().clone(), http.cors.allow(request.headers()));
        let path = uri.path().strip_suffix('/').filter(|path| !path.is_empty()).unwrap_or(uri.path());
        let (tally, mut response) = match http.find(&method, path) {
            Some((endpoint, parameters)) => {
                let answer = match endpoint.route.access {
                    Access::Open(handler) => open(http, handler, &mut request, parameters, &mut admission).await,
                    Access::Token(role, handler) => {
                        let answer = guarded(http, role, handler, request, parameters, started).await;
                        answer.map(|body| reply::json_bytes(endpoint.route.status, body))
                    }
                };
                (&endpoint.tally, answer.unwrap_or_else(problem))
            }
            None => (&http.unrouted, http.answer_unrouted(&method, path)),
        };
        http.cors.dress(&method, origin, response.headers_mut());
        tally.count(response.status(), started);
        (response, admission)
    }
}

async fn open(
    http: &Http,
    handler: Open,
    request: &mut Request<Incoming>,
    [asset, _]: Parameters<'_>,
    admission: &mut Option<ws::Admission>,
) -> Result<Response, ApiError> {
    let parts = &*http.parts;
    match handler {
        Open::Readiness if !parts.is_ready() => {
            Err(Code::Unavailable.because("A shard has no owner, or this router is stopping"))
        }
        Open::Health | Open::Readiness => Ok(reply::ok(&answer::Health { status: "ok".to_owned() })),
        Open::Specification => Ok(reply::json_bytes(StatusCode::OK, http.openapi.clone())),
        Open::Page => http.page.serve(asset, request.headers()),
        Open::Demo => Ok(reply::ok(&answer::DemoNotice { demo: true })),
        Open::Guest => Ok(reply::ok(&users::guest(parts).await?)),
        Open::Socket => match ws::accept(parts, request).await {
            Ok((response, admitted)) => {
                *admission = Some(admitted);
                Ok(response.map(|()| Default::default()))
            }
            Err(error) => {
                // RFC 6455 has a refused handshake say which version would do.
                let mut refusal = problem(error);
                refusal.headers_mut().insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static("13"));
                Ok(refusal)
            }
        },
    }
}

async fn guarded(
    http: &Http,
    role: outcry_api::Role,
    handler: Guarded,
    request: Request<Incoming>,
    parameters: Parameters<'_>,
    started: Instant,
) -> Result<Bytes, ApiError> {
    let (head, body) = request.into_parts();
    let parts = &*http.parts;
    let identity = parts.auth.identify(auth::bearer(&head.headers)?).await?;
    if identity.is_bidder() {
        parts.rate.admit(&identity.user, started)?;
    }
    identity.require(role)?;
    let (body, _room) = http.bodies.read(body, identity.is_bidder(), parts.config.request_timeout).await?;
    let answer = handler(Call { parts, identity: &identity, head: &head, parameters, body: &body });
    if head.method == Method::POST {
        return answer.await;
    }
    // A read may ask several shards in turn, each of which may take as long as the whole may.
    timeout(PATIENCE, answer).await.unwrap_or(Err(Code::Unavailable.into()))
}
