//! The transport between processes: each connection is one QUIC stream, between ends that share the cluster secret.

mod codec;
mod endpoint;
mod fault;
mod handshake;
mod session;
#[cfg(test)]
mod tests;
mod tls;
mod wire;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

pub use codec::{BadFrame, MAX_FRAME_BYTES, decode, encode};
use futures_util::{StreamExt, stream::FuturesUnordered};
use quinn::Endpoint;
use tokio::{
    runtime::{Handle, TryCurrentError},
    sync::Semaphore,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    fault::{Fault, FaultLog},
    handshake::Secret,
    session::Session,
    wire::QuicWire,
};
use crate::{Connection, Receiver, Transport};

/// Too long to guess, even offline.
pub const SHORTEST_SECRET_BYTES: usize = 32;
/// Time for the last packets to leave before the socket goes.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);

/// A [`Transport`] over QUIC. It works on the tokio runtime in which it was made, and may be called from any thread.
/// Dropping it closes its connections.
pub struct QuicTransport {
    shared: Arc<Shared>,
    listener: Option<(Endpoint, SocketAddr)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the cluster secret has {0} bytes, but needs {SHORTEST_SECRET_BYTES} or more")]
    ShortSecret(usize),
    #[error("cannot listen for links on {0} (UDP): {1}")]
    Listen(SocketAddr, io::Error),
    #[error("cannot join the node at {0}: {1}")]
    Mismatch(String, String),
    #[error(transparent)]
    NoRuntime(#[from] TryCurrentError),
}

impl QuicTransport {
    /// A transport that only makes connections.
    pub fn client(secret: &[u8]) -> Result<Self, SetupError> {
        if secret.len() < SHORTEST_SECRET_BYTES {
            return Err(SetupError::ShortSecret(secret.len()));
        }
        let shared = Shared {
            secret: Secret::new(secret),
            runtime: Handle::try_current()?,
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            faults: FaultLog::default(),
        };
        Ok(Self { shared: Arc::new(shared), listener: None })
    }

    /// A transport that also takes connections, once [`Self::listen`] has been called.
    pub fn bind(listen: SocketAddr, secret: &[u8]) -> Result<Self, SetupError> {
        let mut transport = Self::client(secret)?;
        let listener = endpoint::listen(listen).and_then(|endpoint| endpoint.local_addr().map(|at| (endpoint, at)));
        transport.listener = Some(listener.map_err(|error| SetupError::Listen(listen, error))?);
        Ok(transport)
    }

    /// Where it listens. Panics unless it came from [`Self::bind`].
    pub fn local_addr(&self) -> SocketAddr {
        self.listener().1
    }

    /// Gives `receiver` every connection that proves the secret. Panics unless it came from [`Self::bind`].
    pub fn listen(&self, receiver: Arc<dyn Receiver>) {
        let accepting = accept_all(self.shared.clone(), self.listener().0.clone(), receiver);
        self.shared.spawn(self.shared.closing.clone().run_until_cancelled_owned(accepting));
    }

    /// Fails if the first of `peers` to answer has another secret or protocol version. Silent ones may be dead, and pass.
    pub async fn check_peers(&self, peers: impl IntoIterator<Item = String>) -> Result<(), SetupError> {
        let dial = async |peer: String| (handshake::dial(&peer, &self.shared.secret).await, peer);
        let mut answers: FuturesUnordered<_> = peers.into_iter().map(dial).collect();
        while let Some(answer) = answers.next().await {
            match answer {
                (Ok(_), _) => break,
                (Err(fault @ (Fault::Secret | Fault::Version(_))), peer) => {
                    return Err(SetupError::Mismatch(peer, fault.to_string()));
                }
                (Err(_), _) => {}
            }
        }
        Ok(())
    }

    /// Closes every connection, after about a second at most for delivering what was sent.
    pub async fn close(&self) {
        self.shared.closing.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
        if let Some((endpoint, _)) = &self.listener {
            endpoint.close(fault::CLOSED, &[]);
            let _ = timeout(CLOSE_TIMEOUT, endpoint.wait_idle()).await;
        }
    }

    fn listener(&self) -> &(Endpoint, SocketAddr) {
        self.listener.as_ref().expect("a transport made by `bind`")
    }
}

impl Transport for QuicTransport {
    fn connect(&self, address: &str, receiver: Arc<dyn Receiver>) -> Connection {
        let wire = QuicWire::new(address.to_owned(), self.shared.closing.child_token());
        let (shared, session) = (self.shared.clone(), Session::new(wire.clone(), receiver));
        let address = address.to_owned();
        self.shared.spawn(async move {
            // Otherwise a caller that keeps dialling a dead peer would keep `close` waiting for ever.
            if !shared.closing.is_cancelled() {
                session.run(handshake::dial(&address, &shared.secret), &shared.faults).await;
            }
        });
        wire
    }
}

impl Drop for QuicTransport {
    fn drop(&mut self) {
        self.shared.closing.cancel();
    }
}

struct Shared {
    secret: Secret,
    runtime: Handle,
    tasks: TaskTracker,
    closing: CancellationToken,
    faults: FaultLog,
}

impl Shared {
    fn spawn(&self, task: impl Future<Output: Send> + Send + 'static) {
        self.tasks.spawn_on(task, &self.runtime);
    }
}

async fn accept_all(shared: Arc<Shared>, endpoint: Endpoint, receiver: Arc<dyn Receiver>) {
    let handshakes = Arc::new(Semaphore::new(endpoint::PENDING_HANDSHAKES));
    while let Some(incoming) = endpoint.accept().await {
        if !incoming.remote_address_validated() {
            // Costs no state, so packets from forged addresses cannot use up the permits.
            let _ = incoming.retry();
            continue;
        }
        let Ok(permit) = handshakes.clone().try_acquire_owned() else {
            incoming.refuse();
            continue;
        };
        let (task_shared, receiver) = (shared.clone(), receiver.clone());
        shared.spawn(async move {
            let Shared { secret, closing, faults, .. } = &*task_shared;
            let peer = incoming.remote_address().to_string();
            let proved = closing.run_until_cancelled(handshake::accept(incoming, secret)).await;
            drop(permit);
            match proved {
                Some(Ok(stream)) => {
                    let session = Session::new(QuicWire::new(peer, closing.child_token()), receiver);
                    session.run(async { Ok(stream) }, faults).await;
                }
                Some(Err(fault)) => faults.report(&peer, &fault),
                None => {}
            }
        });
    }
}
