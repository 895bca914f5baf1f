//! The WebSocket: its opening handshake, and the life of a socket after it.

mod client;
mod close;
mod handshake;
mod position;
mod reader;
mod socket;
mod subscriptions;

use std::{future::poll_fn, mem, pin::pin, sync::atomic::Ordering, time::Duration};

pub use handshake::{Admission, accept};
use outcry_api::frame::{self, CloseCode};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::sleep};
use tokio_util::sync::CancellationToken;

use self::{close::Close, socket::Socket};
use crate::{hang_up::hang_up, meters::Counted, parts::Parts, slots::Slot};

pub async fn run(
    parts: &Parts,
    mut stream: TcpStream,
    mut slot: Slot,
    early_input: Vec<u8>,
    admission: Admission,
    stop: &CancellationToken,
) {
    let counted = Counted::new(&parts.meters.sockets);
    let client = match admission.0 {
        Ok(client) => client,
        Err(error) => {
            let mut out = Vec::new();
            frame::write_close(&mut out, None, CloseCode::Policy, &error.message);
            if let Some(Ok(())) = slot.while_idle(0, stream.write_all(&out)).await {
                hang_up(stream, &mut slot).await;
            }
            return;
        }
    };
    let (outlet, (mut reader, writer)) = (client.subscriptions.outlet.clone(), stream.into_split());
    outlet.lock().writer = Some(writer);
    // All of a socket's state lies in its task: among thousands, each separate piece is a cache miss.
    let alarm = pin!(sleep(Duration::ZERO));
    let mut socket = Socket::new(parts, &mut reader, &mut slot, alarm, *client, early_input);
    let (mut stopped, mut is_watching) = (pin!(stop.cancelled()), false);
    let ended = poll_fn(|context| {
        // Polling the token takes its lock, so it is polled only to be woken by it, and when the stop has come.
        let may_stop = !mem::replace(&mut is_watching, true) || parts.is_draining.load(Ordering::SeqCst);
        if may_stop && !socket.is_closing() && stopped.as_mut().poll(context).is_ready() {
            socket.close(Close(CloseCode::Away, "The server is stopping".into()));
        }
        socket.turn(context, &mut outlet.lock())
    })
    .await;
    let last_verdicts = socket.into_client().leave();
    let stream = reader.reunite(outlet.lock().writer.take().expect("an open socket")).expect("its own halves");
    drop(counted);
    if ended.is_ok() {
        hang_up(stream, &mut slot).await;
    } else {
        drop((stream, slot));
        last_verdicts.await;
    }
}
