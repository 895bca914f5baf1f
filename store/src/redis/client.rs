//! Calls to Redis: each bounded in time and measured, on a connection that is replaced when it fails.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use metrics::{Counter, Histogram};
use outcry_link::Unreachable;
use redis::{Cmd, FromRedisValue};
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::{
    RedisConfig,
    dial::{Connection, Dialer},
};
use crate::spawner::Spawner;

/// Well inside a lease, so that a node gets another try before its leases run out.
const CALL_TIMEOUT: Duration = Duration::from_secs(1);
/// Spares a Redis that is struggling, and still finds one that is back within a heartbeat.
const REDIAL_PAUSE: Duration = Duration::from_millis(200);

pub struct Client {
    servers: String,
    connection: watch::Receiver<Connection>,
    failed: Arc<Notify>,
    spawner: Spawner,
    _redialer: AbortOnDropHandle<()>,
}

/// The metrics of one kind of call.
pub struct Operation {
    duration: Histogram,
    errors: Counter,
}

impl Operation {
    pub fn new(name: &'static str) -> Self {
        Self {
            duration: metrics::histogram!("outcry_redis_duration_seconds", "operation" => name),
            errors: metrics::counter!("outcry_redis_errors_total", "operation" => name),
        }
    }
}

impl Client {
    pub async fn connect(config: &RedisConfig) -> Result<Self, Unreachable> {
        let dialer = Dialer::new(config).map_err(Unreachable)?;
        let (current, connection) = watch::channel(dialer.first().await.map_err(Unreachable)?);
        let (servers, failed) = (dialer.servers(), Arc::new(Notify::new()));
        let redialer = AbortOnDropHandle::new(tokio::spawn(redial(dialer, current, failed.clone())));
        Ok(Self { servers, connection, failed, spawner: Spawner::current(), _redialer: redialer })
    }

    pub async fn call<T>(&self, operation: &Operation, command: Cmd) -> Result<T, Unreachable>
    where
        T: FromRedisValue + Send + 'static,
    {
        let (started, connection) = (Instant::now(), self.connection.borrow().clone());
        let call = async move { tokio::time::timeout(CALL_TIMEOUT, connection.query(&command)).await };
        let outcome = self.spawner.run(call).await;
        operation.duration.record(started.elapsed());
        let cause = match outcome {
            Some(Ok(Ok(value))) => return Ok(value),
            Some(Ok(Err(error))) => error.to_string(),
            Some(Err(_)) => format!("no answer in {CALL_TIMEOUT:?}"),
            None => "the client has stopped".into(),
        };
        operation.errors.increment(1);
        self.failed.notify_one();
        Err(Unreachable(format!("{}: {cause}", self.servers)))
    }
}

/// A new connection learns the cluster's layout afresh, also when a master went silent without closing its sockets.
/// The old one stays until then: it may know of members that are alive when all those in the configuration are dead.
async fn redial(dialer: Dialer, current: watch::Sender<Connection>, failed: Arc<Notify>) {
    let clustered = matches!(*current.borrow(), Connection::Cluster(_));
    loop {
        failed.notified().await;
        match dialer.dial(clustered).await {
            Ok(connection) => drop(current.send_replace(connection)),
            Err(_) if clustered => {}
            // A single Redis's connection never mends itself, so there is no need to wait for the next failure.
            Err(_) => failed.notify_one(),
        }
        tokio::time::sleep(REDIAL_PAUSE).await;
    }
}
