//! Accepts connections, up to a cap, and runs each until it ends, falls silent or becomes a WebSocket.

mod watchdog;

use std::{
    convert::Infallible,
    pin::pin,
    sync::{Arc, OnceLock, atomic::Ordering},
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

use self::watchdog::{Phase, Watchdog};
use crate::{
    hang_up::{LINGER, hang_up},
    http::{self, Http},
    meters::Counted,
    parts::Parts,
    upstream::PATIENCE,
    ws,
};

/// Connections over the cap that are being told so. Any more are closed without a word.
const REFUSALS: usize = 256;
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(2);
/// Accepting fails mostly for lack of file descriptors, which trying again at once does not cure.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Bounds a request's head, and what hyper reads at once.
const HTTP_BUFFER_BYTES: usize = 128 << 10;
/// By then every request in flight at the stop has had its answer.
const DRAIN_TIMEOUT: Duration = PATIENCE.saturating_add(LINGER);

/// A connection's place under the cap.
struct Seat {
    _permit: OwnedSemaphorePermit,
    _counted: Counted,
}

pub async fn serve(parts: &Arc<Parts>, http: &Arc<Http>, listener: TcpListener, stop: CancellationToken) {
    let seats = Arc::new(Semaphore::new(parts.config.max_connections.min(Semaphore::MAX_PERMITS)));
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
        if let Ok(permit) = seats.clone().try_acquire_owned() {
            let seat = Seat { _permit: permit, _counted: Counted::new(&parts.meters.connections) };
            // A token of its own, since every poll of a token takes its lock.
            connections.spawn(converse(
                parts.clone(),
                http.clone(),
                stream,
                seat,
                drain.child_token(),
                connections.clone(),
            ));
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

async fn converse(
    parts: Arc<Parts>,
    http: Arc<Http>,
    mut stream: TcpStream,
    seat: Seat,
    stop: CancellationToken,
    tasks: TaskTracker,
) {
    // Writes are already gathered; waiting to gather more would only delay answers.
    let _ = stream.set_nodelay(true);
    let (watchdog, admission) = (Watchdog::new(&parts.config), OnceLock::new());
    let service = service_fn(|request| async {
        watchdog.enter(Phase::Answering);
        let (response, admitted) = http.respond(request).await;
        if let Some(admitted) = admitted {
            admission.get_or_init(|| admitted);
        }
        watchdog.enter(Phase::Idle);
        Ok::<_, Infallible>(response)
    });
    let io = TokioIo::new(watchdog.watch(&mut stream));
    let mut connection =
        http1::Builder::new().max_buf_size(HTTP_BUFFER_BYTES).half_close(true).serve_connection(io, service);

    let (mut stopped, mut expired) = (pin!(stop.cancelled()), pin!(watchdog.expired()));
    let mut is_stopping = false;
    loop {
        tokio::select! {
            biased;
            _ = &mut connection => break,
            () = &mut expired => return,
            () = &mut stopped, if !is_stopping => {
                is_stopping = true;
                std::pin::Pin::new(&mut connection).graceful_shutdown();
            }
        }
    }

    let early_input = connection.into_parts().read_buf.to_vec();
    match admission.into_inner() {
        // A task of its own, so that a socket does not keep the memory of an HTTP connection.
        Some(admission) => {
            let (parts, stop) = (parts.clone(), stop.clone());
            tasks.spawn(async move {
                ws::run(&parts, stream, early_input, admission, &stop).await;
                drop(seat);
            });
        }
        None if watchdog.has_idled() => {}
        None => hang_up(stream).await,
    }
}

async fn refuse(mut stream: TcpStream, _permit: OwnedSemaphorePermit) {
    let service = service_fn(async |_| {
        Ok::<_, Infallible>(http::problem(Code::Unavailable.because("Too many connections; try again shortly")))
    });
    let _ = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(&mut stream), service).await;
    hang_up(stream).await;
}
