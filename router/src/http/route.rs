//! Holds each request to its route's declaration: the `#[utoipa::path]` on the handler, which is also what the OpenAPI
//! document says. A route's role is its `security`, and its query parameters are its `params`.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{body::Body, extract::Request, routing::Route as Handler};
use outcry_api::{ApiError, Code, Role, limits::WAIT_SECONDS};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tower::{ServiceExt, layer::layer_fn, service_fn};
use utoipa_axum::router::{UtoipaMethodRouter, UtoipaMethodRouterExt};

use super::{
    body::Bodies,
    call::Admitted,
    meter::RouteMeter,
    parameter::{self, UserId, Wait},
    reply::{Response, problem},
};
use crate::{auth, caller::Caller, parts::Parts, rate::RequestKind, upstream::PATIENCE};

/// A handler with its declaration, as `routes!` gives it.
pub type Route = UtoipaMethodRouter<Arc<Parts>>;

pub struct Guard {
    pub parts: Arc<Parts>,
    bodies: Arc<Bodies>,
    /// The least that may call. `None` if the route takes no token.
    role: Option<Role>,
    query_names: Vec<String>,
    /// How long a read may take.
    patience: Duration,
    meter: RouteMeter,
}

/// Puts the one layer around a handler that a request passes through.
pub fn guard(route: Route, parts: &Arc<Parts>, bodies: &Arc<Bodies>) -> Route {
    let guard = Arc::new(Guard::new(&route, parts, bodies));
    let layer = layer_fn(move |handler: Handler| {
        let guard = guard.clone();
        service_fn(move |request| {
            let (guard, handler) = (guard.clone(), handler.clone());
            let run = |mut request: Request, admitted| async move {
                if let Some(admitted) = admitted {
                    request.extensions_mut().insert::<Admitted>(admitted);
                }
                handler.oneshot(request).await.unwrap_or_else(|never| match never {})
            };
            async move { Ok::<_, Infallible>(guard.serve(&Caller::of(&request), request, run).await) }
        })
    });
    route.map(|methods| methods.route_layer(layer))
}

pub fn role(operation: &Value) -> Option<Role> {
    operation["security"][0]["token"][0].as_str().map(|name| name.parse().expect("a role's name"))
}

impl Guard {
    pub fn new(route: &Route, parts: &Arc<Parts>, bodies: &Arc<Bodies>) -> Self {
        let (path, item) = route.1.paths.iter().next().expect("a declared path");
        let operation = json!(item.get.as_ref().or(item.post.as_ref()).or(item.patch.as_ref()));
        let in_query = operation["parameters"].as_array().into_iter().flatten().filter(|it| it["in"] == "query");
        let query_names =
            in_query.filter_map(|it| it["name"].as_str()).chain(path.contains("{userId}").then_some(UserId::NAME));
        let query_names: Vec<_> = query_names.map(str::to_owned).collect();
        let wait_seconds = if query_names.iter().any(|name| name == Wait::NAME) { WAIT_SECONDS } else { 0 };
        Self {
            parts: parts.clone(),
            bodies: bodies.clone(),
            role: role(&operation),
            query_names,
            patience: PATIENCE + Duration::from_secs(wait_seconds),
            meter: RouteMeter::new(path),
        }
    }

    /// `handler` is told whom the guard has admitted, unless the route takes no token.
    pub async fn serve<F: Future<Output = Response>>(
        &self,
        caller: &Caller,
        request: Request,
        handler: impl FnOnce(Request, Option<Admitted>) -> F,
    ) -> Response {
        let started = Instant::now();
        let response = self.check_and_run(caller, request, handler, started).await.unwrap_or_else(problem);
        self.meter.count(response.status(), started);
        response
    }

    async fn check_and_run<F: Future<Output = Response>>(
        &self,
        caller: &Caller,
        mut request: Request,
        handler: impl FnOnce(Request, Option<Admitted>) -> F,
        now: Instant,
    ) -> Result<Response, ApiError> {
        let Some(role) = self.role else {
            parameter::check_names(request.uri(), &self.query_names)?;
            return Ok(handler(request, None).await);
        };
        let identity = self.parts.auth.identify(auth::bearer(request.headers())?).await?;
        let is_read = request.method().is_safe();
        if let Some(budget) = caller.identify(&identity, &self.parts.budgets) {
            budget.admit(if is_read { RequestKind::Read } else { RequestKind::Bid }, now)?;
        }
        identity.require(role)?;
        if !is_read {
            identity.require_writer()?;
        }
        parameter::check_names(request.uri(), &self.query_names)?;
        let body = std::mem::replace(request.body_mut(), Body::empty());
        let (body, _room) = self.bodies.read(request.headers(), body, identity.is_bidder()).await?;

        let answer = handler(request, Some(Admitted { identity, body }));
        // A read may ask several shards in turn, each of which may take as long as the whole may.
        Ok(if is_read { timeout(self.patience, answer).await.map_err(|_| Code::Unavailable)? } else { answer.await })
    }
}
