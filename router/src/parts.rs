//! What every connection shares.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use crate::{auth::Auth, config::Config, feed::Feed, meters::Meters, rate::Budgets, upstream::Upstream};

pub struct Parts {
    pub config: Config,
    pub auth: Auth,
    pub budgets: Budgets,
    pub upstream: Arc<Upstream>,
    pub feed: Arc<Feed>,
    pub meters: Arc<Meters>,
    pub is_draining: AtomicBool,
}

impl Parts {
    pub fn is_ready(&self) -> bool {
        self.upstream.is_attached() && !self.is_draining.load(Ordering::Relaxed)
    }
}
