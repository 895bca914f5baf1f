//! An HTTP request's way: CORS, then its route, that route's guard, and its handler.
//!
//! To add a route, write a handler with its `#[utoipa::path]`, and name it in the `routes` at the top of its file.

mod auctions;
mod bids;
mod body;
mod books;
mod call;
mod controls;
mod cors;
mod download;
mod lasting;
mod meter;
mod openapi;
mod page;
mod paging;
mod parameter;
mod public;
mod reply;
mod route;
mod service;
mod shortcut;
#[cfg(test)]
mod tests;
mod users;

use std::sync::Arc;

use axum::{
    BoxError, Router,
    body::{Body, HttpBody},
    response::IntoResponse,
};
use bytes::Bytes;
use hyper::{
    Method, Request, StatusCode, Uri,
    header::{ALLOW, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, ORIGIN},
};
use outcry_api::Code;
pub use reply::{Response, problem};
use tokio::time::Instant;
use tower::{Layer, ServiceExt};
use tower_http::cors::Cors;
use utoipa_axum::router::OpenApiRouter;

use self::{body::Bodies, meter::RouteMeter, route::Route, service::Opened, shortcut::Shortcut};
use crate::{caller::Caller, config::ConfigError, parts::Parts, ws};

pub struct Http {
    router: Router,
    /// The same router. Only a request with an `Origin` pays for this.
    with_cors: Cors<Router>,
    /// And for the routes that are open to all origins.
    with_open_cors: Cors<Router>,
    shortcut: Shortcut,
    unrouted: RouteMeter,
}

impl Http {
    pub fn new(parts: &Arc<Parts>) -> Result<Self, ConfigError> {
        let config = &parts.config;
        if config.demo.is_some() && config.auth.secret.is_none() {
            return Err(ConfigError("a demo needs a JWT secret for its guests' tokens".to_owned()));
        }
        let bodies = Arc::new(Bodies::new(config.request_timeout));
        let add = |router: OpenApiRouter<_>, route: Route| router.routes(route::guard(route, parts, &bodies));
        let demo = config.demo.map(|_| users::demo_routes()).unwrap_or_default();
        let api = [
            auctions::routes(),
            bids::routes(),
            controls::routes(),
            users::routes(),
            books::routes(),
            public::routes(&parts.upstream),
            service::probes(),
            demo,
        ];
        let api = api.into_iter().flatten().fold(OpenApiRouter::default(), add);
        // The document leaves out what no generated client would call.
        let others = [service::routes(&openapi::document(api.get_openapi())), page::routes(config)?];
        let router = Router::from(others.into_iter().flatten().fold(api, add)).with_state(parts.clone());
        let with_cors = cors::layer(&config.allow_origins)?.layer(router.clone());
        let with_open_cors = cors::open_layer().layer(router.clone());
        let shortcut = Shortcut::new(parts, &bodies);
        Ok(Self { router, with_cors, with_open_cors, shortcut, unrouted: RouteMeter::new("none") })
    }

    /// The answer, and the socket if it opens one.
    pub async fn respond<B>(&self, caller: &Caller, request: Request<B>) -> (Response, Option<ws::Admission>)
    where
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let request = request.map(Body::new);
        match Shortcut::auction(&request) {
            Some(auction) => (self.shortcut.place(caller, auction, request).await, None),
            // Boxed, since its state is large, and would otherwise be copied for every single bid.
            None => Box::pin(self.route(caller, request)).await,
        }
    }

    async fn route(&self, caller: &Caller, mut request: Request<Body>) -> (Response, Option<ws::Admission>) {
        request.extensions_mut().insert(caller.clone());
        if let Some(uri) = as_routed(request.method(), request.uri()) {
            *request.uri_mut() = uri;
        }
        let is_options = request.method() == Method::OPTIONS;
        let Ok(mut response) = if request.uri().path().starts_with(public::PREFIX) {
            self.with_open_cors.clone().oneshot(request).await
        } else if request.headers().contains_key(ORIGIN) {
            self.with_cors.clone().oneshot(request).await
        } else {
            self.router.clone().oneshot(request).await
        };
        if is_options || response.status().is_client_error() && !response.headers().contains_key(CONTENT_TYPE) {
            response = explain_unrouted(response, is_options);
            self.unrouted.count(response.status(), Instant::now());
        }
        let admission = response.extensions_mut().remove::<Opened>().and_then(Opened::take);
        (response, admission)
    }
}

/// The address by which a request is routed, if that is not the one that it came with.
fn as_routed(method: &Method, uri: &Uri) -> Option<Uri> {
    let (start, last) = uri.path().rsplit_once('/').filter(|(start, _)| !start.is_empty())?;
    let follows_bids = |start: &str| start.starts_with("/auctions/") && start.ends_with("/bids");
    let is_read = method == Method::GET || method == Method::HEAD;
    let path = match last {
        // `/bids/batch` is a route to POST, but to GET it names a user.
        "batch" if is_read && follows_bids(start) => format!("{start}/%62atch"),
        // A final slash is dropped, unless it could be the end of a user's id that a proxy has decoded.
        "" if !(is_read && follows_bids(start.rsplit_once('/')?.0)) => start.to_owned(),
        _ => return None,
    };
    format!("{path}?{}", uri.query().unwrap_or_default()).parse().ok()
}

/// Fills in the bare answers that axum and CORS give when no handler runs.
fn explain_unrouted(bare: Response, is_options: bool) -> Response {
    let (mut head, _) = bare.into_parts();
    let mut response = match head.status {
        StatusCode::NOT_FOUND => problem(Code::NotFound.into()),
        _ if is_options => StatusCode::NO_CONTENT.into_response(),
        _ => problem(Code::MethodNotAllowed.into()),
    };
    head.headers.remove(CONTENT_LENGTH);
    if let Some(methods) = head.headers.get_mut(ALLOW) {
        let listed = format!("{}, OPTIONS", methods.to_str().unwrap_or_default().replace(',', ", "));
        *methods = HeaderValue::try_from(listed).expect("names of methods");
    }
    response.headers_mut().extend(head.headers);
    response
}
