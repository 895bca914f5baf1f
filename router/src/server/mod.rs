//! Accepts connections, up to a cap, and runs each as HTTP and then perhaps as a WebSocket.

mod connection;
mod watchdog;

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use outcry_api::Code;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::connection::Upgraded;
use crate::{
    hang_up::{LINGER, linger},
    http::{self, Http},
    parts::Parts,
    slots::{Slot, Slots},
    upstream::PATIENCE,
    ws,
};

/// Connections over the cap that are being told so. Any more are closed without a word.
const REFUSALS: usize = 256;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);
/// The head of a request that is to be refused is read only this far.
const REFUSAL_BUFFER_BYTES: usize = 32 << 10;
/// Accepting fails mostly for lack of file descriptors, which trying again at once does not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// By then every request in flight at the stop has had its answer.
const DRAIN_TIMEOUT: Duration = PATIENCE.saturating_add(LINGER);

pub async fn serve(parts: &Arc<Parts>, http: &Arc<Http>, listener: TcpListener, stop: CancellationToken) {
    grow_descriptor_table(&listener, parts.config.max_connections);
    let slots = Slots::new(parts.config.max_connections, parts.meters.clone());
    let refusals = Arc::new(Semaphore::new(REFUSALS));
    let (connections, drain) = (TaskTracker::new(), CancellationToken::new());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        if let Some(slot) = slots.take().await {
            // A token of its own, since every poll of a token takes its lock.
            connections.spawn(run(parts.clone(), http.clone(), stream, slot, drain.child_token(), connections.clone()));
        } else {
            parts.meters.connections_refused.increment(1);
            if let Ok(permit) = refusals.clone().try_acquire_owned() {
                tokio::spawn(timeout(REFUSAL_TIMEOUT, refuse(stream, permit)));
            }
        }
    }
    parts.is_draining.store(true, Ordering::SeqCst);
    drain.cancel();
    drop(listener);
    connections.close();
    if timeout(DRAIN_TIMEOUT, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with connections that did not take their answers");
    }
}

/// Linux doubles the table as it fills, and each time holds up the accepting thread for tens of milliseconds. Asking for
/// the highest descriptor has that done once, before the crowd comes.
fn grow_descriptor_table(listener: &TcpListener, connections: usize) {
    drop(rustix::io::fcntl_dupfd_cloexec(listener, connections.try_into().unwrap_or(i32::MAX)));
}

async fn run(
    parts: Arc<Parts>,
    http: Arc<Http>,
    stream: TcpStream,
    mut slot: Slot,
    stop: CancellationToken,
    tasks: TaskTracker,
) -> Option<()> {
    // Writes are already gathered; waiting to gather more would only delay answers.
    let _ = stream.set_nodelay(true);
    // Until its first byte, a connection gets no buffers, nor room for the state of a request.
    let first_byte = stop.run_until_cancelled(timeout(parts.config.idle_timeout, stream.readable()));
    slot.while_idle(0, first_byte).await??.ok()?.ok()?;
    slot.unlist();
    let Upgraded { stream, early_input, admission } =
        Box::pin(connection::run(&parts, &http, stream, &mut slot, &stop)).await?;
    // A task of its own, so that all of a socket's state lies in one piece.
    tasks.spawn(async move { ws::run(&parts, stream, slot, early_input, admission, &stop).await });
    Some(())
}

async fn refuse(mut stream: TcpStream, _permit: OwnedSemaphorePermit) {
    let service = service_fn(async |_| {
        Ok::<_, Infallible>(http::problem(Code::Unavailable.because("Too many connections; try again shortly")))
    });
    let mut builder = http1::Builder::new();
    builder.keep_alive(false).max_buf_size(REFUSAL_BUFFER_BYTES);
    let _ = builder.serve_connection(TokioIo::new(&mut stream), service).await;
    linger(stream).await;
}
