//! A WebSocket client that keeps every event it has read.

use std::{net::TcpStream, time::Instant};

use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::{PATIENCE, has};

pub struct Socket {
    pub inner: WebSocket<TcpStream>,
    /// Each `{type, data}` so far, in order.
    pub seen: Vec<Value>,
}

impl Socket {
    #[track_caller]
    pub fn connect(url: &str, token: &str) -> Self {
        let address = url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        let (inner, _) = tungstenite::client(format!("ws://{address}/ws/auction?token={token}"), stream).unwrap();
        Self { inner, seen: Vec::new() }
    }

    #[track_caller]
    pub fn send(&mut self, kind: &str, data: Value) {
        self.inner.send(Message::text(json!({"type": kind, "data": data}).to_string())).unwrap();
    }

    /// Subscribes to an auction, and reads its present state.
    #[track_caller]
    pub fn subscribe(&mut self, auction: &str) {
        self.send("subscribe", json!({"auctionId": auction}));
        self.expect("auction_update", json!({"auctionId": auction}));
        self.expect("bid_update", json!({"auctionId": auction}));
    }

    /// Returns once the server has read all that was sent so far. Events that come meanwhile are kept.
    #[track_caller]
    pub fn ping(&mut self) {
        self.inner.send(Message::Ping(Default::default())).unwrap();
        loop {
            match self.inner.read().unwrap() {
                Message::Pong(_) => return,
                Message::Text(text) => self.seen.push(serde_json::from_str(&text).unwrap()),
                _ => {}
            }
        }
    }

    /// The next event, or else the close code: `None` if the connection ended without one.
    #[track_caller]
    pub fn next(&mut self) -> Result<Value, Option<u16>> {
        loop {
            match self.inner.read() {
                Ok(Message::Text(text)) => {
                    let event: Value = serde_json::from_str(&text).unwrap();
                    self.seen.push(event.clone());
                    return Ok(event);
                }
                Ok(Message::Ping(_) | Message::Pong(_)) => {}
                Ok(Message::Close(frame)) => return Err(frame.map(|frame| frame.code.into())),
                Ok(other) => panic!("not a text message: {other:?}"),
                Err(tungstenite::Error::Io(error)) if error.kind() == std::io::ErrorKind::WouldBlock => {
                    panic!("the socket has gone silent")
                }
                Err(_) => return Err(None),
            }
        }
    }

    /// Reads on to the next event of this type whose data has these fields, and gives its data.
    #[track_caller]
    pub fn expect(&mut self, kind: &str, fields: Value) -> Value {
        let (deadline, start) = (Instant::now() + PATIENCE, self.seen.len());
        loop {
            match self.next() {
                Ok(event) if event["type"] == kind && has(&event["data"], &fields) => return event["data"].clone(),
                Ok(_) if Instant::now() < deadline => {}
                last => {
                    let passed = json!(self.seen[start..].iter().rev().take(20).collect::<Vec<_>>());
                    panic!(
                        "no {kind} with {fields} came. It ended with {last:?}, and before that, latest first: {passed}"
                    )
                }
            }
        }
    }

    /// As [`Self::expect`], but an event that was read earlier will do.
    #[track_caller]
    pub fn expect_ever(&mut self, kind: &str, fields: Value) -> Value {
        match self.all(kind).into_iter().find(|data| has(data, &fields)) {
            Some(data) => data,
            None => self.expect(kind, fields),
        }
    }

    /// The data of each event of this type so far.
    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.seen.iter().filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
    }

    /// Reads to the end of the connection.
    #[track_caller]
    pub fn close_code(&mut self) -> Option<u16> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.next() {
                Ok(_) => assert!(Instant::now() < deadline, "the socket stays open"),
                Err(code) => return code,
            }
        }
    }
}
