//! The router: checks tokens, batches requests by shard, and writes the feed to sockets. It stores nothing.
//!
//! `server` accepts connections and hands them to `http`, which hands some on to `ws`. Both reach the shards through
//! `upstream`. What shards publish comes back through `feed`. `rate` bounds what one bidder may ask, and `slots` what
//! all connections may hold.

mod auth;
mod caller;
mod clock;
mod config;
mod feed;
mod hang_up;
mod http;
mod mailbox;
mod meters;
mod output;
mod parts;
mod rate;
mod server;
mod slots;
mod tasks;
pub mod upstream;
mod ws;

use std::sync::{Arc, atomic::AtomicBool};

pub use config::{AuthConfig, Config, ConfigError, Demo};
pub use mailbox::Mailbox;
pub use meters::Meters;
use outcry_link::{Directory, Transport};
pub use tasks::Tasks;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{auth::Auth, feed::Feed, http::Http, parts::Parts, rate::Budgets, upstream::Upstream};

/// Cheap to clone. Its background tasks end with the last clone.
#[derive(Clone)]
pub struct Router {
    parts: Arc<Parts>,
    http: Arc<Http>,
    _tasks: Arc<DropGuard>,
}

impl Router {
    /// Starts attaching to the shards, and returns without waiting for them: see [`Self::is_ready`].
    pub async fn start(
        config: Config,
        transport: Arc<dyn Transport>,
        directory: Arc<dyn Directory>,
    ) -> Result<Self, ConfigError> {
        let tasks = Tasks::default();
        let guard = Arc::new(tasks.guard());
        tasks.spawn(clock::watch());
        let auth = Auth::start(&config.auth, &tasks).await?;
        let meters = Arc::new(Meters::register());
        let upstream = Upstream::new(meters.clone());
        let feed = Feed::start(upstream.clone(), &tasks);
        upstream.start(transport, directory, feed.clone(), &tasks);
        let budgets = Budgets::new(config.bidder_rate);
        let parts =
            Arc::new(Parts { config, auth, budgets, upstream, feed, meters, is_draining: AtomicBool::new(false) });
        Ok(Self { http: Arc::new(Http::new(&parts)?), parts, _tasks: guard })
    }

    /// Whether every shard is attached, and the router is not stopping.
    pub fn is_ready(&self) -> bool {
        self.parts.is_ready()
    }

    /// Serves until `stop`. Then it answers the requests and bids that it has read, closes every socket, and returns.
    pub async fn serve(&self, listener: TcpListener, stop: CancellationToken) {
        server::serve(&self.parts, &self.http, listener, stop).await;
        self.parts.upstream.detach().await;
    }
}
