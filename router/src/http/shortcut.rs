//! Takes a single bid to its route's guard and handler without axum, whose boxes and extensions add much to so small
//! a request. Any address but the plain one goes the long way, to the same answer.

use std::sync::Arc;

use axum::{extract::Request, response::IntoResponse};
use hyper::{Method, header::ORIGIN};
use outcry_types::AuctionId;

use super::{bids, body::Bodies, call::Call, reply::Response, route::Guard};
use crate::{caller::Caller, parts::Parts};

pub struct Shortcut(Guard);

impl Shortcut {
    pub fn new(parts: &Arc<Parts>, bodies: &Arc<Bodies>) -> Self {
        Self(Guard::new(&bids::single_bid_route(), parts, bodies))
    }

    /// The auction, if this is a single bid that needs no CORS.
    pub fn auction<B>(request: &Request<B>) -> Option<AuctionId> {
        let id = request.uri().path().strip_prefix("/auctions/")?.strip_suffix("/bids")?;
        (request.method() == Method::POST && !request.headers().contains_key(ORIGIN)).then(|| id.parse().ok())?
    }

    pub async fn place(&self, caller: &Caller, auction: AuctionId, request: Request) -> Response {
        let place = |request: Request, admitted| async move {
            match Call::new(&self.0.parts, request.into_parts().0, admitted) {
                Ok(call) => bids::place(&call, Ok(auction)).await.into_response(),
                Err(rejection) => rejection.into_response(),
            }
        };
        self.0.serve(caller, request, place).await
    }
}
