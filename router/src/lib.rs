//! The router: checks tokens, batches requests by shard, and writes the feed to sockets. It stores nothing.
//!
//! `server` accepts connections and hands them to `http`, which hands some on to `ws`. Both reach the shards through
//! `upstream`. What shards publish comes back through `feed`.

mod auth;
mod config;
mod feed;
mod http;
mod mailbox;
mod meters;
mod rate;
mod server;
mod upstream;
mod ws;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

pub use config::{AuthConfig, Config, ConfigError, Demo};
use outcry_link::{Directory, Transport};
use outcry_types::Millis;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{auth::Auth, feed::Feed, http::Http, meters::Meters, rate::RateLimit, upstream::Upstream};

/// Cheap to clone. Its background tasks end with the last clone.
#[derive(Clone)]
pub struct Router {
    parts: Arc<Parts>,
    _tasks: Arc<DropGuard>,
}

/// What every connection shares.
struct Parts {
    config: Config,
    auth: Auth,
    rate: RateLimit,
    http: Http,
    upstream: Arc<Upstream>,
    feed: Arc<Feed>,
    meters: Arc<Meters>,
    is_draining: AtomicBool,
}

/// Starts tasks that run for as long as the router does.
#[derive(Clone, Default)]
struct Tasks(CancellationToken);

impl Router {
    /// Starts attaching to the shards, and returns without waiting for them: see [`Self::is_ready`].
    pub async fn start(
        config: Config,
        transport: Arc<dyn Transport>,
        directory: Arc<dyn Directory>,
    ) -> Result<Self, ConfigError> {
        let tasks = Tasks::default();
        let guard = Arc::new(tasks.0.clone().drop_guard());
        let (auth, http) = (Auth::start(&config.auth, &tasks).await?, Http::new(&config)?);
        let meters = Arc::new(Meters::register());
        let upstream = Upstream::new(meters.clone());
        let feed = Feed::start(upstream.clone(), &tasks);
        upstream.start(transport, directory, feed.clone(), &tasks);
        let rate = RateLimit::new(config.bidder_rate);
        let parts = Parts { config, auth, rate, http, upstream, feed, meters, is_draining: AtomicBool::new(false) };
        Ok(Self { parts: Arc::new(parts), _tasks: guard })
    }

    /// Whether every shard is attached, and the router is not stopping.
    pub fn is_ready(&self) -> bool {
        self.parts.is_ready()
    }

    /// Serves until `stop`. Then it answers the requests and bids that it has read, closes every socket, and returns.
    pub async fn serve(&self, listener: TcpListener, stop: CancellationToken) {
        server::serve(&self.parts, listener, stop).await;
    }
}

impl Parts {
    fn is_ready(&self) -> bool {
        self.upstream.is_attached() && !self.is_draining.load(Ordering::Relaxed)
    }
}

impl Tasks {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.child_token().run_until_cancelled_owned(task));
    }
}

fn unix_ms() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as Millis
}
