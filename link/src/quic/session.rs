//! The life of one connection: carrying frames both ways until either end closes it.

use std::{io, pin::pin, sync::Arc, time::Duration};

use metrics::{Gauge, counter, gauge};
use quinn::{RecvStream, SendStream};
use rkyv::util::AlignedVec;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    time::timeout,
};

use super::{
    codec,
    fault::{Fault, FaultLog},
    handshake::Stream,
    wire::QuicWire,
};
use crate::{Connection, Receiver, Wire};

/// How long a closed connection goes on delivering what was sent before.
const LINGER: Duration = Duration::from_secs(1);
/// Many small frames are taken from QUIC at once.
const READ_BYTES: usize = 64 << 10;
/// A buffer that a rare frame made larger than this is not kept.
const KEPT_FRAME_BYTES: usize = 1 << 20;

/// Tells the receiver of the close when dropped, so that happens once however the session ends.
pub struct Session {
    wire: Arc<QuicWire>,
    receiver: Arc<dyn Receiver>,
}

impl Session {
    pub fn new(wire: Arc<QuicWire>, receiver: Arc<dyn Receiver>) -> Self {
        Self { wire, receiver }
    }

    pub async fn run(self, stream: impl Future<Output = Result<Stream, Fault>>, faults: &FaultLog) {
        let (wire, receiver) = (self.wire.clone(), self.receiver.clone());
        let mut carrying = pin!(async {
            match stream.await {
                Ok(stream) => carry(stream, &wire, &*receiver).await,
                Err(fault) => fault,
            }
        });
        let fault = wire.closing.run_until_cancelled(&mut carrying).await;
        if let Some(fault) = &fault {
            faults.report(&wire.peer, fault);
        }
        drop(self);
        if fault.is_none() {
            let _ = timeout(LINGER, carrying).await;
        }
        wire.discard();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.wire.close();
        self.receiver.closed(self.wire.id());
    }
}

async fn carry(mut stream: Stream, wire: &Arc<QuicWire>, receiver: &dyn Receiver) -> Fault {
    let _counted = Counted::new();
    let from: Connection = wire.clone();
    let writing = async {
        // Either way the reader sees the end, after the frames that have already arrived.
        let _ = write_all(&mut stream.send, wire).await;
        std::future::pending().await
    };
    let ended = tokio::select! {
        ended = read_all(&mut stream.receive, &from, receiver) => ended,
        never = writing => never,
    };
    ended.err().unwrap_or(Fault::Closed).close(&stream.connection)
}

/// Ends the stream once the wire is closed. The other end closes the connection when it has read that far.
async fn write_all(send: &mut SendStream, wire: &QuicWire) -> io::Result<()> {
    let sent = counter!("outcry_link_bytes_total", "direction" => "out");
    while let Some(frames) = wire.take().await {
        sent.increment(frames.len() as u64);
        send.write_chunk(frames.into()).await?;
    }
    Ok(send.finish()?)
}

async fn read_all(receive: &mut RecvStream, from: &Connection, receiver: &dyn Receiver) -> Result<(), Fault> {
    let received = counter!("outcry_link_bytes_total", "direction" => "in");
    let mut receive = BufReader::with_capacity(READ_BYTES, receive);
    let mut bytes = AlignedVec::new();
    while !receive.fill_buf().await?.is_empty() {
        bytes.resize(codec::check_length(receive.read_u32_le().await? as usize)?, 0);
        receive.read_exact(&mut bytes).await?;
        received.increment((size_of::<u32>() + bytes.len()) as u64);
        if !from.is_closed() {
            receiver.frame(from, codec::decode_aligned(&bytes)?);
        }
        if bytes.capacity() > KEPT_FRAME_BYTES {
            bytes = AlignedVec::new();
        }
        // quinn's reads never yield while data waits, and its own tasks need the thread to keep the link alive.
        tokio::task::coop::consume_budget().await;
    }
    Ok(())
}

/// One of the open connections.
struct Counted(Gauge);

impl Counted {
    fn new() -> Self {
        let connections = gauge!("outcry_link_connections");
        connections.increment(1);
        Self(connections)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.decrement(1);
    }
}
