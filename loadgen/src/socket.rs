//! The client's end of the WebSocket.

use anyhow::{Context, Result, bail, ensure};
use outcry_api::{
    field::Id,
    frame::{self, Header, Mask, OpCode},
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::{
    buffer::ReadBuffer,
    client::{Client, TIMEOUT},
};

pub struct Socket {
    stream: TcpStream,
    buffer: ReadBuffer,
}

impl Socket {
    pub async fn open(client: &Client, token: &str, buffer: ReadBuffer) -> Result<Self> {
        Self::upgrade(client.connect().await?, client, token, buffer).await
    }

    pub async fn upgrade(stream: TcpStream, client: &Client, token: &str, buffer: ReadBuffer) -> Result<Self> {
        let mut socket = Self { stream, buffer };
        // The key guards against caching proxies, so any will do here. This one is "outcry-loadgen-1" in Base64.
        let request = format!(
            "GET /ws/auction?token={token} HTTP/1.1\r\nhost: {}\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
             sec-websocket-version: 13\r\nsec-websocket-key: b3V0Y3J5LWxvYWRnZW4tMQ==\r\n\r\n",
            client.address
        );
        socket.stream.write_all(request.as_bytes()).await?;
        loop {
            socket.read().await.context("cannot open a WebSocket")?;
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut response = httparse::Response::new(&mut headers);
            if let httparse::Status::Complete(head_bytes) = response.parse(socket.buffer.unread())? {
                let status = response.code.unwrap_or_default();
                ensure!(status == 101, "the server refused a WebSocket with status {status}");
                socket.buffer.consume(head_bytes);
                return Ok(socket);
            }
        }
    }

    pub fn into_parts(self) -> (TcpStream, ReadBuffer) {
        (self.stream, self.buffer)
    }

    pub async fn subscribe(&mut self, auction_id: Id) -> Result<()> {
        Ok(self.stream.write_all(&subscription(auction_id)).await?)
    }

    /// Reads more. A live server sends heartbeats, so a long silence is an error. Safe to cancel.
    pub async fn read(&mut self) -> Result<()> {
        let count =
            timeout(TIMEOUT, self.stream.read(self.buffer.room()?)).await.context("the server fell silent")??;
        self.buffer.filled(count)
    }

    /// Hands over each whole message that has been read.
    pub async fn take(&mut self, on_text: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut pongs = Vec::new();
        take_texts(&mut self.buffer, &mut pongs, on_text)?;
        Ok(self.stream.write_all(&pongs).await?)
    }
}

/// Hands over each whole message in the buffer, in place, and answers pings into `out`.
pub fn take_texts(
    buffer: &mut ReadBuffer,
    out: &mut Vec<u8>,
    mut on_text: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    while let Some(header) = Header::parse(buffer.unread())?
        && let Some(payload) = buffer.unread().get(header.header_bytes..header.frame_bytes())
    {
        match (header.opcode, payload) {
            (OpCode::Text, _) if header.is_final => on_text(payload)?,
            (OpCode::Ping, _) => out.extend(client_frame(OpCode::Pong, payload)),
            (OpCode::Pong, _) => {}
            (OpCode::Close, [high, low, reason @ ..]) => {
                let code = u16::from_be_bytes([*high, *low]);
                bail!("the server closed a WebSocket with {code}: {}", String::from_utf8_lossy(reason))
            }
            (opcode, _) => bail!("the server sent an unexpected {opcode:?} frame"),
        }
        buffer.consume(header.frame_bytes());
    }
    Ok(())
}

/// The frame that subscribes to an auction.
pub fn subscription(auction_id: Id) -> Vec<u8> {
    message("subscribe", json!({"auctionId": auction_id}))
}

pub fn message(kind: &str, data: Value) -> Vec<u8> {
    client_frame(OpCode::Text, json!({"type": kind, "data": data}).to_string().as_bytes())
}

pub fn client_frame(opcode: OpCode, payload: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    frame::write(&mut out, opcode, mask(&mut fastrand::Rng::new()), payload);
    out
}

pub fn mask(random: &mut fastrand::Rng) -> Mask {
    Some(random.u32(..).to_ne_bytes())
}
