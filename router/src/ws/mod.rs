//! The WebSocket: its opening handshake, and the life of a socket after it.

mod client;
mod position;
mod reader;
mod socket;
mod subscriptions;

use std::{
    borrow::Cow,
    future::poll_fn,
    mem,
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use fastwebsockets::upgrade;
use hyper::{Request, Response};
use outcry_api::{
    ApiError, Code,
    frame::{self, CloseCode},
};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};
use tokio_util::sync::CancellationToken;

use self::{client::Client, socket::Socket};
use crate::{auth, hang_up::hang_up, meters::Counted, parts::Parts};

/// A socket that is about to open. A browser cannot see why a handshake failed, so one with a bad token opens too,
/// and is closed at once with the reason.
pub struct Admission(Result<Box<Client>, ApiError>);

/// Why a socket is closed.
#[derive(Debug, PartialEq, Eq)]
struct Close(CloseCode, Cow<'static, str>);

/// Answers the opening handshake. The client exists before the answer is sent, so that a bidder misses no change to
/// their wallet once they see the socket open.
pub async fn accept<B>(parts: &Parts, request: &mut Request<B>) -> Result<(Response<()>, Admission), ApiError> {
    let refuse = || Code::InvalidRequest.because("This route takes a WebSocket handshake, version 13");
    if request.method() != hyper::Method::GET || !upgrade::is_upgrade_request(request) {
        return Err(refuse());
    }
    let (response, _) = upgrade::upgrade(&mut *request).map_err(|_| refuse())?;
    let mut query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
    let in_query = query.find(|(name, token)| name == "token" && !token.is_empty()).map(|(_, token)| token);
    let identity = match in_query.map_or_else(|| auth::bearer(request.headers()).map(Cow::from), Ok) {
        Ok(token) => parts.auth.identify(&token).await,
        Err(error) => Err(error),
    };
    let client = identity.map(|identity| Box::new(Client::new(parts, Arc::unwrap_or_clone(identity))));
    Ok((response.map(drop), Admission(client)))
}

pub async fn run(
    parts: &Parts,
    mut stream: TcpStream,
    early_input: Vec<u8>,
    admission: Admission,
    stop: &CancellationToken,
) {
    let _counted = Counted::new(&parts.meters.sockets);
    let is_closed_by_us = match admission.0 {
        Ok(client) => {
            // All of a socket's state lies in its task: among thousands, each separate piece is a cache miss.
            let alarm = pin!(sleep(Duration::ZERO));
            let mut socket = Socket::new(parts, &mut stream, alarm, *client, early_input);
            let (mut stopped, mut is_watching) = (pin!(stop.cancelled()), false);
            poll_fn(|context| {
                // Polling the token takes its lock, so it is polled only to be woken by it, and when the stop has come.
                let may_stop = !mem::replace(&mut is_watching, true) || parts.is_draining.load(Ordering::SeqCst);
                if may_stop && !socket.is_closing() && stopped.as_mut().poll(context).is_ready() {
                    socket.close(Close(CloseCode::Away, "The server is stopping".into()));
                }
                socket.turn(context)
            })
            .await
            .is_ok()
        }
        Err(error) => {
            let mut out = Vec::new();
            frame::write_close(&mut out, None, CloseCode::Policy, &error.message);
            stream.write_all(&out).await.is_ok()
        }
    };
    if is_closed_by_us {
        hang_up(stream).await;
    }
}
