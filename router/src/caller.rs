//! Who pays for an HTTP request. The server measures what a request cost, but only its route knows whose it is.

use std::sync::Arc;

use hyper::Request;
use parking_lot::{Mutex, MutexGuard};

use crate::{
    auth::Identity,
    rate::{Budget, Budgets},
};

/// One for each connection. It is learnt anew for each request, since a proxy sends many users' over one connection.
#[derive(Clone, Default)]
pub struct Caller(Arc<Mutex<Payer>>);

#[derive(Default)]
pub enum Payer {
    #[default]
    Anonymous,
    Bidder(Arc<Budget>),
    Service,
}

impl Caller {
    /// Whoever pays for a request that went through axum.
    pub fn of<B>(request: &Request<B>) -> Self {
        request.extensions().get().cloned().unwrap_or_default()
    }

    /// Notes whose request this is. Returns their budget, if they are a bidder.
    pub fn identify(&self, identity: &Identity, budgets: &Budgets) -> Option<Arc<Budget>> {
        let budget = identity.is_bidder().then(|| budgets.of(&identity.user));
        *self.payer() = budget.clone().map_or(Payer::Service, Payer::Bidder);
        budget
    }

    pub fn payer(&self) -> MutexGuard<'_, Payer> {
        self.0.lock()
    }
}
