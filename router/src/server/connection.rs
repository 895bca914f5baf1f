//! One HTTP connection: its requests, what each costs its caller, and its end.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll},
};

use hyper::{
    Request,
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpStream,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

use super::watchdog::{FIRST_BUFFER_BYTES, Phase, Watchdog};
use crate::{
    caller::{Caller, Payer},
    hang_up::hang_up,
    http::{Http, Response},
    parts::Parts,
    rate::{Budget, MESSAGE_COST},
    slots::{Slot, Usage},
    ws,
};

/// Bounds a request's head, and what hyper reads at once.
const BUFFER_BYTES: usize = 128 << 10;
/// What any connection that has begun a request holds: hyper's two buffers, and its state.
const BASE_BYTES: usize = 3 * FIRST_BUFFER_BYTES;
/// A bidder with up to this many connections is not held to account for `BASE_BYTES`, so that a crowd is not.
const USUAL_CONNECTIONS: usize = 64;
/// What a good request without a token costs. A proxy sends a whole crowd's pages and preflights over each connection.
const OPEN_REQUEST_COST: usize = MESSAGE_COST / 32;

/// A connection whose WebSocket handshake has been answered.
pub struct Upgraded {
    pub stream: TcpStream,
    pub early_input: Vec<u8>,
    pub admission: ws::Admission,
}

struct Connection<'a> {
    parts: &'a Parts,
    http: &'a Http,
    stop: &'a CancellationToken,
    watchdog: Watchdog,
    caller: Caller,
    /// Pays for the requests that have no valid token.
    anonymous: Budget,
    admission: OnceLock<ws::Admission>,
}

/// Answers requests until the connection ends, falls silent, is evicted or becomes a WebSocket.
pub async fn run(
    parts: &Parts,
    http: &Http,
    stream: TcpStream,
    slot: &mut Slot,
    stop: &CancellationToken,
) -> Option<Upgraded> {
    let connection = Connection {
        parts,
        http,
        stop,
        watchdog: Watchdog::new(&parts.config, stream),
        caller: Caller::default(),
        anonymous: parts.budgets.fresh(),
        admission: OnceLock::new(),
    };
    let early_input = connection.serve(slot).await?;
    let Connection { watchdog, admission, .. } = connection;
    match admission.into_inner() {
        Some(admission) => return Some(Upgraded { stream: watchdog.into_stream(), early_input, admission }),
        None if watchdog.has_idled() => {}
        None => hang_up(watchdog.into_stream(), slot).await,
    }
    None
}

impl Connection<'_> {
    /// Returns the input that follows the last request, or `None` if the connection is to be dropped without a word.
    async fn serve(&self, slot: &mut Slot) -> Option<Vec<u8>> {
        let (io, service) = (TokioIo::new(&self.watchdog), service_fn(|request| self.answer(request)));
        let mut requests =
            http1::Builder::new().max_buf_size(BUFFER_BYTES).half_close(true).serve_connection(io, service);
        let (mut stopped, mut expired) = (pin!(self.stop.cancelled()), pin!(self.watchdog.expired()));
        let mut is_stopping = false;
        loop {
            tokio::select! {
                biased;
                _ = &mut requests => return Some(requests.into_parts().read_buf.to_vec()),
                () = &mut expired => return None,
                () = poll_fn(|context| self.poll_evicted(context, slot)) => return None,
                () = &mut stopped, if !is_stopping => {
                    is_stopping = true;
                    std::pin::Pin::new(&mut requests).graceful_shutdown();
                }
            }
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> io::Result<Response> {
        self.watchdog.enter(Phase::Answering);
        *self.caller.payer() = Payer::Anonymous;
        let is_read = request.method().is_safe();
        // `select!` would copy it, and it is large.
        let answering = pin!(self.http.respond(&self.caller, request));
        let (response, admission) = tokio::select! {
            biased;
            answered = answering => answered,
            () = self.watchdog.abandoned(), if is_read => return Err(io::ErrorKind::ConnectionAborted.into()),
        };
        if let Some(admission) = admission {
            self.admission.get_or_init(|| admission);
        }
        // Hyper reads no next request meanwhile. A pause after the answer would fall on the next user of a proxy's pool.
        if let Some(until) = self.charge(&response, is_read) {
            self.parts.meters.paused.increment(1);
            self.watchdog.enter(Phase::Paused);
            self.stop.run_until_cancelled(sleep_until(until)).await;
        }
        self.watchdog.enter(Phase::Idle);
        Ok(response)
    }

    /// Returns the time until which the caller is in debt, if they are.
    fn charge(&self, response: &Response, is_read: bool) -> Option<Instant> {
        let size = response.body().size_hint();
        let (answer_bytes, read_bytes) = (size.lower() as usize, self.watchdog.answered(&size));
        match &*self.caller.payer() {
            Payer::Service => None,
            Payer::Bidder(budget) => {
                let now = Instant::now();
                budget.charge_answer(if is_read { answer_bytes } else { 0 }, now);
                budget.charge_input(MESSAGE_COST + read_bytes, now)
            }
            Payer::Anonymous => {
                let cost = if response.status().is_client_error() { MESSAGE_COST } else { OPEN_REQUEST_COST };
                self.anonymous.charge_input(cost + read_bytes, Instant::now())
            }
        }
    }

    fn poll_evicted(&self, context: &Context<'_>, slot: &mut Slot) -> Poll<()> {
        let usage = match &*self.caller.payer() {
            Payer::Service => {
                slot.unlist();
                Usage::default()
            }
            Payer::Bidder(budget) if Arc::strong_count(budget) <= USUAL_CONNECTIONS => self.watchdog.usage(0),
            Payer::Bidder(_) | Payer::Anonymous => self.watchdog.usage(BASE_BYTES),
        };
        slot.poll_evicted(context, usage)
    }
}
